"""What the report says, as plain records."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from math import inf
from typing import Literal, Self, get_args

from ..records.batch import Batch
from ..records.finding import Finding, Severity
from ..records.graph import Graph
from ..records.incident import Incident, Silence
from ..records.notification import Anomaly
from ..records.verdict import Verdict
from ..records.wording import counted, listed
from .series import Series, series_of

Health = Literal["error", "warning", "risk", "healthy", "learning", "unchecked"]

HEALTH: dict[Health, str] = {
    "error": "Failing",
    "warning": "Warning",
    "risk": "At risk",
    "unchecked": "Not checked",
    "learning": "Learning",
    "healthy": "Healthy",
}
"""Worst first."""

MAX_LONE_PARTITIONS = 12
"""Where more partitions than this have run only once, they share their charts."""

Shortfall = Literal[
    "could not be checked", "not measured", "never ran", "measured in part", "still learning", "not monitored"
]
"""The ways in which an asset's silence proves less than health, worst first."""


_NOT_JUDGED = "Its newest batch was never judged: its checks crashed or were left out, or it is older than they are."
_EXECUTE = "Execute its checks in Dagster, and read that run's log."
_SEED = "Wait for more runs, or load its past with sentinel seed."


@dataclass(frozen=True)
class Gap:
    """Why an asset isn't fully checked, and what would mend that."""

    kind: Shortfall
    why: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class HistorySummary:
    """What a page needs of an asset's history: far less than the profiles, which would not fit in memory."""

    latest: Batch | None = None
    """With no columns in its profile."""
    anomalies: Sequence[Anomaly] = ()
    """Of the newest batch of each timeline, and of the one that was written last."""
    series: Sequence[Series] = ()
    schema_changes: Sequence[tuple[datetime, Finding]] = ()
    """Newest first."""
    unjudged: Sequence[str] = ()
    """The partitions among those batches that a run wrote since monitoring began, and that no check judged."""

    @classmethod
    def of(cls, asset: str, timelines: Mapping[str, Sequence[Batch]]) -> Self:
        """A timeline is a run of comparable batches, oldest first, under the name of what they share."""
        newest = [batches[-1] for batches in timelines.values() if batches]
        if not newest:
            return cls()
        latest = max(newest, key=lambda batch: batch.at)
        rerun = max((batch for batches in timelines.values() for batch in batches), key=lambda b: b.storage_id or 0)
        if latest.run_id is None and not latest.findings and rerun.run_id:  # Its newest days were only seeded.
            latest = rerun
        current = [*newest, rerun] if rerun.storage_id else newest
        changes = (change for batches in timelines.values() for change in _schema_changes(batches))
        began = min((b.storage_id or 0 for batches in timelines.values() for b in batches if b.findings), default=inf)
        return cls(
            unjudged=[b.partition for b in current if b.partition and _was_missed(b, began)],
            latest=latest.model_copy(update={"profile": latest.profile.model_copy(update={"columns": {}})}),
            anomalies=[Anomaly(asset=asset, finding=f, partition=b.partition) for b in current for f in b.anomalies],
            series=_series(timelines),
            schema_changes=sorted(changes, key=lambda change: change[0], reverse=True),
        )


def _was_missed(batch: Batch, began: float) -> bool:
    return batch.run_id is not None and not batch.findings and (batch.storage_id or 0) > began


def _series(timelines: Mapping[str, Sequence[Batch]]) -> list[Series]:
    lone = {name: batches[0] for name, batches in timelines.items() if name and len(batches) == 1}
    if len(lone) <= MAX_LONE_PARTITIONS:
        return [one for name, batches in timelines.items() if batches for one in series_of(batches, name)]
    together = series_of(sorted(lone.values(), key=lambda batch: batch.at), "by partition")
    others = _series({name: batches for name, batches in timelines.items() if name not in lone})
    return [*(replace(one, by_partition=True) for one in together), *others]


def _schema_changes(batches: Sequence[Batch]) -> Iterator[tuple[datetime, Finding]]:
    """Each when it was first seen, though it fails until somebody acts."""
    before: set[tuple[str, str | None]] = set()
    for batch in batches:
        changes = [f for f in batch.findings if f.check == "schema" and (f.status == "fail" or f.resolution)]
        yield from ((batch.at, f) for f in changes if (f.rule, f.column) not in before)
        before = {(f.rule, f.column) for f in changes}


