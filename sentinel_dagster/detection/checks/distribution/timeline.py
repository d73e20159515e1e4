"""Pairs a time column's values in each batch with the time of the batch itself."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from ....records.summary import Times, is_placeholder_time
from ...history import Past
from ...stats.forecast import Mark
from ...stats.schedule import DAY, SUB_DAILY, WEEKLY, Schedule


@dataclass(frozen=True)
class Moment:
    """One batch's time, and the times that a column held in it."""

    at: datetime
    slot: object
    """The batch's place in the week or the day. Batches in one slot are most alike."""
    times: Times
    good: bool = True
    stale: bool = False
    """Whether the batch failed because its times had stopped advancing."""


def moments(past: Past, name: str) -> list[Moment]:
    """Lists the batches that measured a column's times, since its last adopted or accepted change."""
    start = int(max(np.flatnonzero(past.marks("distribution", name) >= Mark.ADOPTED), default=0))
    found = []
    for position, batch in enumerate(past.batches[start:], start):
        if (column := batch.profile.columns.get(name)) and (times := column.times) and not _has_placeholders(times):
            rule = past.failed_rule(position, "distribution", name)
            found.append(Moment(batch.at, slot_of(batch.at, past.schedule), times, not rule, rule == "stale"))
    return found


def _has_placeholders(times: Times) -> bool:
    """Says whether a span includes placeholder dates, as that of a profile which didn't count them may."""
    return not times.sampled and any(map(is_placeholder_time, times.seconds))


def slot_of(at: datetime, schedule: Schedule) -> object:
    if not schedule.scheduled or schedule.gap >= WEEKLY:
        return None
    return at.weekday() if schedule.gap >= SUB_DAILY else (at.weekday() >= 5, at.hour)


def shown(seconds: float, times: Times) -> str:
    """Writes a time as the column holds it: as a date, as a local time, or in UTC."""
    moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    dates = all(each % DAY == 0 for each in times.seconds)
    return f"{moment:%Y-%m-%d}" if dates else f"{moment:%Y-%m-%d %H:%M}{' UTC' if times.zoned else ''}"
