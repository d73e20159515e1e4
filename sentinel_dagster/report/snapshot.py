"""Defines what the report and `sentinel status` say of a whole project."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from ..incidents.message import as_it_stands
from ..incidents.notify_policy import silence_on
from ..records.alerts.graph import Graph
from ..records.alerts.incident import Incident, Silence
from ..records.alerts.notification import Anomaly, AtRisk, Notification
from ..records.finding import Severity
from ..records.wording import counted, listed
from .asset import Asset, Concern, Gap

Health = Literal["error", "warning", "risk", "stale", "watching", "unchecked", "learning", "healthy"]

HEALTH: dict[Health, str] = {
    "error": "Failing",
    "warning": "Warning",
    "risk": "At risk",
    "stale": "Old data",
    "watching": "Watching",
    "unchecked": "Not checked",
    "learning": "Learning",
    "healthy": "Healthy",
}
"""The label of each state of health, worst first. Every asset is in exactly one."""

_COUNTED_AS: dict[Health, str] = {
    "error": "failing",
    "warning": "with a warning",
    "risk": "at risk",
    "stale": "with old data",
    "watching": "being watched",
}


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A project at one moment."""

    at: datetime
    assets: Mapping[str, Asset]
    graph: Graph
    observed: Collection[tuple[str, str]] = ()
    """The graph's edges that were seen at run time, and that no definition declares."""
    incidents: Sequence[Incident] = ()
    alerts: Mapping[str, Notification] = field(default_factory=dict)
    """The whole alert of the worst incidents, with cause and impact, by the incident's id."""
    spending: Sequence[str] = ()
    """What our queries have cost, in a sentence for each day."""
    home: str | None = None
    """The address of the Dagster UI."""

    def alert_of(self, incident: Incident) -> Notification:
        """Gives an incident's alert. One that wasn't looked into has no cause."""
        return self.alerts.get(incident.id) or as_it_stands(incident, self.graph, lambda *_: None, self.at)

    def silence_of(self, incident: Incident) -> Silence | None:
        """Gives the silence that keeps an incident from being told."""
        return silence_on(incident, self._silences)

    @cached_property
    def _silences(self) -> dict[str, Silence]:
        return {name: asset.silence for name, asset in self.assets.items() if asset.silence}

    @cached_property
    def at_risk(self) -> dict[str, Sequence[AtRisk]]:
        """Lists what each incident reaches, by its id: what its alert names or, failing that, all that lies below."""

        def reached(incident: Incident) -> Sequence[AtRisk]:
            alert = self.alerts.get(incident.id)
            if alert and "at_risk" in alert.model_fields_set and not alert.at_risk_left_out:
                return alert.at_risk
            below = self.graph.downstream(incident.asset).items()
            return [AtRisk(asset=a, distance=steps, owners=tuple(self.graph.owners.get(a, ()))) for a, steps in below]

        return {incident.id: reached(incident) for incident in self.incidents}

    @cached_property
    def worst_first(self) -> list[Incident]:
        """Orders the incidents by severity, and then by how much is at risk. Silenced ones follow their equals."""

        def rank(incident: Incident) -> tuple[int, ...]:
            alert = self.alerts.get(incident.id)
            reached = len(self.at_risk[incident.id]) + len(alert.consumers if alert else ())
            return -incident.severity.rank, bool(self.silence_of(incident)), -reached

        return sorted(self.incidents, key=rank)

    def incidents_of(self, asset: str) -> list[Incident]:
        """Lists the incidents in which an asset fails, and then those above it."""
        own = [each for each in self.worst_first if asset in (each.asset, *each.symptoms)]
        return own + [
            each for each in self.worst_first if each not in own and asset in self.graph.downstream(each.asset)
        ]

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
        return {each.asset: i.asset for i in reversed(self.worst_first) for each in self.at_risk[i.id]}

    @cached_property
    def health(self) -> dict[str, Health]:
        """Gives each asset's health, worst first. An incident's origin comes before its symptoms."""
        health = {name: self._health_of(asset) for name, asset in self.assets.items()}
        origins = {incident.asset: place for place, incident in reversed(list(enumerate(self.worst_first)))}

        def rank(name: str) -> tuple[int, ...]:
            found, gap = self.anomalies[name], self.assets[name].gap
            severity = severity_of(found[0]).rank if found else -1
            place = origins.get(name, len(self.incidents))
            return list(HEALTH).index(health[name]), -severity, place, -len(found), gap.rank if gap else 99

        return {name: health[name] for name in sorted(health, key=rank)}

    @cached_property
    def counts(self) -> Counter[Health]:
        """The number of assets in each state of health. The headline, the tiles and the filter all go by it."""
        return Counter(self.health.values())

    @cached_property
    def concerns(self) -> list[tuple[str, Concern]]:
        """Lists what needs a look though it is in no incident, each with its asset, the worst assets first."""
        return [(name, concern) for name in self.health for concern in self.assets[name].concerns]

    @cached_property
    def gaps(self) -> dict[Gap, list[str]]:
        """Lists the assets that have each gap, the worst gap first."""
        gaps: dict[Gap, list[str]] = {}
        for name, asset in self.assets.items():
            for gap in asset.gaps:
                gaps.setdefault(gap, []).append(name)
        return dict(sorted(gaps.items(), key=lambda pair: (pair[0].rank, -len(pair[1]))))

    @property
    def headline(self) -> str:
        """Says what is wrong, and then what isn't known to be right."""
        return ". ".join(filter(None, [self.outcome, self.doubts]))

    @property
    def outcome(self) -> str:
        if troubled := [(self.counts[health], words) for health, words in _COUNTED_AS.items() if self.counts[health]]:
            (count, words), *others = troubled
            states = listed([f"{counted(count, 'asset')} {words}", *(f"{count:,} {words}" for count, words in others)])
            return (
                f"{counted(len(self.incidents), 'open incident') if self.incidents else 'No open incident'}; {states}"
            )
        if self.incidents:
            return counted(len(self.incidents), "open incident")
        if not (healthy := self.counts["healthy"]):
            judged = (batch.findings for asset in self.assets.values() for batch in asset.past.newest.values())
            return "No asset is known to be healthy" if any(judged) else "Nothing has been checked yet"
        return f"{healthy:,} of {counted(len(self.assets), 'asset')} healthy" if self.gaps else "All checks pass"

    @property
    def doubts(self) -> str:
        """Counts the other assets that aren't fully checked, each once, as in "2 never ran and 1 still learning"."""
        gaps = (self.assets[name].gap for name, health in self.health.items() if health not in _COUNTED_AS)
        counts = Counter(gap.label for gap in gaps if gap)
        return listed((f"{count:,} {label}" for label, count in counts.items()), most=len(counts))

    def sentence(self, name: str) -> str:
        """Says in one sentence why an asset has its health."""
        asset, health = self.assets[name], self.health[name]
        if anomalies := self.anomalies[name]:
            worst = anomalies[0]
            return (f"Seen in {worst.asset}: " if worst.asset != name else "") + worst.finding.message
        if health == "risk":
            return f"It depends on {self.threats[name]}."
        if asset.concerns:
            return asset.concerns[0].why
        if asset.gap and health != "healthy":
            return " ".join(gap.why for gap in asset.gaps)
        findings = asset.past.latest.findings if asset.past.latest else ()
        said = asset.sections[0].summary if asset.sections else findings[0].message
        return f"{said} It is {asset.gap.kind}." if asset.gap else said

    def _health_of(self, asset: Asset) -> Health:
        kinds = {concern.kind for concern in asset.concerns}
        if anomalies := self.anomalies[asset.name]:
            return "error" if severity_of(anomalies[0]).is_error else "warning"
        if "flagged data" in kinds:
            return "warning"
        if asset.name in self.threats:
            return "risk"
        if kinds:
            return "stale" if "old data" in kinds else "watching"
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
