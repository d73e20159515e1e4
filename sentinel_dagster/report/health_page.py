"""The report: incidents, then lineage, then every asset, then what isn't checked."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..records.alerts.notification import Anomaly
from ..records.finding import Severity
from .chart import Chart, chart, sparkline
from .html import render
from .lineage_layout import NODE_HEIGHT, NODE_WIDTH, Layout, layout
from .series import Series
from .snapshot import HEALTH, Snapshot, anomalies_in

MAX_FULL_INCIDENTS = 60
"""The others have no chart and no lists. Their findings are under their assets."""
MAX_POINTS = 25_000
"""In all the assets' charts. This is what keeps the page's size in bounds."""

_POINTS_FOR_AXES = 15
_WHOLE_GRAPH_UP_TO = 40


def health_page(snapshot: Snapshot) -> str:
    series = {
        name: _worst_first(snapshot.assets[name].past.series, snapshot.anomalies[name]) for name in snapshot.health
    }
    focus, whole = _maps(snapshot)
    return render(
        "health.html",
        snapshot=snapshot,
        places={name: place for place, name in enumerate(snapshot.health)},
        counts=Counter(snapshot.health.values()),
        incidents=[(each, anomalies_in(each)) for each in snapshot.incidents],
        incident_charts=[_chart_of(snapshot, anomalies_in(each)) for each in snapshot.incidents[:MAX_FULL_INCIDENTS]],
        charts=_charts(series, snapshot.anomalies),
        sparklines={name: _sparkline(found) for name, found in series.items()},
        focus=focus,
        whole=whole,
        HEALTH=HEALTH,
        NODE=(NODE_WIDTH, NODE_HEIGHT),
    )


def _worst_first(series: Sequence[Series], anomalies: Sequence[Anomaly]) -> list[Series]:
    """Those that show an anomaly, in the anomalies' order, and then the others."""
    order = {(each.partition, each.finding.message): place for place, each in enumerate(anomalies)}

    def rank(one: Series) -> tuple[int, int]:
        if one.focus is None:
            return len(order) + 1, not one.is_volume
        point = one.points[one.focus]
        return order.get((point.partition, point.message or ""), len(order)), -(point.severity or Severity.LOW).rank

    return sorted((one.focused_on(anomalies) for one in series), key=rank)


def _chart_of(snapshot: Snapshot, anomalies: Sequence[Anomaly]) -> Chart | None:
    """Of an incident's leading finding, or else of another in the same asset."""
    asset = snapshot.assets.get(anomalies[0].asset)
    shown = _worst_first(asset.past.series, [each for each in anomalies if each.asset == asset.name]) if asset else []
    return chart(shown[0].window(120)) if shown and shown[0].focus is not None else None


def _charts(series: Mapping[str, list[Series]], anomalies: Mapping[str, Sequence[Anomaly]]) -> dict[str, list[Chart]]:
    """Every asset gets its first chart before any gets its second, except that the worst few get six at once."""
    turns = sorted(
        (max(0, turn - 5) if place < 10 and anomalies[name] else turn, place, turn, name)
        for place, name in enumerate(series)
        for turn in range(len(series[name]))
    )
    charts: dict[str, list[Chart]] = {name: [] for name in series}
    points = 0
    for _, place, turn, name in turns:
        shown = series[name][turn].window(1000 if place < 10 else 60 if place < 60 else 25)
        if (points := points + len(shown.points) + _POINTS_FOR_AXES) > MAX_POINTS:
            break
        if any(point.value is not None for point in shown.points):
            charts[name].append(chart(shown))
    return charts


def _sparkline(series: Sequence[Series]) -> tuple[str, int] | None:
    """The path of the newest row counts, and its width."""
    volume = next((one.points[-30:] for one in series if one.is_volume), ())
    rows = [point.value for point in volume if point.value is not None]
    return (sparkline(rows), len(rows) - 1) if len(rows) > 1 else None


def _maps(snapshot: Snapshot) -> tuple[Layout | None, Layout]:
    """The whole graph and, where that is too large to take in, the part around what is wrong."""
    whole = layout(snapshot.graph, list(snapshot.health))
    troubled = [name for name, health in snapshot.health.items() if health in ("error", "warning", "risk")]
    inputs = [parent for name in troubled if snapshot.anomalies[name] for parent in snapshot.graph.parents[name]]
    near = dict.fromkeys([*troubled, *inputs])
    worthwhile = len(snapshot.assets) > _WHOLE_GRAPH_UP_TO and 0 < len(near) <= len(snapshot.assets) / 2
    return layout(snapshot.graph, near) if worthwhile else None, whole
