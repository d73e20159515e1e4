"""Groups failures into incidents, and ends the incidents when their failures end."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..records.alerts.graph import Graph
from ..records.alerts.incident import Failure, Incident
from ..records.batch import Acceptance
from ..records.finding import Finding, Severity, anomalies_of
from .check_event import CheckEvent
from .correlation import Causality, Reach, SameLaunch, same_run
from .failures import after_result, ended, new_failure, outcome_of
from .faults import ColumnReach
from .grouping import Grouping
from .index import FailureIndex
from .repeats import SeenResults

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
    column_reach: ColumnReach = lambda asset, columns: {}

    def __post_init__(self) -> None:
        self._index = FailureIndex(self.incidents, self.now)
        self._grouping = Grouping(self._index, self.graph, Causality(self.reach, self.column_reach, self.same_launch))

    def observe(self, event: CheckEvent) -> None:
        """Applies one judgement. A repeat changes nothing, and an older batch never overrides a newer one."""
        judgement = event.judgement
        may_repeat = not (event.foreign or judgement.withdraws)
        for check, findings in event.by_check.items():
            outcome, previous_id = outcome_of(findings), self.seen.last_judged(judgement, findings[0].check)
            is_repeat = not event.foreign and outcome and self.seen.is_repeat(judgement, findings)
            if is_repeat and not judgement.withdraws:
                continue
            newer = self.seen.newer_outcome(judgement, findings[0].check, outcome) if may_repeat else None
            anomalies = [f for f in anomalies_of(findings) if (f.severity or Severity.LOW) >= self.min_severity]
            if anomalies and (newer is None or (newer, outcome) == ("unknown", "fail")):
                failure = new_failure(event, check, anomalies, previous_id)
                self._grouping.add(failure, event.run_id, withdrawn=judgement.withdraws)
            elif anomalies and (newer, outcome) == ("pass", "fail"):
                self._grouping.add_recovered(new_failure(event, check, anomalies))
            is_current = newer is None or (newer == "unknown" and judgement.acceptance is not None)
            if is_current and (outcome == "fail" or not anomalies):
                self._clear(check, findings, anomalies, event, was_judged=previous_id is not None)
        if (acceptance := event.judgement.acceptance) and not event.judgement.withdraws:
            self._accept(event.judgement.asset, acceptance)

    def end_removed(self, exists: Callable[[Failure], bool]) -> None:
        """Ends the failures of assets and checks that are gone, which no pass would ever end."""
        for incident in self.incidents.values():
            for failure in [f for f in incident.failures if not (f.ending or exists(f))]:
                self._index.put(incident, ended(failure, "removed", self.now))

    def end_wiped(self, asset: str, partitions: Container[str] | None, at: datetime) -> None:
        """Ends the failures that an asset had before it, or some of its partitions, was wiped."""
        for incident, failure in self._index.at(asset, resolved_too=True):
            flagged = {
                key: seen_at
                for key, seen_at in failure.flagged.items()
                if seen_at > at or not (partitions is None or key in partitions)
            }
            is_gone = failure.latest.seen_at <= at and (partitions is None or failure.latest.partition in partitions)
            after = ended(failure, "removed", self.now) if is_gone and not failure.ending else failure
            self._index.put(incident, after.model_copy(update={"flagged": flagged}))

    def release(self, *, running: Callable[[str], bool], more_to_come: bool = False) -> None:
        """Stops holding back the messages of incidents whose runs have finished, or that have waited long enough."""
        for incident in self.incidents.values():
            if incident.held_since is None:
                continue
            incident.lingering = self._lingering(incident)
            patient = self.now - incident.held_since < MAX_HOLD
            if not (patient and (more_to_come or any(map(running, incident.awaited_runs)))):
                incident.held_since, incident.awaited_runs, incident.announced = None, frozenset(), True
                incident.failures = [
                    each if each.told is None else each.model_copy(update={"told": None}) for each in incident.failures
                ]
                incident.resolved_at = self.now if all(f.ending for f in incident.failures) else None

    def _lingering(self, incident: Incident) -> tuple[str, ...]:
        failing = dict.fromkeys(failure.blamed for failure in incident.active)
        if not failing or incident.asset in failing:
            return ()
        first = next((a for a in failing if failing.keys().isdisjoint(self.graph.upstream(a))), next(iter(failing)))
        return first, *(asset for asset in self.graph.downstream(first) if asset in failing)

    def _clear(
        self,
        check: str,
        findings: Sequence[Finding],
        anomalies: Sequence[Finding],
        event: CheckEvent,
        *,
        was_judged: bool,
    ) -> None:
        """Applies a result to those failures of its check whose faults are not among its anomalies."""
        failing = {anomaly.subject for anomaly in anomalies}
        for incident, failure in self._index.at(event.judgement.asset, resolved_too=True):
            if failure.check == check and failing.isdisjoint(each.subject for each in failure.latest.findings):
                is_aside = self._same_backfill(incident, failure, event) or _is_reread(failure, event, was_judged)
                after = after_result(failure, event, findings, self.now, anomalies, is_aside=is_aside)
                if after is not failure:
                    self._index.put(incident, after, event.run_id)

    def _same_backfill(self, incident: Incident, failure: Failure, event: CheckEvent) -> bool:
        if failure.ending or failure.latest.partition is None:
            return False
        untold = not incident.announced and event.seen_at - failure.latest.seen_at < _ONE_SITTING
        return untold or self.same_launch(failure.latest.run_id, event.judgement.run_id)

    def _accept(self, asset: str, acceptance: Acceptance) -> None:
        """Ends the symptoms of an accepted origin, including those of other tools' checks, which nobody can accept."""
        origin = acceptance.origin or asset
        for incident in {i.id: i for i, failure in self._index.at(asset) if failure.blamed == i.asset}.values():
            if incident.held_since and all(failure.ending for failure in incident.at_origin):
                incident.acceptance = acceptance
                if origin == incident.asset:
                    incident.failures = [f if f.ending else ended(f, "accepted", self.now) for f in incident.failures]


def _is_reread(failure: Failure, event: CheckEvent, was_judged: bool) -> bool:
    """Says whether a batch is older than a failure and was only read again, as by Dagster's Execute."""
    written, failed = event.judgement.storage_id, failure.latest.storage_id
    return written < failed if written and failed else was_judged and not written
