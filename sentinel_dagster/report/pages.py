"""Renders the two HTML pages. Every value is escaped, and a page may load nothing from the network."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..records.alerts.notification import Anomaly
from ..records.backtest import Backtest
from ..records.batch import Batch
from ..records.finding import Severity
from ..records.wording import counted, listed, percent, printable
from .chart import STEPS, Chart, chart, sparkline
from .formatting import ago, is_timed, moment, tone
from .lineage_layout import NODE_HEIGHT, NODE_WIDTH, Layout, layout
from .series import Series, series_of
from .snapshot import HEALTH, Snapshot, anomalies_in

MAX_FULL_INCIDENTS = 60
"""The most incidents that get a chart and lists. The findings of the others are under their assets."""
MAX_POINTS = 25_000
"""The most points in all the assets' charts together, which keeps the page's size in bounds."""

_POINTS_FOR_AXES = 15
_WHOLE_GRAPH_UP_TO = 40
MAX_CHARTS = 60


def health_page(snapshot: Snapshot) -> str:
    series = {
        name: _worst_first(snapshot.assets[name].past.series, snapshot.anomalies[name]) for name in snapshot.health
    }
    focus, whole = _layouts(snapshot)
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
    """Sorts an asset's series, those that show an anomaly first and in the anomalies' order."""
    order = {(each.partition, each.finding.message): place for place, each in enumerate(anomalies)}

    def rank(one: Series) -> tuple[int, int]:
        if one.focus is None:
            return len(order) + 1, not one.is_volume
        point = one.points[one.focus]
        return order.get((point.partition, point.message or ""), len(order)), -(point.severity or Severity.LOW).rank

    return sorted((one.focused_on(anomalies) for one in series), key=rank)


def _chart_of(snapshot: Snapshot, anomalies: Sequence[Anomaly]) -> Chart | None:
    """Draws the chart of an incident's leading finding, or else of another in the same asset."""
    asset = snapshot.assets.get(anomalies[0].asset)
    shown = _worst_first(asset.past.series, [each for each in anomalies if each.asset == asset.name]) if asset else []
    return chart(shown[0].window(120)) if shown and shown[0].focus is not None else None


def _charts(series: Mapping[str, list[Series]], anomalies: Mapping[str, Sequence[Anomaly]]) -> dict[str, list[Chart]]:
    """Draws charts up to `MAX_POINTS`. Each asset gets one before any gets two, but the worst get six at once."""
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
    """Draws the newest row counts as a small SVG path, and gives its width too."""
    volume = next((one.points[-30:] for one in series if one.is_volume), ())
    rows = [point.value for point in volume if point.value is not None]
    return (sparkline(rows), len(rows) - 1) if len(rows) > 1 else None


def _layouts(snapshot: Snapshot) -> tuple[Layout | None, Layout]:
    """Lays out the part of a large graph around what is wrong, if that helps, and the whole graph."""
    whole = layout(snapshot.graph, list(snapshot.health))
    troubled = [name for name, health in snapshot.health.items() if health in ("error", "warning", "risk")]
    inputs = [parent for name in troubled if snapshot.anomalies[name] for parent in snapshot.graph.parents[name]]
    near = dict.fromkeys([*troubled, *inputs])
    worthwhile = len(snapshot.assets) > _WHOLE_GRAPH_UP_TO and 0 < len(near) <= len(snapshot.assets) / 2
    return layout(snapshot.graph, near) if worthwhile else None, whole


def backtest_page(backtest: Backtest) -> str:
    timelines: dict[str, list[Batch]] = defaultdict(list)
    for step in backtest.own.steps:
        timelines[step.timeline].append(step.batch)
    series = [one for name, batches in timelines.items() for one in series_of(batches, name)]
    series.sort(key=lambda one: (not one.is_volume, -sum(point.severity is not None for point in one.points)))
    return render(
        "backtest.html",
        backtest=backtest,
        charts=[chart(one, backtest.period) for one in series[:MAX_CHARTS]],
        charts_left_out=len(series[MAX_CHARTS:]),
        timed=is_timed(step.batch.at for step in backtest.own.steps),
    )


def save(page: str, path: Path) -> None:
    """Writes a page in one step, so that a web server never serves half of it."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        path.write_text(page, encoding="utf-8", errors="replace")
        return
    draft = path.resolve().with_name(f".{uuid4().hex}.html")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(page, encoding="utf-8", errors="replace")
        draft.replace(path.resolve())
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise OSError(f"Could not write {path}: {error.strerror}.") from error


def render(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )
    environment.globals.update(STEPS=STEPS)
    environment.filters.update(
        abridged=_abridged,
        ago=ago,
        counted=counted,
        digest=lambda text: Markup(b64encode(sha256(text.encode()).digest()).decode()),
        grouped="{:,}".format,
        listed=listed,
        moment=moment,
        percent=percent,
        tone=tone,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(values)


def _abridged(name: str, most: int) -> str:
    """Shortens a name in the middle, since names that are alike usually differ at their end."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-(most // 2) :]}"
