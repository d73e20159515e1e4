"""What the report says, as plain records."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal, Self

from ..records.batch import Batch
from ..records.finding import Finding, Severity
from ..records.graph import Graph
from ..records.incident import Incident, Silence
from ..records.notification import Anomaly
from ..records.verdict import Verdict
from ..records.wording import counted
from .series import Series, series_of

Health = Literal["error", "warning", "risk", "healthy", "learning", "unchecked"]

HEALTH: dict[Health, str] = {
    "error": "Failing",
    "warning": "Warning",
    "risk": "At risk",
    "healthy": "Healthy",
    "learning": "Learning",
    "unchecked": "Not checked",
}
"""Worst first."""


@dataclass(frozen=True, kw_only=True)
class HistorySummary:
    """What a page needs of an asset's history: far less than the profiles, which would not fit in memory."""

    latest: Batch | None = None
    """With no columns in its profile."""
    anomalies: Sequence[Anomaly] = ()
    """Of the newest batch of each timeline."""
    series: Sequence[Series] = ()
    schema_changes: Sequence[tuple[datetime, Finding]] = ()
    """Newest first."""

    @classmethod
    def of(cls, asset: str, timelines: Mapping[str, Sequence[Batch]]) -> Self:
        """A timeline is a run of comparable batches, oldest first, under the name of what they share."""
        newest = [batches[-1] for batches in timelines.values() if batches]
        if not newest:
            return cls()
        latest = max(newest, key=lambda batch: batch.at)
        series = (one for name, batches in timelines.items() for one in series_of(batches, name))
        changes = (change for batches in timelines.values() for change in _schema_changes(batches))
        return cls(
            latest=latest.model_copy(update={"profile": latest.profile.model_copy(update={"columns": {}})}),
            anomalies=[Anomaly(asset=asset, finding=f, partition=b.partition) for b in newest for f in b.anomalies],
            series=sorted(series, key=Series.urgency),
            schema_changes=sorted(changes, key=lambda change: change[0], reverse=True),
        )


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
    past: HistorySummary = field(default_factory=HistorySummary)
    verdict: Verdict | None = None
    silence: Silence | None = None
    url: str | None = None
    """Of its checks in the Dagster UI."""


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
        """Worst first."""
        health = {name: self._health_of(asset) for name, asset in self.assets.items()}
        return {name: state for state in HEALTH for name in health if health[name] == state}

    @property
    def headline(self) -> str:
        if self.incidents:
            at_risk = f", {counted(len(self.threats), 'asset')} at risk" if self.threats else ""
            return counted(len(self.incidents), "open incident") + at_risk
        if failing := sum(map(bool, self.anomalies.values())):
            return f"No open incidents, {counted(failing, 'asset')} with a failed check"
        return "All checks pass" if set(self.health.values()) - {"unchecked"} else "Nothing has been checked yet"

    def _health_of(self, asset: Asset) -> Health:
        if anomalies := self.anomalies[asset.name]:
            return "error" if severity_of(anomalies[0]).is_error else "warning"
        if asset.name in self.threats:
            return "risk"
        findings = asset.past.latest.findings if asset.past.latest else ()
        if any(finding.check == "volume" and finding.status == "learning" for finding in findings[:1]):
            return "learning"
        return "healthy" if findings or asset.verdict else "unchecked"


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
