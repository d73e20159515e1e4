"""Recognises columns that only label a batch or its rows, and whose values change with no fault in the data."""

import calendar
import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

from ....records.summary import QUANTILES, SEVERAL, Summary

_YEAR, _MONTH = r"(19|20)\d\d", r"(0[1-9]|1[0-2])"
_PERIODS = [
    re.compile(spelling, re.I)
    for spelling in (
        rf"{_YEAR}([-/_]?{_MONTH})?",
        rf"[0-3]\d[-/.][0-3]\d[-/.]{_YEAR}",
        rf"{_YEAR}[-/_]?{_MONTH}[-/_]?[0-3]\d",
        rf"{_YEAR}[-_ ]?W\d\d?",
        rf"({_YEAR}[-_ ]?)?Q[1-4]([-_ ]{_YEAR})?",
        rf"({'|'.join(calendar.month_name[1:])})([-_ ]{_YEAR})?",
        rf"({'|'.join(calendar.month_abbr[1:])})([-_ ]{_YEAR})?",
    )
]
_CYCLES = {
    r"(day_?of_?year|(^|_)doy)$": range(1, 367),
    r"(day_?of_?week|weekday|(^|_)dow)$": range(8),
    r"day(_?of_?month)?$": range(1, 32),
    r"week(_?(no|num|number|of_?year))?$": range(1, 54),
    r"month(_?(no|num|number|of_?year))?$": range(1, 13),
    r"quarter(_?(no|num|number|of_?year))?$": range(1, 5),
}
"""The numbers that a column may hold, by the end of its name."""
UNNAMED_ENDS = 2
"""A table's first and last period may have too few rows for a summary to name them."""


def is_label(name: str, summary: Summary, at: datetime, rows: int, recent: Mapping[datetime, Summary]) -> bool:
    """Says whether a column is a label in this batch and in its `recent` ones too, so that no fault passes as one."""
    if all(_follows_calendar(each, when) for when, each in {**recent, at: summary}.items()):
        return True
    summaries = [*recent.values(), summary]
    is_weekend = "weekend" in name.lower() and all(each.distinct == 1 for each in summaries)
    is_period = is_weekend or _names_periods(summaries) or _numbers_periods(name, summaries)
    return is_period or _names_loads(summaries) or _numbers_the_rows(summary, recent[max(recent)], rows)


def _names_loads(summaries: Sequence[Summary]) -> bool:
    """Says whether each batch brings a new code of the same width, as a run's id or a dated file name does."""
    if any(len(each.categories) != each.distinct for each in summaries):
        return False
    values = {value for each in summaries for value in each.categories}
    are_codes = len(set(map(len, values))) == 1 and all(re.search(r"\d", value) for value in values)
    return are_codes and all(
        after.categories.keys() - before.categories.keys() for before, after in pairwise(summaries)
    )


def _names_periods(summaries: Sequence[Summary]) -> bool:
    """Says whether the column is text such as "2024-03" or "March", in one spelling and with no strays."""
    *_, before, now = (each.distinct - len(each.categories) for each in summaries)
    if now > before + UNNAMED_ENDS or not all(each.categories for each in summaries):
        return False
    return any(all(period.fullmatch(value) for each in summaries for value in each.categories) for period in _PERIODS)


def _numbers_periods(name: str, summaries: Sequence[Summary]) -> bool:
    """Says whether a column such as `order_month` holds part of its cycle. A whole cycle has a steady mix to judge."""
    cycle = next((cycle for ending, cycle in _CYCLES.items() if re.search(ending, name, re.I)), ())
    numbers = [number for each in summaries for number in each.quantiles or [None]]
    return all(2 * each.distinct <= len(cycle) for each in summaries) and all(number in cycle for number in numbers)


def _follows_calendar(summary: Summary, at: datetime) -> bool:
    """Says whether the column's one value is a part of the batch's date or of the day before, such as the month."""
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
    """Says whether a column of unique numbers runs on without a gap, so that its range only repeats the row count."""
    if summary.decimals or summary.magnitude is None or any(each.distinct < each.sampled for each in (summary, usual)):
        return False
    if not summary.quantiles:  # Of a private or tiny column. These are the size and spread of the numbers 1 to `rows`.
        size = math.lgamma(rows + 1) / math.log(10) / rows
        return abs(summary.magnitude - size) < 0.12 and all(0.2 <= s.magnitude_spread <= 0.5 for s in (summary, usual))
    span = summary.quantiles[-1] - summary.quantiles[0]
    return abs(span - rows + max(SEVERAL, rows / QUANTILES)) <= 2 + 0.04 * rows
