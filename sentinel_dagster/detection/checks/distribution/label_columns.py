"""Columns that only label a batch or its rows, so that their values change with no fault in the data."""

import calendar
from collections.abc import Mapping
from datetime import datetime, timedelta

from ....records.summary import QUANTILES, Summary


def is_label(summary: Summary, at: datetime, rows: int, recent: Mapping[datetime, Summary]) -> bool:
    if all(_follows_calendar(each, when) for when, each in {**recent, at: summary}.items()):
        return True
    return _numbers_the_rows(summary, recent[max(recent)], rows)


def _follows_calendar(summary: Summary, at: datetime) -> bool:
    """Whether all of the column is a part of the batch's date, or of the day before: a month or a year, say."""
    if summary.distinct > 1:
        return False
    value = summary.quantiles[0] if summary.quantiles else next(iter(summary.categories), None)
    for day in (at, at - timedelta(days=1)):
        parts = (day.year, (day.month + 2) // 3, day.month, day.isocalendar().week, day.day, day.weekday(), day.hour)
        names = (str(day.year), calendar.month_abbr[day.month], calendar.day_abbr[day.weekday()], f"Q{parts[1]}")
        if value in parts or value in [f"{part:02}" for part in parts]:
            return True
        if isinstance(value, str) and value.title().startswith(names):
            return True
    return False


def _numbers_the_rows(summary: Summary, usual: Summary, rows: int) -> bool:
    """Whether a column of unique numbers runs on without a gap, so that its range only repeats the row count."""
    if not summary.quantiles or any(each.distinct < each.sampled for each in (summary, usual)):
        return False
    span = summary.quantiles[-1] - summary.quantiles[0]
    return abs(span - rows * (1 - 1 / QUANTILES)) <= 1 + 0.02 * rows
