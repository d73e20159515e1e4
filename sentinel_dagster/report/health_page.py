"""The report: incidents, then lineage, then every asset."""

from collections import Counter
from dataclasses import dataclass

from ..records.incident import Incident
from ..records.notification import Anomaly
from .chart import Chart, chart, sparkline
from .html import render
from .lineage_layout import NODE_HEIGHT, NODE_WIDTH, Layout, layout
from .snapshot import HEALTH, Asset, Snapshot, anomalies_in

MAX_INCIDENTS = 20
"""Shown in full. The others are found under their assets."""

_WHOLE_GRAPH_UP_TO = 40


@dataclass(frozen=True)
class _Detail:
    charts: int
    batches: int
    lines: int
    readings: bool = False


# By an asset's place in the list, worst first. This is what keeps the page's size in bounds.
_DETAILS = (
    (25, _Detail(charts=9, batches=120, lines=12, readings=True)),
    (100, _Detail(charts=3, batches=60, lines=5)),
    (600, _Detail(charts=2, batches=30, lines=3)),
)
_MIN_DETAIL = _Detail(charts=0, batches=30, lines=1)


@dataclass(frozen=True)
class _AssetRow:
    asset: Asset
    anchor: str
    sentence: str
    charts: list[Chart]
    sparkline: str
    span: int
    lines: int


@dataclass(frozen=True)
class _IncidentCard:
    incident: Incident
    findings: list[Anomaly]
    """Those beyond its headline."""
    chart: Chart | None


def health_page(snapshot: Snapshot) -> str:
    entries = {name: _entry(snapshot, name, place) for place, name in enumerate(snapshot.health)}
    focus, whole = _maps(snapshot)
    return render(
        "health.html",
        snapshot=snapshot,
        counts=Counter(snapshot.health.values()),
        already_failing=sum(bool(snapshot.anomalies.get(name)) for name in snapshot.threats),
        cards=[_card(snapshot, incident) for incident in snapshot.incidents[:MAX_INCIDENTS]],
        entries=entries,
        budgets=any(one.limit for entry in entries.values() for one in entry.charts),
        focus=focus,
        whole=whole,
        HEALTH=HEALTH,
        NODE=(NODE_WIDTH, NODE_HEIGHT),
    )


def _entry(snapshot: Snapshot, name: str, place: int) -> _AssetRow:
    asset = snapshot.assets[name]
    detail = next((detail for before, detail in _DETAILS if place < before), _MIN_DETAIL)
    shown = [series.newest(detail.batches) for series in asset.past.series]
    volume = next((series.points[-30:] for series in shown if series.is_volume), ())
    rows = [point.value for point in volume if point.value is not None]
    return _AssetRow(
        asset=asset,
        anchor=f"asset-{place}",
        sentence=_sentence(snapshot, asset),
        charts=[chart(series, with_readings=detail.readings) for series in shown[: detail.charts] if series.measured],
        sparkline=sparkline(rows) if len(rows) > 1 else "",
        span=len(rows) - 1,
        lines=detail.lines,
    )


def _sentence(snapshot: Snapshot, asset: Asset) -> str:
    latest = asset.past.latest
    if anomalies := snapshot.anomalies[asset.name]:
        return anomalies[0].finding.message
    if asset.name in snapshot.threats:
        return f"It depends on {snapshot.threats[asset.name]}."
    if asset.verdict:
        return asset.verdict.summary
    if latest and latest.findings:
        return latest.findings[0].message
    if latest:
        return "Its last batch was not judged."
    return "It has no batch yet." if asset.monitored else "It is not monitored."


def _card(snapshot: Snapshot, incident: Incident) -> _IncidentCard:
    first, *others = anomalies_in(incident)
    series = snapshot.assets[first.asset].past.series if first.asset in snapshot.assets else ()
    plotted = next((one for one in series if one.points[-1].severity), None)
    return _IncidentCard(
        incident=incident,
        findings=[anomaly for anomaly in others if anomaly.finding.message != first.finding.message],
        chart=chart(plotted.newest(120)) if plotted else None,
    )


def _maps(snapshot: Snapshot) -> tuple[Layout | None, Layout]:
    """The whole graph and, where that is too large to take in, the part around what is wrong."""
    whole = layout(snapshot.graph, list(snapshot.health))
    troubled = [name for name, health in snapshot.health.items() if health in ("error", "warning", "risk")]
    inputs = [parent for name in troubled if snapshot.anomalies[name] for parent in snapshot.graph.parents[name]]
    near = dict.fromkeys([*troubled, *inputs])
    worthwhile = len(snapshot.assets) > _WHOLE_GRAPH_UP_TO and 0 < len(near) <= len(snapshot.assets) / 2
    return layout(snapshot.graph, near) if worthwhile else None, whole
