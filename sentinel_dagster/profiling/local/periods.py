"""Groups a local table by period."""

import numpy as np

from ..measurements import Measurements
from ..partitions import factorise
from ..periods.planning import stream_plans, wants_periods
from ..periods.seconds import seconds_in
from ..periods.shapes import MAX_MEMBERS
from ..periods.tally import Plan, Tally
from ..spelling import NULL
from .columns.column import Frame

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


def _add_rows(tally: Tally, frame: Frame) -> None:
    plan = tally.plan
    times = dict.fromkeys([plan.column, *filter(None, [plan.load_column]), *plan.other_times])
    holed = [name for name in dict.fromkeys([*plan.counted, *plan.measures]) if frame.columns[name].nulls()]
    for piece in frame.select([*times, *holed, *plan.measures, *plan.dimensions]).slices():
        seconds = {name: seconds_in(piece.columns[name].sample()) for name in times}
        slots = tally.slots_of(seconds[plan.column])
        recent = np.flatnonzero(tally.is_recent(slots))
        tally.add_rows(slots)
        for name in times:
            tally.add_times(name, slots, seconds[name])
        for name in holed:
            tally.add("nulls", name, slots[piece.columns[name].missing()])
        for name in plan.measures:
            if piece.columns[name].type == "number":
                _add_numbers(tally, name, np.abs(piece.columns[name].sample().to_numpy()), slots, recent)
        for name in plan.dimensions if len(recent) else ():
            _add_members(tally, name, piece.select([name]).take(recent), slots[recent])


def _add_numbers(tally: Tally, name: str, sizes: np.ndarray, slots: np.ndarray, recent: np.ndarray) -> None:
    if not (finite := np.isfinite(sizes)).all():
        sizes = np.where(finite, sizes, 0)
    tally.add("finite", name, slots, finite)
    tally.add("sum", name, slots, sizes)
    tally.add("zeros", name, slots[finite & (sizes == 0)])
    filled = recent[sizes[recent] > 0]
    tally.add("logs", name, slots[filled], np.log(sizes[filled]))


def _add_members(tally: Tally, name: str, rows: Frame, slots: np.ndarray) -> None:
    labels, codes = factorise(rows.columns[name].values())
    members = tally.members[name]
    if len(labels) <= 2 * MAX_MEMBERS and len(members) <= MAX_MEMBERS * tally.size:
        pairs, counts = np.unique(codes.astype(int) * tally.size + slots, return_counts=True)
        for code, slot, count in zip(*np.divmod(pairs, tally.size), counts.tolist(), strict=True):
            if labels[code] != NULL:
                members[labels[code], int(slot)] += count
