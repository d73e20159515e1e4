"""Groups failures into incidents, and sees them end."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from hashlib import sha256

from ..records.alerts.graph import Graph
from ..records.alerts.incident import Failure, Incident
from ..records.batch import Acceptance
from ..records.finding import Finding, Severity, anomalies_of
from .check_event import CheckEvent
from .correlation import CHECK_LAG, Reach, SameLaunch, explains, same_run
from .failures import after_result, continued, ended, new_failure, repeats

MAX_HOLD = timedelta(minutes=2)
_ONE_SITTING = timedelta(hours=1)
"""Partitions that are run by hand within this span, before anybody was told, count as one backfill."""


class Tracker:
    """Updates `incidents`, by id, in place. An anomaly under `min_severity` neither opens nor ends one.

    `load(asset)` adds to `incidents` the stored ones in which the asset has failed, and returns them.
    """

    def __init__(
        self,
        incidents: dict[str, Incident],
        *,
        graph: Graph,
        reach: Reach,
        min_severity: Severity,
        now: datetime,
        same_launch: SameLaunch = same_run,
        load: Callable[[str], Iterable[Incident]] = lambda asset: (),
    ) -> None:
        self._incidents = incidents
        self._graph = graph
        self._reach = reach
        self._min_severity = min_severity
        self._now = now
        self._same_launch = same_launch
        self._load = load
        self._positions: dict[str, dict[str, dict[object, int]]] = defaultdict(lambda: defaultdict(dict))
        """Of each failure in its incident's list: by asset, incident id and the failure's key."""
        self._index(incidents.values())

    def observe(self, event: CheckEvent) -> None:
        for check, findings in event.by_check.items():
            anomalies = [f for f in anomalies_of(findings) if (f.severity or Severity.LOW) >= self._min_severity]
            if anomalies:
                self._fail(new_failure(event, check, anomalies), event.run_id, event.judgement.withdraws)
            else:
                self._pass(check, findings, event)
        if (acceptance := event.judgement.acceptance) and not event.judgement.withdraws:
            self._accept(event.judgement.asset, acceptance)

    def end_removed(self, exists: Callable[[Failure], bool]) -> None:
        """Ends the failures of assets and checks that are gone, which no pass would ever end."""
        for incident in self._incidents.values():
            for failure in [f for f in incident.failures if not (f.ending or exists(f))]:
                self._put(incident, ended(failure, "removed", self._now))

    def release(self, *, running: Callable[[str], bool], more_to_come: bool = False) -> None:
        """Ends the holds whose news is complete, or that have lasted long enough."""
        for incident in self._incidents.values():
            if incident.held_since is None:
                continue
            patient = self._now - incident.held_since < MAX_HOLD
            if not (patient and (more_to_come or any(map(running, incident.awaited_runs)))):
                incident.held_since, incident.awaited_runs, incident.announced = None, frozenset(), True
                incident.resolved_at = self._now if all(f.ending for f in incident.failures) else None

    def _pass(self, check: str, findings: Sequence[Finding], event: CheckEvent) -> None:
        for incident, failure in self._failures(event.judgement.asset, resolved_too=True):
            if failure.check == check:
                same_backfill = self._same_backfill(incident, failure, event)
                after = after_result(failure, event, findings, self._now, same_backfill=same_backfill)
                if after is not failure:
                    self._put(incident, after, event.run_id)

    def _same_backfill(self, incident: Incident, failure: Failure, event: CheckEvent) -> bool:
        if failure.ending or failure.latest.partition is None:
            return False
        untold = not incident.announced and event.seen_at - failure.latest.seen_at < _ONE_SITTING
        return untold or self._same_launch(failure.latest.run_id, event.judgement.run_id)

    def _accept(self, asset: str, acceptance: Acceptance) -> None:
        """Once the cause is the new normal, so are its symptoms. If one fails again, it does so on its own."""
        for incident in {i.id: i for i, _ in self._failures(asset) if i.asset == asset and i.held_since}.values():
            if all(failure.ending for failure in incident.at_origin):
                incident.failures = [f if f.ending else ended(f, "accepted", self._now) for f in incident.failures]
                incident.acceptance = acceptance

    def _fail(self, failure: Failure, run_id: str | None, withdrawn: bool) -> None:
        home, earlier = self._continued_by(failure), self._failures(failure.asset, resolved_too=True)
        if not (home or withdrawn) and any(repeats(failure, f) for _, f in earlier):
            return
        home = home or self._explaining(failure) or _opened_by(failure)
        if withdrawn:
            home.acceptance = None
        self._incidents[home.id] = home
        self._join(home, failure, run_id)
        for below in {incident.id: incident for incident in self._explained_by(failure, home)}.values():
            home = self._merge(home, below)

    def _continued_by(self, failure: Failure) -> Incident | None:
        """The incident in which this check is already failing, or else the asset's own."""
        current = [(incident, f) for incident, f in self._failures(failure.asset) if _current(f, incident)]
        same = (incident for incident, f in current if f.key == failure.key)
        return next(same, None) or next((incident for incident, _ in current if incident.asset == failure.asset), None)

    def _explaining(self, symptom: Failure) -> Incident | None:
        above = (each for asset in self._graph.upstream(symptom.asset) for each in self._failures(asset))
        return next((i for i, cause in above if explains(cause, symptom, self._reach, self._same_launch)), None)

    def _explained_by(self, cause: Failure, home: Incident) -> Iterator[Incident]:
        """The incidents that opened below, only because their checks ran first."""
        for asset in self._graph.downstream(cause.asset):
            for incident, symptom in self._failures(asset):
                # One that was failing well before the supposed cause has a cause of its own.
                older = cause.latest.seen_at - incident.opened_at > CHECK_LAG
                apart = incident is home or incident.asset != asset or (incident.announced and older)
                if not apart and explains(cause, symptom, self._reach, self._same_launch):
                    yield incident

    def _merge(self, above: Incident, below: Incident) -> Incident:
        """An id that people know survives. Two of those stay apart, so that each gets its recovery."""
        if above.announced and below.announced:
            return above
        kept, dropped = (below, above) if below.announced else (above, below)
        del self._incidents[dropped.id]
        for failure in dropped.failures:
            self._positions[failure.asset].pop(dropped.id, None)
            self._join(kept, failure)
        kept.asset = above.asset
        kept.held_since = min(incident.held_since or self._now for incident in (above, below))
        kept.awaited_runs |= dropped.awaited_runs
        return kept

    def _join(self, incident: Incident, failure: Failure, run_id: str | None = None) -> None:
        position = self._positions[failure.asset][incident.id].get(failure.key)
        self._put(incident, failure if position is None else continued(incident.failures[position], failure), run_id)

    def _put(self, incident: Incident, failure: Failure, run_id: str | None = None) -> None:
        """Adds or replaces a failure, and holds the incident's messages until the run has said everything."""
        position = self._positions[failure.asset][incident.id].setdefault(failure.key, len(incident.failures))
        incident.failures[position : position + 1] = [failure]
        if not incident.resolved_at:
            incident.held_since = incident.held_since or self._now
            if run_id and run_id not in incident.awaited_runs:
                incident.awaited_runs |= {run_id}

    def _index(self, incidents: Iterable[Incident]) -> None:
        for incident in incidents:
            for position, failure in enumerate(incident.failures):
                self._positions[failure.asset][incident.id][failure.key] = position

    def _failures(self, asset: str, *, resolved_too: bool = False) -> list[tuple[Incident, Failure]]:
        """The asset's failures in open incidents."""
        self._index(self._load(asset))
        return [
            (incident, incident.failures[position])
            for name, positions in self._positions.get(asset, {}).items()
            if not (incident := self._incidents[name]).resolved_at or resolved_too
            for position in positions.values()
        ]


def _opened_by(failure: Failure) -> Incident:
    # Made from the event alone, so that reading it again after a crash gives the same id.
    first = failure.latest
    seed = repr((*failure.key, first.partition, first.seen_at.timestamp()))
    return Incident(id=sha256(seed.encode()).hexdigest()[:12], asset=failure.asset, opened_at=first.seen_at)


def _current(failure: Failure, incident: Incident) -> bool:
    """It still fails, or ended so lately that nobody was told."""
    if failure.ended_at is None:
        return True
    return incident.held_since is not None and failure.ended_at >= incident.held_since
