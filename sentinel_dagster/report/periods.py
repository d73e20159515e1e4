"""Turns one batch's periods into series: the days over their expected range, and a restatement as before and after."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import dropwhile, pairwise

from ..records.batch import Batch
from ..records.finding import Finding, RestatedPeriods
from ..records.settings.checks import Unit
from ..records.settings.policy import Policy
from .formatting import moment
from .series import Point, Series, finite

DRAWN = 35
"""The most periods in a chart of rows. Working out each one's range takes a few milliseconds."""

_TITLES: dict[str | None, tuple[str, Unit]] = {
    "period_rows": ("Rows of {0.column} {0.segment}", "count"),
    "period_null_rate": ("Nulls in {0.column}", "share"),
    "period_zero_rate": ("Zeros in {0.column}", "share"),
    "period_size": ("Size of {0.column} (usually 1)", "number"),
    "restated_sum_moved": ("Sum of {0.column}", "number"),
    "restated_emptied": ("Nulls in {0.column}", "count"),
}


def period_series(batch: Batch, policy: Policy) -> list[Series]:
    """Builds a series for each failure that has a picture of its own, and then that of the rows by period."""
    others = (picture_of(finding, batch, policy) for finding in batch.anomalies if not _is_of_rows(finding))
    return list(filter(None, [*others, _rows(batch, policy, batch.anomalies)]))


def picture_of(finding: Finding, batch: Batch, policy: Policy) -> Series | None:
    """Builds the series that shows a failure, if it is about periods."""
    if _is_of_rows(finding):
        return _rows(batch, policy, [finding])
    if restated := finding.evidence.get("restated"):
        return _before_and_after(finding, restated)
    return recent_series(finding)


def _is_of_rows(finding: Finding) -> bool:
    return bool(finding.periods) and finding.check in ("volume", "duplicates") and finding.segment is None


def _rows(batch: Batch, policy: Policy, anomalies: Sequence[Finding]) -> Series | None:
    """Lists each period's rows with the range of a whole period, or with the one that the check has just used."""
    from ..detection.period_ranges import rows_with_ranges

    if (periods := batch.profile.periods) is None or batch.partition:
        return None
    of_rows = (f for f in reversed(anomalies) if _is_of_rows(f) or ("restated" in f.evidence and f.column is None))
    flagged = {day: finding for finding in of_rows for day in _flagged(finding)}
    judged = [f for f in batch.findings if f.metric == "period_rows" and f.high is not None]
    points = []
    for day, rows, low, high in rows_with_ranges(batch, periods, policy, flagged, DRAWN):
        own = next(((f.low, f.high) for f in judged if f.value == rows and _covers(f, day, day)), (low, high))
        points.append(_point(day, moment(day, False, periods.grain), flagged.get(day), rows, *own))
    return _series(f"Rows by {periods.grain} of {periods.column}", "count", points, is_volume=True)


def recent_series(finding: Finding) -> Series | None:
    """Builds the series of the periods around a failed one, if the finding holds them."""
    if (recent := finding.evidence.get("recent")) is None:
        return None
    day, grain, flagged, points = date.fromisoformat(recent["first"]), recent["grain"], _flagged(finding), []
    for value in recent["values"]:
        label, failure = moment(day, False, grain), finding if day in flagged else None
        points.append(_point(day, label, failure, value, finding.low or None, finding.high))
        day = (day + timedelta(31)).replace(day=1) if grain == "month" else day + timedelta(7 if grain == "week" else 1)
    while finding.rule != "bad_day" and points and not (points[-1].value or points[-1].severity):  # Not due yet.
        points.pop()
    title, unit = _TITLES.get(finding.metric, ("{0.column}", "number"))
    if finding.column is None:
        title = {"duplicates": "Repeats", "references": "Orphans"}.get(finding.check, "Rows")
    series = _series(f"{title.format(finding)} by {grain}", unit, points)
    return series and replace(series, focus=max((n for n, p in enumerate(series.points) if p.severity), default=None))


def _before_and_after(finding: Finding, restated: RestatedPeriods) -> Series | None:
    spans = [(start, end - timedelta(1)) for start, end in pairwise(map(date.fromisoformat, restated["bounds"]))]
    lengths = [(last - first).days + 1 for first, last in spans]
    is_uneven = max(lengths) > 1.2 * min(lengths)  # Old days are pooled, and their totals would dwarf the others.
    points = []
    for (first, last), days, before, after in zip(spans, lengths, restated["before"], restated["after"], strict=True):
        label = " to ".join(moment(day, False) for day in sorted({first, last}))
        failure, per = finding if before != after and _covers(finding, first, last) else None, days if is_uneven else 1
        points.append(replace(_point(first, label, failure, after / per), limit=finite(before / per)))
    title, unit = _TITLES.get(finding.metric, ("Rows", "count"))
    title = f"{title.format(finding)}{' a day' if is_uneven else ''}, before (dashed) and after"
    return _series(title, unit, points, limit_name="before")


def _flagged(finding: Finding) -> set[date]:
    """Gives the days that a finding lists, or else all that it spans."""
    listed, span = set(map(date.fromisoformat, finding.evidence.get("flagged", ()))), finding.periods
    return listed if listed or not span else {span[0] + timedelta(n) for n in range((span[1] - span[0]).days + 1)}


def _covers(finding: Finding, first: date, last: date) -> bool:
    return finding.periods is not None and finding.periods[0] <= last and first <= finding.periods[1]


def _point(day: date, label: str, failure: Finding | None, *numbers: float | None) -> Point:
    value, low, high = map(finite, (*numbers, None, None)[:3])
    point = Point(datetime.combine(day, time(), UTC), value, low, high, label=label)
    return replace(point, severity=failure.severity, message=failure.message) if failure else point


def _series(
    title: str, unit: Unit, points: list[Point], *, is_volume: bool = False, limit_name: str = "budget"
) -> Series | None:
    points = list(dropwhile(lambda point: point.value is None, points))
    return Series(title, unit, points, is_volume, limit_name=limit_name) if points else None
