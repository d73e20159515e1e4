"""Groups a local table by period."""

import numpy as np

from ..measurements import Measurements
from ..partitions import factorise
from ..periods.planning import stream_plans, wants_periods
from ..periods.seconds import seconds_in
from ..periods.shapes import MAX_MEMBERS
from ..periods.tally import Plan, Tally
from ..spelling import NULL
from .column import Frame

_FIRST_ROWS = 2_000


def tally_of(frame: Frame, plan: Plan) -> Tally:
    """Groups a frame that is in memory."""
    tally = Tally(plan)
    _add_rows(tally, frame)
    return tally


def add_to_tallies(frame: Frame, measured: Measurements) -> None:
    """Adds a slice of a stream, before it is counted. The first starts a tally for each possible time column."""
    if not measured.rows and wants_periods(measured.scope):
        some = frame.select(measured.scope.measured).take(slice(None, None, 1 + frame.rows // _FIRST_ROWS))
        types = {name: column.type for name, column in some.columns.items()}
        measured.tallies = list(map(Tally, stream_plans(measured.scope, types, lambda n: some.columns[n].sample())))
    for tally in measured.tallies:
        _add_rows(tally, frame)


class _Runs:
    """The runs of rows that share a slot. Most tables are in the order of their time, and add up faster by runs."""

    def __init__(self, slots: np.ndarray) -> None:
        starts = np.flatnonzero(np.r_[True, slots[1:] != slots[:-1]])
        self._starts = starts if len(starts) < len(slots) / 16 else None
        self.slots = slots if self._starts is None else slots[starts]
        self.rows = None if self._starts is None else np.diff(starts, append=len(slots))

    def reduced(self, how: np.ufunc, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return values if self._starts is None else how.reduceat(values, self._starts)


def _add_rows(tally: Tally, frame: Frame) -> None:
    plan = tally.plan
    times = dict.fromkeys([plan.column, *filter(None, [plan.load_column]), *plan.other_times])
    holed = [name for name in dict.fromkeys([*plan.counted, *plan.measures]) if frame.columns[name].nulls()]
    for piece in frame.select([*times, *holed, *plan.measures, *plan.dimensions]).slices():
        seconds = {name: seconds_in(piece.columns[name].sample()) for name in times}
        slots = tally.slots_of(seconds[plan.column])
        runs, recent = _Runs(slots), np.flatnonzero(tally.is_recent(slots))
        tally.add_rows(runs.slots, runs.rows)
        for name, values in seconds.items():
            past = np.where(values < plan.future, values, np.nan)
            tally.add_times(name, runs.slots, runs.reduced(np.fmin, past), runs.reduced(np.fmax, past))
        for name in holed:
            tally.add("nulls", name, slots[piece.columns[name].missing()])
        for name in plan.measures:
            sizes = np.abs(piece.columns[name].sample().to_numpy())
            zeros, unusable = np.flatnonzero(sizes == 0), np.flatnonzero(~np.isfinite(sizes))
            sizes[unusable] = 0
            tally.add("zeros", name, slots[zeros])
            tally.add("unusable", name, slots[unusable])
            tally.add("sum", name, runs.slots, runs.reduced(np.add, sizes))
            filled = recent[sizes[recent] > 0]
            tally.add("logs", name, slots[filled], np.log(sizes[filled]))
        for name in plan.dimensions if len(recent) else ():
            _add_members(tally, name, piece.select([name]).take(recent), slots[recent])


def _add_members(tally: Tally, name: str, rows: Frame, slots: np.ndarray) -> None:
    labels, codes = factorise(rows.columns[name].values())
    members = tally.members[name]
    if len(labels) <= 2 * MAX_MEMBERS and len(members) <= MAX_MEMBERS * tally.size:
        pairs, counts = np.unique(codes.astype(int) * tally.size + slots, return_counts=True)
        for code, slot, count in zip(*np.divmod(pairs, tally.size), counts.tolist(), strict=True):
            if labels[code] != NULL:
                members[labels[code], int(slot)] += count
