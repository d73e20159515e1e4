"""Formats numbers, times and severities for a page."""

import math
from collections.abc import Iterable
from datetime import date, datetime, timedelta

from ..records.finding import Severity
from ..records.settings.checks import Unit
from ..records.wording import counted, number, percent


def figure(value: float, unit: Unit) -> str:
    if unit == "share":
        return percent(value)
    return f"{number(value)} s" if unit == "seconds" else number(value)


def short_figure(value: float, unit: Unit, step: float) -> str:
    """Writes a number briefly, such as "1.5k", with enough digits for an axis whose labels are `step` apart."""
    if unit == "share":
        return f"{100 * value:.4g}%"
    size, suffix = next(
        ((size, suffix) for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if size <= abs(value) < 1e3 * size),
        (1, ""),
    )
    digits = 1 + max(3, math.ceil(math.log10(max(abs(value), step) / step)))
    return f"{value / size:.{digits}g}{suffix}{' s' if unit == 'seconds' else ''}"


def tone(severity: Severity | None) -> str:
    """Names the CSS class and the symbol of a severity."""
    if severity is None or severity == Severity.LOW:
        return "low"
    return "error" if severity.is_error else "warning"


def is_timed(times: Iterable[datetime]) -> bool:
    """Says whether any of these times is not at midnight, so that dates alone would leave something out."""
    return any(at.hour or at.minute for at in times)


def moment(at: date, timed: bool = True, period: str | None = None) -> str:
    """Writes a day and perhaps its time, or the whole week or month that starts then."""
    if period == "month":
        return f"{at:%B %Y}"
    if period == "week":
        return f"{at.day} {at:%b} to {(last := at + timedelta(days=6)).day} {last:%b %Y}"
    return f"{at:%a} {at.day} {at:%b %Y}" + (f", {at:%H:%M}" if timed else "")


def short_moment(at: datetime, first: datetime, last: datetime) -> str:
    """Writes an axis label with as little as tells the times between `first` and `last` apart."""
    if last - first > timedelta(days=120):
        return f"{at:%b %Y}"
    if last - first < timedelta(days=1) and is_timed([first, last]):
        return f"{at:%H:%M}"
    return f"{at.day} {at:%b}" + (f" {at.year}" if first.year != last.year and at in (first, last) else "")


def ago(at: datetime, now: datetime) -> str:
    seconds = (now - at).total_seconds()
    for size, name in ((86_400, "day"), (3_600, "hour"), (60, "minute")):
        if seconds >= size:
            return f"{counted(int(seconds // size), name)} ago"
    return "just now"
