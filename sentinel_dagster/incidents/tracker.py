"""Groups failures into incidents, and sees them end."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from ..records.batch import Acceptance
from ..records.finding import Finding, Severity, anomalies_of
from ..records.graph import Graph
from ..records.incident import Failure, Incident
from .check_event import CheckEvent
from .correlation import CHECK_LAG, Reach, explains
from .failures import after_pass, continued, ended, new_failure

MAX_HOLD = timedelta(minutes=2)


class Tracker:
    """Updates `incidents`, by id, in place. Anomalies under `least` count as passes."""

    def __init__(
        self, incidents: dict[str, Incident], *, graph: Graph, reach: Reach, min_severity: Severity, now: datetime
    ) -> None:
        self._incidents = incidents
        self._graph = graph
        self._reach = reach
        self._min_severity = min_severity
        self._now = now
        self._ids_by_asset: dict[str, dict[str, None]] = defaultdict(dict)
        for incident in incidents.values():
            self._index(incident.id, incident.failures)

    def observe(self, check_event: CheckEvent) -> None:
        for check, findings in check_event.by_check.items():
            anomalies = [f for f in anomalies_of(findings) if (f.severity or Severity.LOW) >= self._min_severity]
            if anomalies:
                self._fail(new_failure(check_event, check, anomalies), check_event)
            else:
                self._pass(check, findings, check_event)
        if acceptance := check_event.judgement.acceptance:
            self._accept(check_event.judgement.asset, acceptance)

    def forget(self, exists: Callable[[Failure], bool]) -> None:
        """End the failures of assets and checks that are gone, which no pass would ever end."""
        for incident in list(self._incidents.values()):
            if not all(f.ending or exists(f) for f in incident.failures):
                failures = (f if f.ending or exists(f) else ended(f, "removed", self._now) for f in incident.failures)
                self._change(incident, failures, None)

    def release(self, *, running: Callable[[str], bool], more_to_come: bool = False) -> None:
        """End the holds whose news is complete, or that have lasted long enough."""
        for incident in list(self._incidents.values()):
            if incident.held_since is None:
                continue
            patient = self._now - incident.held_since < MAX_HOLD
            if not (patient and (more_to_come or any(map(running, incident.awaited_runs)))):
                resolved_at = None if incident.active else self._now
                self._put(incident, held_since=None, awaited_runs=frozenset(), announced=True, resolved_at=resolved_at)

    def _pass(self, check: str, findings: Sequence[Finding], check_event: CheckEvent) -> None:
        asset = check_event.judgement.asset
        for incident in self._involving(asset):
            failures = tuple(
                after_pass(f, check_event, findings, self._now) if (f.asset, f.check) == (asset, check) else f
                for f in incident.failures
            )
            if failures != incident.failures:
                self._change(incident, failures, check_event.run_id)

    def _accept(self, asset: str, acceptance: Acceptance) -> None:
        """Once the cause is the new normal, so are its symptoms. If one fails again, it does so on its own."""
        for incident in self._involving(asset):
            if incident.asset == asset and incident.held_since and all(f.ending for f in incident.at_origin):
                failures = tuple(f if f.ending else ended(f, "accepted", self._now) for f in incident.failures)
                self._put(incident, failures=failures, acceptance=acceptance)

    def _fail(self, failure: Failure, check_event: CheckEvent) -> None:
        home = self._continued_by(failure) or self._explaining(failure) or _opened_by(failure)
        home = self._change(home, _joined(home.failures, [failure]), check_event.run_id)
        for below in self._explained_by(failure, home):
            home = self._merge(home, below)

    def _continued_by(self, failure: Failure) -> Incident | None:
        """The incident in which this check is already failing, or else the asset's own."""
        involved = self._involving(failure.asset)
        for incident in involved:
            if any(f.key == failure.key and _current(f, incident) for f in incident.failures):
                return incident
        own = (i for i in involved if i.asset == failure.asset and any(_current(f, i) for f in i.at_origin))
        return next(own, None)

    def _explaining(self, symptom: Failure) -> Incident | None:
        for asset in self._graph.upstream(symptom.asset) if self._incidents else ():
            for incident in self._involving(asset):
                if any(f.asset == asset and explains(f, symptom, self._reach) for f in incident.failures):
                    return incident
        return None

    def _explained_by(self, cause: Failure, home: Incident) -> list[Incident]:
        """The incidents that opened below, only because their checks ran first."""
        return [
            incident
            for asset in (self._graph.downstream(cause.asset) if len(self._incidents) > 1 else ())
            for incident in self._involving(asset)
            if incident.asset == asset
            and incident.id != home.id
            and not (incident.announced and (home.announced or _predates(incident, cause)))
            and any(explains(cause, symptom, self._reach) for symptom in incident.at_origin)
        ]

    def _merge(self, above: Incident, below: Incident) -> Incident:
        """An id that people know survives. Two of those stay apart, so that each gets its recovery."""
        if above.announced and below.announced:
            return above
        kept, dropped = (below, above) if below.announced else (above, below)
        del self._incidents[dropped.id]
        self._index(kept.id, dropped.failures)
        return self._put(
            kept,
            asset=above.asset,
            failures=_joined(above.failures, below.failures),
            held_since=min(incident.held_since or self._now for incident in (above, below)),
            awaited_runs=above.awaited_runs | below.awaited_runs,
        )

    def _change(self, incident: Incident, failures: Iterable[Failure], run_id: str | None) -> Incident:
        changed = self._put(
            incident,
            failures=tuple(failures),
            held_since=incident.held_since or self._now,
            awaited_runs=incident.awaited_runs | {run_id} if run_id else incident.awaited_runs,
        )
        self._index(incident.id, changed.failures[len(incident.failures) :])
        return changed

    def _put(self, incident: Incident, **fields: Any) -> Incident:
        self._incidents[incident.id] = incident.model_copy(update=fields)
        return self._incidents[incident.id]

    def _index(self, incident_id: str, failures: Iterable[Failure]) -> None:
        for failure in failures:
            self._ids_by_asset[failure.asset][incident_id] = None

    def _involving(self, asset: str) -> list[Incident]:
        """The open incidents in which the asset has failed."""
        found = (self._incidents.get(incident_id) for incident_id in self._ids_by_asset.get(asset, ()))
        return [incident for incident in found if incident and not incident.resolved_at]


def _opened_by(failure: Failure) -> Incident:
    # Made from the event alone, so that reading it again after a crash gives the same id.
    first = failure.latest
    seed = repr((*failure.key, first.partition, first.seen_at.timestamp()))
    return Incident(id=sha256(seed.encode()).hexdigest()[:12], asset=failure.asset, opened_at=first.seen_at)


def _joined(failures: Iterable[Failure], more: Iterable[Failure]) -> tuple[Failure, ...]:
    by_key = {failure.key: failure for failure in failures}
    for failure in more:
        by_key[failure.key] = continued(by_key[failure.key], failure) if failure.key in by_key else failure
    return tuple(by_key.values())


def _current(failure: Failure, incident: Incident) -> bool:
    """It still fails, or ended so lately that nobody was told."""
    if failure.ended_at is None:
        return True
    return incident.held_since is not None and failure.ended_at >= incident.held_since


def _predates(incident: Incident, cause: Failure) -> bool:
    """It was failing before the supposed cause, so it has one of its own."""
    return cause.latest.seen_at - incident.opened_at > CHECK_LAG
