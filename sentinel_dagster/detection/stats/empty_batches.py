"""Decides whether it is usual for a table or a segment to have no rows now. A lull is a run of empty batches."""

import numpy as np

from .expectation import LEARNING
from .forecast import Mark
from .robust import Flags, Floats, Indices
from .schedule import WEEKLY, Schedule, Season

RECENT_CYCLES = 4
"""The latest cycles that say whether a slot is usually empty. More would be slow to learn a new closing day."""
SPARSE = 6
"""With up to so many rows a batch, two lulls show that some are empty by chance. More would excuse outages."""
MIN_LULLS_A_DAY = 0.1
"""Lulls that come more seldom are outages. Less would let old outages excuse a new one."""
MAX_LULL_PERSISTENCE = 0.65
"""The highest chance that a lull goes on for another batch. More would let a sparse feed stay silent for weeks."""
UNLIKELY_LULL = 0.01
"""A lull fails once it is this unlikely. Less would be quieter, and notice a silence later."""


def usually_empty(schedule: Schedule, rows: Floats) -> bool:
    """Says whether most batches at this hour, weekday or day of the month were empty, in two cycles or more."""
    if not (rows == 0).any():
        return False
    return any(_slot_is_empty(season, schedule, rows) for rivals in schedule.seasons for season in rivals)


def may_be_empty(schedule: Schedule, rows: Floats, marks: Indices, expected: float | None) -> bool:
    """Says whether an empty batch passes. A flagged outage goes on failing until rows return or someone accepts it."""
    measured = np.flatnonzero(rows == rows)
    filled = measured[rows[measured] > 0]
    ongoing = measured[measured > filled[-1]] if len(filled) else measured
    if len(ongoing) and marks[ongoing[-1]] == Mark.FLAGGED:
        return False
    if (marks[ongoing] == Mark.ACCEPTED).any() or usually_empty(schedule, rows):
        return True
    run = len(rows) - 1 - int(filled[-1]) if len(filled) else len(rows)
    return _empty_by_chance(schedule, rows, run, 2 if expected is not None and expected <= SPARSE else LEARNING)


def is_usual_lull(rows: Floats, marks: Indices) -> bool:
    """Says whether one more empty batch makes a lull no longer than earlier ones that passed."""
    bounds = np.flatnonzero(np.append((rows != 0) | (marks == Mark.FLAGGED), True))
    *earlier, present = np.diff(bounds, prepend=-1)
    return bool(marks[-1] != Mark.FLAGGED and present < max(earlier, default=0))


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
    """Marks the empty batches whose lull was short enough for a night or a weekend, and so no outage."""
    days = schedule.days[:-1]
    before = np.fmax.accumulate(np.where(rows > 0, days, np.nan))
    after = np.fmin.accumulate(np.where(rows > 0, days, np.nan)[::-1])[::-1]
    longest = 7.5 if cycle_days >= 7 else 4
    lasted = np.fmin(after, schedule.days[-1]) - np.fmax(before, days[0])
    return np.asarray((rows == 0) & (lasted <= longest) & (rows > 0).any())


def _empty_by_chance(schedule: Schedule, rows: Floats, run: int, least_lulls: int) -> bool:
    """Says whether lulls are common at times as busy as this, and the present `run` of empty batches is likely."""
    traffic = _traffic(schedule, rows)
    alike = (traffic[:-1] >= traffic[-1] / 2) & (traffic[:-1] <= 2 * traffic[-1]) & (rows == rows)
    ended = len(rows) - run
    filled = rows[:ended][alike[:ended]] > 0
    lengths = np.diff(np.flatnonzero(np.concatenate([[True], filled, [True]]))) - 1
    lulls = lengths[lengths > 0]
    share = len(lulls) / max(filled.sum(), 1)
    if len(lulls) < least_lulls or share < MIN_LULLS_A_DAY / schedule.per_day:
        return False
    # Lulls are counted, and not their batches, so that one long outage excuses no other.
    goes_on = max((len(lulls) + 1) / (filled.sum() + 2), 1 - 1 / np.median(lulls))
    return bool(min(goes_on, MAX_LULL_PERSISTENCE) ** alike[ended:].sum() > UNLIKELY_LULL / schedule.per_day)


def _traffic(schedule: Schedule, rows: Floats) -> Floats:
    """Estimates how busy each batch's hour and weekday are. The last entry is for the batch being judged."""
    traffic, known, filled = np.ones(len(rows) + 1), rows == rows, np.nan_to_num(rows)
    slots = [[at.weekday() for at in schedule.times]] if schedule.scheduled and schedule.gap < WEEKLY else []
    slots += [[at.hour for at in schedule.times]] if schedule.per_day > 1 else []
    for slot in map(np.array, slots):
        totals, counts = np.bincount(slot[:-1], filled, 24), np.bincount(slot[:-1], known, 24)
        # A few weeks say little, so a slot that has had rows starts from what they hold when there are any.
        usual = (
            totals / np.maximum(np.bincount(slot[:-1], filled > 0, 24), 1) * (filled > 0).sum() / max(known.sum(), 1)
        )
        traffic *= np.where(counts > 0, (totals + usual * RECENT_CYCLES) / (counts + RECENT_CYCLES), np.nan)[slot]
    return traffic
