"""Defines what the report and `sentinel status` say of a whole project."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal, get_args

from ..records.alerts.graph import Graph
from ..records.alerts.incident import Incident
from ..records.alerts.notification import Anomaly
from ..records.finding import Severity
from ..records.wording import counted, listed
from .asset import Asset, Gap, Shortfall

Health = Literal["error", "warning", "risk", "healthy", "learning", "unchecked"]

HEALTH: dict[Health, str] = {
    "error": "Failing",
    "warning": "Warning",
    "risk": "At risk",
    "unchecked": "Not checked",
    "learning": "Learning",
    "healthy": "Healthy",
}
"""The label of each state of health, worst first."""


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
        """Lists what fails now in each asset, worst first, including late data and other tools' checks."""
        found = {name: list(asset.past.anomalies) for name, asset in self.assets.items()}
        for name, asset in self.assets.items():
            for section in asset.sections:
                found[name] = [anomaly for anomaly in found[name] if anomaly.finding.check != section.check]
                found[name] += [Anomaly(asset=name, finding=f) for f in section.findings if f.failed]
        for incident in self.incidents:
            for anomaly in anomalies_in(incident):
                found.setdefault(anomaly.asset, []).append(anomaly)
                if origin := anomaly.finding.origin:  # It may have no failure of its own, and is not healthy.
                    found.setdefault(origin, []).append(anomaly)
        return {name: _distinct(anomalies) for name, anomalies in found.items()}

    @cached_property
    def threats(self) -> dict[str, str]:
        """Maps each asset at risk to the origin of the worst incident above it."""
        return {
            below: incident.asset
            for incident in reversed(self.incidents)
            for below in self.graph.downstream(incident.asset)
        }

    @cached_property
    def health(self) -> dict[str, Health]:
        """Gives each asset's health, worst first. An incident's origin comes before its symptoms."""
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
        """Lists the assets that have each gap, the worst gap first."""
        gaps: dict[Gap, list[str]] = {}
        for name, asset in self.assets.items():
            if asset.gap:
                gaps.setdefault(asset.gap, []).append(name)
        return dict(sorted(gaps.items(), key=lambda pair: (get_args(Shortfall).index(pair[0].kind), -len(pair[1]))))

    @property
    def headline(self) -> str:
        """Says what is wrong, and then what isn't known to be right."""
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
        """Counts the assets that aren't fully checked, as in "2 never ran and 1 still learning"."""
        counts = Counter(gap.kind for gap, names in self.gaps.items() for _ in names)
        return listed((f"{count:,} {kind}" for kind, count in counts.items()), most=len(counts))

    def _health_of(self, asset: Asset) -> Health:
        if anomalies := self.anomalies[asset.name]:
            return "error" if severity_of(anomalies[0]).is_error else "warning"
        if asset.name in self.threats:
            return "risk"
        if asset.gap is None or asset.gap.kind == "measured by counts only":
            return "healthy"
        return "learning" if asset.gap.kind == "still learning" else "unchecked"


def anomalies_in(incident: Incident) -> list[Anomaly]:
    """Lists what still fails in an incident, its origin first."""
    return [
        Anomaly(asset=failure.asset, finding=finding, partition=failure.latest.partition)
        for failure in incident.active
        for finding in failure.latest.findings
    ]


def severity_of(anomaly: Anomaly) -> Severity:
    return anomaly.finding.severity or Severity.LOW


def _distinct(anomalies: Sequence[Anomaly]) -> list[Anomaly]:
    distinct = {(anomaly.partition, anomaly.finding.message): anomaly for anomaly in anomalies}
    return sorted(distinct.values(), key=severity_of, reverse=True)
