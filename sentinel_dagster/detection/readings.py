"""Lines up the periods of two batches of one table, and tells ordinary retention from a loss."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from ..records.batch import Batch
from ..records.periods import Periods, PeriodTable

CLOSED_DAYS = 4
"""The longest closure that may hide where a window begins. More would let a real loss pass as retention."""
GRAIN_DAYS = {"day": 1, "week": 7, "month": 31}
_CYCLES: dict[int, Callable[[date], bool]] = {
    7: lambda day: day.weekday() == 0,
    31: lambda day: day.day == 1,
    92: lambda day: day.day == 1 and day.month % 3 == 1,
    366: lambda day: day.day == 1 and day.month == 1,
}
"""The calendar's cycles by their length in days, each with a test for its first day."""


class Reading(NamedTuple):
    """A batch, with its periods."""

    batch: Batch
    periods: Periods


def readings(history: Sequence[Batch], like: Periods) -> list[Reading]:
    """Lists the batches that were read by the same time column and grain, oldest first."""
    return [
        Reading(batch, periods)
        for batch in history
        if (periods := batch.profile.periods) and (periods.column, periods.grain) == (like.column, like.grain)
    ]


def aligned(old: PeriodTable, new: PeriodTable) -> tuple[PeriodTable, PeriodTable]:
    """Gives both tables on the same periods, which span them both."""
    bounds = np.union1d(old.bounds, new.bounds)
    for own in (old.bounds, new.bounds):
        bounds = bounds[np.isin(bounds, own) | (bounds < own[0]) | (bounds > own[-1])]
    return old.on(bounds), new.on(bounds)


def kept_share(old: Periods, new: Periods) -> float:
    """Gives the share of the older batch's rows that the newer one still seems to hold."""
    before, after = aligned(old.table, new.table)
    return float(np.minimum(before.rows, after.rows).sum() / max(before.rows.sum(), 1))


def first_day(periods: Periods) -> date:
    day: date = periods.table.bounds[0].item()
    return day


def named(span: tuple[date, date]) -> str:
    """Names a day, or a run of days, in ISO format."""
    return str(span[0]) if span[0] == span[1] else f"{span[0]} to {span[1]}"


def is_retention(old: Reading, new: Periods, at: datetime) -> bool:
    """Says whether the table now begins later by the time that has passed, or by one week, month, quarter or year."""
    was, now = first_day(old.periods), first_day(new)
    elapsed = (at.date() - old.batch.at.date()).days
    table = old.periods.table
    # Where the oldest periods are pooled, a rolling window leaves a whole pool at once, so its rows must tell the pace.
    lost = _oldest_days_lost(table, new.table)
    pool = int(table.days[0])
    gone = table.days[(table.bounds[1:] <= np.datetime64(now)) & (table.rows > 0)].sum()
    is_in_step = gone <= max(elapsed, 1) + pool or (now - was).days <= elapsed + pool - 1
    if is_in_step and lost <= max(elapsed, GRAIN_DAYS[new.grain]):
        return True
    return any(
        _starts_lately(starts, now, now) and (now - was).days <= days + CLOSED_DAYS and lost <= days
        for days, starts in _CYCLES.items()
        if _starts_lately(starts, old.batch.at.date(), at.date())
    )


def _oldest_days_lost(old: PeriodTable, new: PeriodTable) -> float:
    """Gives the fewest days that could have held the rows which have gone from the table's start."""
    before, after = aligned(old, new)
    count = int((before.starts <= new.bounds[0]).sum())
    pace = (before.rows / before.days)[: count + 1].max(initial=1)
    # Busy days hold half as many rows again, and a purge may run only once a week.
    return float((before.rows - after.rows)[:count].sum() / (1.5 * pace) - 7)


def is_reset(old: Reading, at: datetime) -> bool:
    """Says whether the table held the week, month, quarter or year so far, and a new one has just begun."""
    was = first_day(old.periods)
    return any(
        _starts_lately(starts, was, was)
        and _starts_lately(starts, at.date(), at.date())
        and abs((at.date() - was).days - days) <= CLOSED_DAYS
        for days, starts in _CYCLES.items()
    )


def _starts_lately(starts: Callable[[date], bool], since: date, until: date) -> bool:
    days = range(-CLOSED_DAYS, (until - since).days + 1)
    return any(starts(since + timedelta(days=n)) for n in days)
