"""Renders the HTML pages. Every value is escaped, and a page may load nothing from the network."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..incidents.check_event import LATE
from ..records.alerts.incident import Incident
from ..records.alerts.notification import Anomaly, Notification
from ..records.backtest import Backtest
from ..records.batch import Batch
from ..records.finding import Severity
from ..records.scan import Scan, in_bytes
from ..records.wording import counted, listed, percent, printable
from .chart import STEPS, Chart, chart, sparkline
from .formatting import ago, is_timed, moment, tone
from .lineage_layout import NODE_HEIGHT, Layout, layout
from .periods import recent_series
from .series import Series, series_of
from .snapshot import HEALTH, Snapshot, anomalies_in

MAX_FULL_INCIDENTS = 60
"""The most incidents that get a chart and lists. The findings of the others are under their assets."""
MAX_POINTS = 25_000
"""The most points in all the assets' charts together, which keeps the page's size in bounds."""

_POINTS_FOR_AXES = 15
_WHOLE_GRAPH_UP_TO = 40
_RARE = ("stale", "watching")
"""The states of health that get a tile only while some asset is in them."""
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
        incident_charts=[_chart_of(snapshot, each) for each in snapshot.worst_first[:MAX_FULL_INCIDENTS]],
        charts=_charts(series, snapshot.anomalies),
        sparklines={name: _sparkline(found) for name, found in series.items()},
        focus=focus,
        whole=whole,
        HEALTH=HEALTH,
        tiles=[(each, label) for each, label in HEALTH.items() if snapshot.counts[each] or each not in _RARE],
        NODE_HEIGHT=NODE_HEIGHT,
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


def _chart_of(snapshot: Snapshot, incident: Incident) -> Chart | None:
    """Draws the chart of an incident's leading finding, or else of another in the same asset."""
    anomalies = anomalies_in(incident)
    if not (asset := snapshot.assets.get(anomalies[0].asset)):
        return None
    shown = _worst_first(asset.past.series, [each for each in anomalies if each.asset == asset.name])
    if not shown or shown[0].focus is None or len(shown[0].points) == 1:  # One point says no more than the sentence.
        return None
    title = shown[0].title if asset.name == incident.asset else f"{shown[0].title} · {asset.name}"
    return chart(replace(shown[0], title=title).window(120))


def _next_step(alert: Notification) -> str:
    """Gives an alert's advice. One that has none, since its sentence says enough in a chat, gets the obvious step."""
    findings = [each.finding for each in alert.findings or alert.symptoms]
    if alert.advice:
        return alert.advice
    if all(finding.status == "unknown" for finding in findings):
        return "Remove the cause, and then execute the asset's checks in Dagster."
    if all(finding.check == LATE for finding in findings):
        return "Find out why the schedule, the sensor or the run that writes it didn't, and materialize it."
    return "Open the check in Dagster. Fix the cause, and then rerun the asset and what consumed it."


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


def scan_page(scan: Scan) -> str:
    pictures = [recent_series(fault.findings[0]) for fault in scan.bad_days[:MAX_CHARTS]]
    charts = {place: chart(each) for place, each in enumerate(pictures) if each}
    return render("scan.html", scan=scan, charts=charts, size=in_bytes(scan.bytes))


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
        ago=ago,
        counted=counted,
        digest=lambda text: Markup(b64encode(sha256(text.encode()).digest()).decode()),
        grouped="{:,}".format,
        listed=listed,
        moment=moment,
        next_step=_next_step,
        percent=percent,
        tone=tone,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(values)
