"""Groups failures into incidents, and ends the incidents when their failures end."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..records.alerts.graph import Graph
from ..records.alerts.incident import Failure, Incident
from ..records.batch import Acceptance
from ..records.finding import Finding, Severity, anomalies_of
from .check_event import CheckEvent
from .correlation import CHECK_LAG, Reach, SameLaunch, explains, same_run
from .failures import after_result, continued, ended, new_failure, outcome_of, repeats
from .repeats import SeenResults, short_hash

MAX_HOLD = timedelta(seconds=90)
"""How long an incident's messages wait for its run to finish. With the wait for a tick, that makes two minutes."""
_ONE_SITTING = timedelta(hours=1)
"""The span within which partitions that are run by hand count as one backfill, until a message is sent."""


@dataclass
class Tracker:
    """Updates `incidents` and `seen` in place. An anomaly under `min_severity` neither opens nor ends an incident."""

    incidents: dict[str, Incident]
    graph: Graph
    reach: Reach
    min_severity: Severity
    now: datetime
    same_launch: SameLaunch = same_run
    seen: SeenResults = field(default_factory=SeenResults)

    def __post_init__(self) -> None:
        self._positions: dict[str, dict[str, dict[object, int]]] = defaultdict(lambda: defaultdict(dict))
        """The place of each failure in its incident's list, by asset, incident id and the failure's key."""
        self._by_cause: dict[str, dict[str, None]] = defaultdict(dict)
        """The ids of the incidents in which some table could not be measured, by the cause."""
        self._with_anomalies: set[str] = set()
        """The ids of the incidents in which something was measured and failed."""
        for incident in self.incidents.values():
            for position, failure in enumerate(incident.failures):
                self._index(incident, failure, position)

    def observe(self, event: CheckEvent) -> None:
        """Applies one judgement. A repeat changes nothing, and an older batch never overrides a newer one."""
        judgement = event.judgement
        may_repeat = not (event.foreign or judgement.withdraws)
        for check, findings in event.by_check.items():
            outcome = outcome_of(findings)
            if may_repeat and outcome and self.seen.is_repeat(judgement, findings):
                continue
            newer = self.seen.newer_outcome(judgement, findings[0].check, outcome) if may_repeat else None
            anomalies = [f for f in anomalies_of(findings) if (f.severity or Severity.LOW) >= self.min_severity]
            if anomalies and (newer is None or (newer, outcome) == ("unknown", "fail")):
                self._fail(new_failure(event, check, anomalies), event.run_id, judgement.withdraws)
            elif anomalies and (newer, outcome) == ("pass", "fail"):
                self._fail_and_recover(new_failure(event, check, anomalies))
            elif newer is None:
                self._pass(check, findings, event)
        if (acceptance := event.judgement.acceptance) and not event.judgement.withdraws:
            self._accept(event.judgement.asset, acceptance)

    def end_removed(self, exists: Callable[[Failure], bool]) -> None:
        """Ends the failures of assets and checks that are gone, which no pass would ever end."""
        for incident in self.incidents.values():
            for failure in [f for f in incident.failures if not (f.ending or exists(f))]:
                self._put(incident, ended(failure, "removed", self.now))

    def end_wiped(self, asset: str, partitions: Container[str] | None, at: datetime) -> None:
        """Ends the failures that an asset had before it, or some of its partitions, was wiped."""
        for incident, failure in self._failures(asset, resolved_too=True):
            flagged = {
                key: seen_at
                for key, seen_at in failure.flagged.items()
                if seen_at > at or not (partitions is None or key in partitions)
            }
            is_gone = failure.latest.seen_at <= at and (partitions is None or failure.latest.partition in partitions)
            after = ended(failure, "removed", self.now) if is_gone and not failure.ending else failure
            self._put(incident, after.model_copy(update={"flagged": flagged}))

    def release(self, *, running: Callable[[str], bool], more_to_come: bool = False) -> None:
        """Stops holding back the messages of incidents whose runs have finished, or that have waited long enough."""
        for incident in self.incidents.values():
            if incident.held_since is None:
                continue
            patient = self.now - incident.held_since < MAX_HOLD
            if not (patient and (more_to_come or any(map(running, incident.awaited_runs)))):
                incident.held_since, incident.awaited_runs, incident.announced = None, frozenset(), True
                incident.resolved_at = self.now if all(f.ending for f in incident.failures) else None

    def _pass(self, check: str, findings: Sequence[Finding], event: CheckEvent) -> None:
        """Applies a result with no anomaly to the failures of its check."""
        for incident, failure in self._failures(event.judgement.asset, resolved_too=True):
            if failure.check == check:
                same_backfill = self._same_backfill(incident, failure, event)
                after = after_result(failure, event, findings, self.now, same_backfill=same_backfill)
                if after is not failure:
                    self._put(incident, after, event.run_id)

    def _same_backfill(self, incident: Incident, failure: Failure, event: CheckEvent) -> bool:
        if failure.ending or failure.latest.partition is None:
            return False
        untold = not incident.announced and event.seen_at - failure.latest.seen_at < _ONE_SITTING
        return untold or self.same_launch(failure.latest.run_id, event.judgement.run_id)

    def _accept(self, asset: str, acceptance: Acceptance) -> None:
        """Ends the symptoms of an origin that was accepted. One that fails again opens its own incident."""
        for incident in {i.id: i for i, _ in self._failures(asset) if i.asset == asset and i.held_since}.values():
            if all(failure.ending for failure in incident.at_origin):
                incident.failures = [f if f.ending else ended(f, "accepted", self.now) for f in incident.failures]
                incident.acceptance = acceptance

    def _fail(self, failure: Failure, run_id: str | None, withdrawn: bool) -> None:
        """Puts a failure into the incident that it belongs to, or into a new one."""
        home, earlier = self._continued_by(failure), self._failures(failure.asset, resolved_too=True)
        if not (home or withdrawn) and any(repeats(failure, f) for _, f in earlier):
            return
        home = home or self._explaining(failure) or _opened_by(failure)
        if withdrawn:
            home.acceptance = None
        self.incidents[home.id] = home
        self._join(home, failure, run_id)
        for below in {incident.id: incident for incident in self._explained_by(failure, home)}.values():
            home = self._merge(home, below)

    def _fail_and_recover(self, failure: Failure) -> None:
        """Reports a bad batch that a good one had replaced before we heard of it, as an incident that is over."""
        home = self._continued_by(failure) or _opened_by(failure)
        if failure.key not in self._positions[failure.asset][home.id]:
            self.incidents[home.id] = home
            self._put(home, ended(failure.model_copy(update={"flagged": {}}), "recovered", self.now))

    def _continued_by(self, failure: Failure) -> Incident | None:
        """Finds the incident in which this check already fails, or else that of its cause, or else the asset's own."""
        current = [(incident, f) for incident, f in self._failures(failure.asset) if _is_current(f, incident)]
        if not (cause := failure.latest.cause):
            for incident, earlier in current:  # The table has been measured, so it leaves those that can't be.
                if incident.shared_cause and earlier.key == failure.key and not earlier.ending:
                    self._put(incident, ended(earlier, "recovered", self.now))
            current = [(incident, f) for incident, f in current if not incident.shared_cause]
        if same := next((incident for incident, f in current if f.key == failure.key), None):
            return same
        for name in self._by_cause.get(cause or "", ()):
            if (alike := self.incidents.get(name)) and not alike.resolved_at and name not in self._with_anomalies:
                alike.shared_cause |= alike.asset != failure.asset
                return alike
        own = (incident for incident, _ in current if incident.asset == failure.asset or incident.shared_cause)
        # Other tables may follow with the same cause, and they have no place in an incident about this one's data.
        return next((i for i in own if not (cause and i.announced and i.id in self._with_anomalies)), None)

    def _explaining(self, symptom: Failure) -> Incident | None:
        above = (each for asset in self.graph.upstream(symptom.asset) for each in self._failures(asset))
        return next((i for i, cause in above if explains(cause, symptom, self.reach, self.same_launch)), None)

    def _explained_by(self, cause: Failure, home: Incident) -> Iterator[Incident]:
        """Yields the incidents that opened downstream of a failure only because their checks ran first."""
        for asset in () if home.shared_cause else self.graph.downstream(cause.asset):
            for incident, symptom in self._failures(asset):
                # One that was failing well before the supposed cause has a cause of its own.
                older = cause.latest.seen_at - incident.opened_at > CHECK_LAG
                apart = incident is home or incident.asset != asset or (incident.announced and older)
                if not (apart or incident.shared_cause) and explains(cause, symptom, self.reach, self.same_launch):
                    yield incident

    def _merge(self, above: Incident, below: Incident) -> Incident:
        """Merges two incidents under the id that people know. If they know both, the two stay apart."""
        if above.announced and below.announced:
            return above
        kept, dropped = (below, above) if below.announced else (above, below)
        del self.incidents[dropped.id]
        for failure in dropped.failures:
            self._positions[failure.asset].pop(dropped.id, None)
            self._join(kept, failure)
        kept.asset = above.asset
        kept.held_since = min(incident.held_since or self.now for incident in (above, below))
        kept.awaited_runs |= dropped.awaited_runs
        return kept

    def _join(self, incident: Incident, failure: Failure, run_id: str | None = None) -> None:
        position = self._positions[failure.asset][incident.id].get(failure.key)
        self._put(incident, failure if position is None else continued(incident.failures[position], failure), run_id)

    def _put(self, incident: Incident, failure: Failure, run_id: str | None = None) -> None:
        """Adds or replaces a failure, and holds the incident's messages until the run has said everything."""
        position = self._positions[failure.asset][incident.id].get(failure.key, len(incident.failures))
        incident.failures[position : position + 1] = [failure]
        self._index(incident, failure, position)
        if not incident.resolved_at:
            incident.held_since = incident.held_since or self.now
            if run_id and run_id not in incident.awaited_runs:
                incident.awaited_runs |= {run_id}

    def _index(self, incident: Incident, failure: Failure, position: int) -> None:
        self._positions[failure.asset][incident.id][failure.key] = position
        if cause := failure.latest.cause:
            self._by_cause[cause][incident.id] = None
        else:
            self._with_anomalies.add(incident.id)

    def _failures(self, asset: str, *, resolved_too: bool = False) -> list[tuple[Incident, Failure]]:
        """Lists an asset's failures, each with its incident."""
        return [
            (incident, incident.failures[position])
            for name, positions in self._positions.get(asset, {}).items()
            if not (incident := self.incidents[name]).resolved_at or resolved_too
            for position in positions.values()
        ]


def _opened_by(failure: Failure) -> Incident:
    # Made from the event alone, so that reading it again after a crash gives the same id.
    first = failure.latest
    name = short_hash((*failure.key, first.partition, first.seen_at.timestamp()))
    return Incident(id=name, asset=failure.asset, opened_at=first.seen_at)


def _is_current(failure: Failure, incident: Incident) -> bool:
    """Says whether a failure is active, or ended so lately that nobody has been told."""
    if failure.ended_at is None:
        return True
    return incident.held_since is not None and failure.ended_at >= incident.held_since
