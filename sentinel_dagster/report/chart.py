"""Computes the geometry of one chart: a value over its expected band, with the batches spaced evenly."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from .formatting import figure, is_timed, moment, short_figure, short_moment, tone
from .series import Point, Series

STEPS = 400
"""The plot's height in the units of its paths. Across, the unit is one batch."""

MAX_READINGS = 800
"""About the most batches that a reader can point at in one chart, apart from the flagged ones."""


@dataclass(frozen=True)
class Mark:
    """A place in the plot, in percent from its top left corner."""

    x: float
    y: float
    label: str = ""
    kind: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    figure: str
    """The value that fails now, or else the newest."""
    focus: int
    description: str
    span: int
    line: str
    band: str
    limit: str
    levels: list[Mark]
    dates: list[Mark]
    marks: list[Mark]
    readings: list[str]
    """Each batch in words, for the pointer and the arrow keys."""


@dataclass(frozen=True)
class _Scale:
    bottom: float
    top: float

    def y(self, value: float) -> int:
        return round(STEPS * min(1.0, max(0.0, (self.top - value) / (self.top - self.bottom))))


def chart(series: Series, period: str | None = None) -> Chart:
    points = series.points
    if len(points) == 1:  # It stands where the newest always does, and its range and budget span the plot.
        points = [replace(points[0], value=None, severity=None), points[0]]
    measured = [(index, point, point.value) for index, point in enumerate(points) if point.value is not None]
    focus = measured[-1][0] if series.focus is None or len(series.points) == 1 else series.focus
    levels = _axis_levels(series, points[focus])
    scale = _Scale(levels[0], levels[-1])
    span = len(points) - 1
    timed = is_timed(point.at for point in points)

    def mark(index: int, value: float, label: str = "", kind: str = "") -> Mark:
        return Mark(round(100 * index / span, 2), round(100 * scale.y(value) / STEPS, 1), label, kind)

    last_index, last, last_value = measured[-1]
    marks = [mark(index, value, kind=tone(point.severity)) for index, point, value in measured if point.severity]
    parts = 3 if points[0].at.year == last.at.year else 2  # Labels with years are wider.
    ticks = (round(step * span / parts) for step in range(parts + 1))
    dated = {short_moment(points[index].at, points[0].at, last.at): index for index in ticks}
    read = {focus, *range(len(points) - len(series.points), len(points), span // MAX_READINGS + 1)}
    return Chart(
        title=series.title,
        figure="" if (shown := points[focus].value) is None else figure(shown, series.unit),
        focus=focus,
        description=f"{series.title}: {len(marks)} of {len(measured)} flagged",
        span=span,
        line=_line([point.value for point in points], scale),
        band=_band(points, scale),
        limit=_line([point.limit for point in points], scale),
        levels=[mark(0, level, short_figure(level, series.unit, levels[1] - levels[0])) for level in levels],
        dates=[mark(index, scale.bottom, label) for label, index in dated.items()],
        marks=marks if last.severity else [*marks, mark(last_index, last_value, kind="latest")],
        readings=[
            _point_in_words(point, series, timed, period) if index in read or point.severity else ""
            for index, point in enumerate(points)
        ],
    )


def small_image(drawn: Chart) -> str:
    """Draws a chart as an SVG file of about a kilobyte, which holds numbers and dates, and no text of the user's."""

    def across(mark: Mark) -> int:
        return round(5 * mark.x)

    def down(mark: Mark) -> int:
        return round(1.4 * mark.y)

    levels = "".join(f"<text x='-8' y='{down(level) + 4}'>{level.label}</text>" for level in drawn.levels)
    dates = "".join(f"<text x='{across(date) + 18}' y='160'>{date.label}</text>" for date in drawn.dates)
    marks = "".join(f"M{across(mark)} {down(mark)}h0" for mark in drawn.marks if mark.kind != "latest")
    return (
        "<svg xmlns='http://www.w3.org/2000/svg' width='580' height='178' viewBox='-56 -12 580 178' fill='#888' "
        f"font-family='sans-serif' font-size='12' text-anchor='end'><style>path{{vector-effect:non-scaling-stroke}}"
        f"</style>{levels}{dates}<g transform='scale({500 / drawn.span:.5g} {140 / STEPS})' fill='none' "
        f"stroke-width='2'><path d='{drawn.band}' fill='#67e4'/><path d='{drawn.limit}' stroke='#888' "
        f"stroke-dasharray='5 4'/><path d='{drawn.line}' stroke='#67e'/></g>"
        f"<path d='{marks}' stroke='#e44' stroke-width='9' stroke-linecap='round'/></svg>"
    )


def sparkline(values: Sequence[float]) -> str:
    """Draws values as a small SVG path, on a scale from zero to somewhat above the largest."""
    return _line(values, _Scale(0, 1.4 * max(values) or 1))


def _point_in_words(point: Point, series: Series, timed: bool, period: str | None) -> str:
    value, low, high, limit = (
        None if number is None else figure(number, series.unit)
        for number in (point.value, point.low, point.high, point.limit)
    )
    expected = f"{low} to {high}" if low and high else f"at most {high}" if high else low and f"at least {low}"
    limit = limit and f"{series.limit_name} {limit}"
    parts = [value or "not measured", expected and f"expected {expected}", limit, point.severity]
    which = point.partition if series.by_partition else point.label or moment(point.at, timed, period)
    return f"{which}: {', '.join(filter(None, parts))}"


def _axis_levels(series: Series, focus: Point) -> list[float]:
    """Picks round axis values that enclose the values, the focus's range, and all but the widest other ranges."""
    values = [number for p in series.points for number in (p.value, p.limit) if number is not None]
    lows = sorted(p.low for p in series.points if p.low is not None)
    highs = sorted((p.high for p in series.points if p.high is not None), reverse=True)
    bounds = [*lows[len(lows) // 10 :], *highs[len(highs) // 10 :], focus.low, focus.high]
    shown = [*values, *(bound for bound in bounds if bound is not None)]
    low, high = min(shown), max(shown)
    if math.isclose(low, high):  # As the mean of a constant column is, from one batch to the next.
        low = high
    if min(values) >= 0 and (low < 0.5 * high or low == high):
        low = 0
    if series.unit == "share" and max(values) <= 1:
        high = min(1, max(high, 0.01))
    step = _round_step((high - low) / 3 or abs(high) or 1, whole=series.unit == "count")
    first = math.floor(low / step)
    return [step * n for n in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]


def _round_step(least: float, whole: bool) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 1 if whole else 1e-300)))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)


def _line(values: Iterable[float | None], scale: _Scale) -> str:
    runs = groupby(enumerate(values), key=lambda pair: pair[1] is not None)
    return "".join(
        "M" + " ".join(f"{index} {scale.y(value)}" for index, value in run if value is not None) + "h0"
        for measured, run in runs
        if measured
    )


def _band(points: Sequence[Point], scale: _Scale) -> str:
    """Draws the expected ranges as an SVG path. A range with no bound on one side reaches the plot's edge."""
    shapes = []
    for ranged, group in groupby(enumerate(points), key=lambda pair: (pair[1].low, pair[1].high) != (None, None)):
        if ranged:
            run: list[tuple[float, Point]] = list(group)
            if len(run) == 1:
                run = [(min(max(run[0][0] + side, 0), len(points) - 1), run[0][1]) for side in (-0.4, 0.4)]
            upper = (f"{x:g} {scale.y(math.inf if p.high is None else p.high)}" for x, p in run)
            lower = (f"{x:g} {scale.y(-math.inf if p.low is None else p.low)}" for x, p in reversed(run))
            shapes.append(f"M{' '.join([*upper, *lower])}z")
    return "".join(shapes)
