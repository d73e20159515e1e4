"""Keeps the failures of some incidents, and finds them by asset."""

from collections import defaultdict
from datetime import datetime

from ..records.alerts.incident import Failure, Incident
from .failures import continued
from .repeats import short_hash


class FailureIndex:
    """Changes `incidents` in place. A change holds the incident's messages back until its run has said all."""

    def __init__(self, incidents: dict[str, Incident], now: datetime) -> None:
        self.incidents, self.now = incidents, now
        self._positions: dict[str, dict[str, dict[object, int]]] = defaultdict(lambda: defaultdict(dict))
        """The place of each failure in its incident's list, by the assets that it names, the incident and its slot."""
        self.by_cause: dict[str, dict[str, None]] = defaultdict(dict)
        """The ids of the incidents in which some table could not be measured, by the cause."""
        self.with_anomalies: set[str] = set()
        """The ids of the incidents in which something was measured and failed."""
        for incident in incidents.values():
            self._index_all(incident)

    def about(self, asset: str, *, resolved_too: bool = False) -> list[tuple[Incident, Failure]]:
        """Lists the failures that were seen at an asset or that blame it, each with its incident."""
        return [
            (incident, incident.failures[position])
            for name, positions in self._positions.get(asset, {}).items()
            if not (incident := self.incidents[name]).resolved_at or resolved_too
            for position in positions.values()
        ]

    def at(self, asset: str, *, resolved_too: bool = False) -> list[tuple[Incident, Failure]]:
        """Lists the failures that were seen at an asset, each with its incident."""
        return [each for each in self.about(asset, resolved_too=resolved_too) if each[1].asset == asset]

    def find(self, incident: Incident, failure: Failure) -> Failure | None:
        """Gives an incident's failure of the same check, if it has one."""
        position = self._positions[failure.asset].get(incident.id, {}).get(failure.slot)
        return None if position is None else incident.failures[position]

    def open(self, failure: Failure) -> Incident:
        """Makes an empty incident at the asset that a failure blames."""
        # Its id comes from the event alone, so that reading that again after a crash gives the same one.
        first = failure.latest
        name = short_hash((*failure.key, first.partition, first.seen_at.timestamp()))
        while name in self.incidents:  # One result may open several.
            name = short_hash(name)
        self.incidents[name] = Incident(id=name, asset=failure.blamed, opened_at=first.seen_at)
        return self.incidents[name]

    def join(self, incident: Incident, failure: Failure, run_id: str | None = None) -> None:
        """Adds a failure to an incident, or continues the one that it has of this check."""
        earlier = self.find(incident, failure)
        self.put(incident, continued(earlier, failure) if earlier else failure, run_id)

    def put(self, incident: Incident, failure: Failure, run_id: str | None = None) -> None:
        """Adds or replaces a failure."""
        position = self._positions[failure.asset][incident.id].get(failure.slot, len(incident.failures))
        incident.failures[position : position + 1] = [failure]
        self._index(incident, failure, position)
        if not incident.resolved_at:
            incident.held_since = incident.held_since or self.now
            if run_id and run_id not in incident.awaited_runs:
                incident.awaited_runs |= {run_id}

    def remove(self, incident: Incident, failure: Failure) -> None:
        self._forget(incident)
        incident.failures = [each for each in incident.failures if each.slot != failure.slot]
        self._index_all(incident)

    def merge(self, above: Incident, below: Incident) -> Incident:
        """Merges two incidents under the id that people know. They must not know both."""
        kept, dropped = (below, above) if below.announced else (above, below)
        self._forget(dropped)
        del self.incidents[dropped.id]
        for failure in dropped.failures:
            self.join(kept, failure)
        kept.asset = above.asset
        kept.held_since = min(incident.held_since or self.now for incident in (above, below))
        kept.awaited_runs |= dropped.awaited_runs
        return kept

    def _forget(self, incident: Incident) -> None:
        for failure in incident.failures:
            for asset in (failure.asset, failure.blamed):
                self._positions[asset].pop(incident.id, None)

    def _index_all(self, incident: Incident) -> None:
        for position, failure in enumerate(incident.failures):
            self._index(incident, failure, position)

    def _index(self, incident: Incident, failure: Failure, position: int) -> None:
        for asset in (failure.asset, failure.blamed):
            self._positions[asset][incident.id][failure.slot] = position
        if cause := failure.latest.cause:
            self.by_cause[cause][incident.id] = None
        else:
            self.with_anomalies.add(incident.id)
