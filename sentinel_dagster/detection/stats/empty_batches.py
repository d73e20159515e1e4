"""Whether it is usual, at this time, for a table or a segment to have no rows."""

import numpy as np

from .forecast import Mark
from .robust import Flags, Floats, Indices
from .schedule import Schedule, Season

RECENT_CYCLES = 4
SPARSE = 6
"""With so few rows a batch, some batches have none by chance."""


def usually_empty(schedule: Schedule, rows: Floats) -> bool:
    """Whether the calendar says so: most of this slot's latest batches were empty, in two cycles or more."""
    if not (rows == 0).any():
        return False
    return any(_slot_is_empty(season, schedule, rows) for rivals in schedule.seasons for season in rivals)


def may_be_empty(schedule: Schedule, rows: Floats, marks: Indices, expected: float | None) -> bool:
    """Time alone never makes it so: an outage that was flagged goes on until rows return or someone accepts it."""
    measured = np.flatnonzero(rows == rows)
    filled = measured[rows[measured] > 0]
    ongoing = measured[measured > filled[-1]] if len(filled) else measured
    if len(ongoing) and marks[ongoing[-1]] == Mark.FLAGGED:
        return False
    if (marks[ongoing] == Mark.ACCEPTED).any() or usually_empty(schedule, rows):
        return True
    lulls = int((np.diff(np.sign(rows[measured])) > 0).sum())
    return expected is not None and expected <= SPARSE and lulls >= 2 and not _outlasts_lulls(rows[measured])


def _slot_is_empty(season: Season, schedule: Schedule, rows: Floats) -> bool:
    if (slot := season.slots[-1]) < 0:
        return False
    members = season.members[slot]
    members = members[(members >= 0) & ~np.isnan(rows[members])]
    members = members[np.isin(season.cycles[members], np.unique(season.cycles[members])[:RECENT_CYCLES])]
    empty = members[_in_a_lull(schedule, rows, season.cycle_days)[members]]
    came_round = len(empty) > 1 and np.ptp(schedule.days[empty]) > 0.8 * season.cycle_days
    return bool(came_round and 2 * len(empty) > len(members))


def _in_a_lull(schedule: Schedule, rows: Floats, cycle_days: float) -> Flags:
    """Empty batches with rows both before and after them, soon enough for a weekend and too soon for an outage."""
    days = schedule.days[:-1]
    before = np.fmax.accumulate(np.where(rows > 0, days, np.nan))
    after = np.fmin.accumulate(np.where(rows > 0, days, np.nan)[::-1])[::-1]
    longest = 7.5 if cycle_days >= 7 else 4
    lasted = np.fmin(after, schedule.days[-1]) - np.fmax(before, days[0])
    return np.asarray((rows == 0) & (lasted <= longest) & (rows > 0).any())


def _outlasts_lulls(rows: Floats) -> bool:
    """Whether the present run of empty batches is more than twice as long as any that ended."""
    runs = np.diff(np.flatnonzero(np.concatenate([[True], rows > 0, [True]]))) - 1
    return bool(runs[-1] > 2 * runs[:-1].max())
