"""Goes over a big table's older periods in turn, and carries the others forward from its last batch.

The turns first go back in time until they find no rows. Each later round starts at the oldest period, so that rows
which retention takes are seen to go from that end.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...records.errors import Unmeasurable
from ...records.periods import FoundBy, Periods, PeriodTable
from ...records.summary import SEVERAL
from .building import DailyTotals, packed_within_limit
from .calendar import period_bounds
from .tally import OLDEST_DAYS, Plan, Tally

TURN_DAYS = 28
"""Each batch reads at least so many of the older days, in whole periods."""


class Window(NamedTuple):
    """The part of a big table that was read first. Days are counted from 1970."""

    column: str
    found_by: FoundBy
    first_day: int
    read_older: Callable[[Plan, int, int], Tally | None]
    """Groups the rows from one day up to another, or gives None if they are too many."""


def with_older_periods(recent: Periods, plan: Plan, window: Window, previous: Periods | None) -> Periods:
    """Puts the older periods before the recent ones: one stretch of them read now, and the rest as last seen."""
    start, end = np.datetime64(window.first_day, "D"), recent.table.bounds[-1]
    calendar = np.union1d(period_bounds(start - OLDEST_DAYS, end - 1, "day", in_years=False), [start])
    calendar = calendar[calendar <= start]
    if previous and (previous.column, previous.grain) == (plan.column, "day") and previous.table.bounds[-1] >= start:
        known, next_turn = previous.table, previous.next_turn
    else:
        known, next_turn = PeriodTable(calendar[-1:], np.zeros(0, int)), None
    # A period can't be split without reading it, nor be completed if only its end is known.
    bounds = np.union1d(np.intersect1d(calendar, known.bounds), [start])
    bounds = np.union1d(bounds, known.bounds[:1]) if known.bounds[0] < start else bounds
    turn, read = _turn(calendar, bounds, next_turn, min(TURN_DAYS, plan.today - window.first_day)), None
    with suppress(Unmeasurable):  # A daily limit was reached, so the same turn is tried with the next batch.
        tally = window.read_older(plan, *turn[[0, -1]].astype(int).tolist()) if len(turn) > 1 else None
        read = DailyTotals(tally).table(turn, plan.counted, plan.measures, SEVERAL) if tally else None
        if next_turn is not None:
            next_turn = int(turn[-1].astype(int))
        elif not (read and read.rows.any()):
            next_turn = 0
    bounds = np.union1d(np.union1d(bounds, read.bounds) if read else bounds, np.arange(start, end + 1))
    fresh = [recent.table.on(bounds[bounds >= start]), *filter(None, [read])]
    table = _joined(known.on(bounds), fresh)
    packed = packed_within_limit(replace(recent.details, table=table, pooled=None))
    return recent.model_copy(update={"packed": packed, "next_turn": next_turn})


def _turn(calendar: np.ndarray, known: np.ndarray, next_turn: int | None, days: int) -> np.ndarray:
    """Gives the bounds of the periods to read now: those before the known ones, or else the next of the known ones."""
    if next_turn is None:
        earlier = calendar[calendar < known[0]]
        return np.append(earlier[max(earlier.searchsorted(known[0] - days, "right") - 1, 0) :], known[0])
    place = int(known.searchsorted(np.datetime64(next_turn, "D"), "right")) - 1
    if not 0 < place < len(known) - 1:
        place, days = 0, 2 * days  # Retention can't then pass the end of this turn before the next is read.
    return known[place : known.searchsorted(known[place] + days) + 1]


def _joined(known: PeriodTable, fresh: list[PeriodTable]) -> PeriodTable:
    """Writes the fresh periods over the known ones. A column that is new counts as null in the periods not yet read."""
    rows, carried = known.rows.copy(), np.ones(len(known.rows), bool)
    nulls = {name: known.nulls.get(name, rows).copy() for name in fresh[0].nulls}
    sums = {name: known.sums.get(name, np.full(len(rows), np.nan)).copy() for name in fresh[0].sums}
    for table in fresh:
        places = known.bounds.searchsorted(table.starts)
        rows[places], carried[places] = table.rows, False
        for joined, own in ((nulls, table.nulls), (sums, table.sums)):
            for name, values in joined.items():
                values[places] = own[name]
    whole = PeriodTable(known.bounds, rows, nulls, sums, carried)
    return whole.on(whole.bounds[np.argmax(rows > 0) :])