@dataclass(frozen=True, kw_only=True)
class Asset:
    name: str
    group: str = ""
    monitored: bool = True
    checks: Sequence[str] = ()
    past: HistorySummary = field(default_factory=HistorySummary)
    verdict: Verdict | None = None
    silence: Silence | None = None
    url: str | None = None
    """Of its checks in the Dagster UI."""

    @cached_property
    def gap(self) -> Gap | None:
        """None where its newest batch was measured in full, and judged against enough history."""
        latest = self.past.latest
        if not self.monitored:
            return Gap("not monitored", "It is outside the selection of monitor(), or is switched off.")
        if latest is None or (latest.run_id is None and not latest.findings):
            return Gap("never ran", "No run has written it since monitoring began.", "Materialize it.")
        if not latest.findings:
            return Gap("could not be checked", _NOT_JUDGED, _EXECUTE)
        if missing := [check for check in self.checks if all(f.check != check for f in latest.findings)]:
            return Gap("could not be checked", f"Its newest batch has no result for {listed(missing)}.", _EXECUTE)
        if partitions := sorted(set(self.past.unjudged)):
            return Gap("could not be checked", f"No check judged the last run of {listed(partitions)}.", _EXECUTE)
        if unknown := next((f for f in latest.findings if f.status == "unknown"), None):
            return Gap("could not be checked", unknown.message)
        if latest.profile.rows is None and not self.verdict:
            return Gap("not measured", latest.findings[0].message)
        if latest.findings[0].status == "learning":
            return Gap("still learning", "It has too few batches to be compared with.", _SEED)
        return None


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A project at one moment."""

    at: datetime
    assets: Mapping[str, Asset]
    graph: Graph
    observed: Collection[tuple[str, str]] = ()
    """The graph's edges that were seen at run time, and that no definition declares."""
    incidents: Sequence[Incident] = ()

    @cached_property
    def anomalies(self) -> dict[str, list[Anomaly]]:
        """What fails now in each asset, worst first. Incidents add late data, and other tools' checks."""
        found = {name: list(asset.past.anomalies) for name, asset in self.assets.items()}
        for name, asset in self.assets.items():
            if asset.verdict:
                found[name] = [anomaly for anomaly in found[name] if anomaly.finding.check != "model"]
                found[name] += [Anomaly(asset=name, finding=f) for f in asset.verdict.findings() if f.failed]
        for incident in self.incidents:
            for anomaly in anomalies_in(incident):
                found.setdefault(anomaly.asset, []).append(anomaly)
        return {name: _once_each(anomalies) for name, anomalies in found.items()}

    @cached_property
    def threats(self) -> dict[str, str]:
        """For each asset at risk, the origin of the worst incident above it."""
        return {
            below: incident.asset
            for incident in reversed(self.incidents)
            for below in self.graph.downstream(incident.asset)
        }

    @cached_property
    def health(self) -> dict[str, Health]:
        """Worst first: by state, then by severity, an incident's origin before its symptoms, then by their number."""
        health = {name: self._health_of(asset) for name, asset in self.assets.items()}
        origins = {incident.asset for incident in self.incidents}

        def rank(name: str) -> tuple[int, ...]:
            found, gap = self.anomalies[name], self.assets[name].gap
            severity = severity_of(found[0]).rank if found else -1
            shortfall = get_args(Shortfall).index(gap.kind) if gap else 99
            return list(HEALTH).index(health[name]), -severity, name not in origins, -len(found), shortfall

        return {name: health[name] for name in sorted(health, key=rank)}

    @cached_property
    def gaps(self) -> dict[Gap, list[str]]:
        """The assets that have each gap, the worst gap first."""
        gaps: dict[Gap, list[str]] = {}
        for name, asset in self.assets.items():
            if asset.gap:
                gaps.setdefault(asset.gap, []).append(name)
        return dict(sorted(gaps.items(), key=lambda pair: (get_args(Shortfall).index(pair[0].kind), -len(pair[1]))))

    @property
    def headline(self) -> str:
        """What is wrong, and then what isn't known to be right."""
        return ". ".join(filter(None, [self.outcome, self.doubts]))

    @property
    def outcome(self) -> str:
        if self.incidents:
            at_risk = f", {counted(len(self.threats), 'asset')} at risk" if self.threats else ""
            return counted(len(self.incidents), "open incident") + at_risk
        if failing := sum(map(bool, self.anomalies.values())):
            return f"No open incidents, {counted(failing, 'asset')} with a failed check"
        states = Counter(self.health.values())
        if not states["healthy"]:
            return "No asset is known to be healthy" if states["learning"] else "Nothing has been checked yet"
        return (
            f"{states['healthy']:,} of {counted(len(self.assets), 'asset')} healthy" if self.gaps else "All checks pass"
        )

    @property
    def doubts(self) -> str:
        """For example "2 never ran and 1 still learning"."""
        counts = Counter(gap.kind for gap, names in self.gaps.items() for _ in names)
        return listed((f"{count:,} {kind}" for kind, count in counts.items()), most=len(counts))

    def _health_of(self, asset: Asset) -> Health:
        if anomalies := self.anomalies[asset.name]:
            return "error" if severity_of(anomalies[0]).is_error else "warning"
        if asset.name in self.threats:
            return "risk"
        if asset.gap is None or asset.gap.kind == "measured in part":
            return "healthy"
        return "learning" if asset.gap.kind == "still learning" else "unchecked"


def anomalies_in(incident: Incident) -> list[Anomaly]:
    """What still fails, the origin first."""
    return [
        Anomaly(asset=failure.asset, finding=finding, partition=failure.latest.partition)
        for failure in incident.active
        for finding in failure.latest.findings
    ]


def severity_of(anomaly: Anomaly) -> Severity:
    return anomaly.finding.severity or Severity.LOW


def _once_each(anomalies: Sequence[Anomaly]) -> list[Anomaly]:
    distinct = {(anomaly.partition, anomaly.finding.message): anomaly for anomaly in anomalies}
    return sorted(distinct.values(), key=severity_of, reverse=True)
