"""Makes the stored record from a tally: pools old periods, withholds thin sums, and keeps to a size."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from ...records.periods import LATENESS_QUANTILES, RECENT_DAYS, Grain, PeriodDetails, Periods, PeriodTable, pack_details
from ...records.personal import personal_kind
from ...records.summary import SEVERAL
from ..spelling import label
from .calendar import grain_of, period_bounds
from .planning import is_zoned, lateness
from .seconds import DAY, HOUR, seconds_in
from .shapes import MAX_MEMBERS
from .tally import FUTURE, UNDATED, Plan, Tally

MAX_PACKED_BYTES = 6_000
LONGEST_MEMBER = 60
_LEAST_MEASURES = 3
_RECENT_PERIODS = 14


def periods_of(
    tally: Tally, plan: Plan, sample: Mapping[str, pl.Series], previous: Periods | None, *, in_depth: bool = False
) -> Periods | None:
    """Gives the record of a tally, or None if its rows are one day's load. `in_depth` pools and drops nothing."""
    totals = DailyTotals(tally)
    previous = previous if previous and previous.column == plan.column else None
    if len(totals.filled) < (1 if previous else 2):
        return None
    grain = grain_of(totals.filled, previous.grain if previous else None)
    latest = tally.latest[plan.column][1:-1]
    has_clock = not plan.day_offset and bool((latest % DAY > 0).any())
    details = _tables(totals, plan, grain, in_depth and grain == "day")
    if previous and not plan.load_column and _rows_have_moved(previous.table, totals):
        plan = replace(plan, load_column=plan.column)
    loads = _load_times(tally, plan)
    details = replace(details, loads=np.unique(loads[loads >= plan.recent] // HOUR) * HOUR)
    if grain == "day" and len(totals.recent_bounds) > 1:
        details = _with_recent_days(details, totals, plan, has_clock)
    elif grain != "day" and plan.dimensions and len(sample[plan.column]) == tally.rows.sum():
        details = replace(details, members=_members_in(sample, plan, details.table.bounds[-RECENT_DAYS - 1 :]))
    return Periods(
        column=plan.column,
        found_by=plan.found_by,
        grain=grain,
        has_clock=has_clock,
        is_zoned=plan.column in sample and is_zoned(sample[plan.column]),
        day_offset=plan.day_offset,
        newest=int(np.nanmax(latest)),
        future_rows=int(tally.rows[FUTURE]),
        undated_rows=int(tally.rows[UNDATED]),
        load_column=plan.load_column if len(loads) else None,
        newest_load=int(loads.max()) if len(loads) else None,
        lateness=lateness(plan, sample, LATENESS_QUANTILES),
        is_summary=plan.is_summary,
        dimensions=plan.dimensions,
        packed=pack_details(details) if in_depth else packed_within_limit(details),
    )


def _rows_have_moved(before: PeriodTable, totals: "DailyTotals") -> bool:
    """Says whether many recent periods lost rows that turn up later, as when a table is dated by its last changes."""
    lost = np.maximum(before.rows - totals.between(before.bounds, totals.tally.rows), 0)
    if 3 * np.count_nonzero(lost[-_RECENT_PERIODS:]) <= _RECENT_PERIODS:
        return False
    usual_gain = np.count_nonzero(totals.filled >= before.bounds[-1]) * np.median(before.rows[before.rows > 0])
    return bool(totals.tally.rows[1:-1].sum() - before.rows.sum() >= max(usual_gain - lost.sum() / 2, 0))


def packed_within_limit(details: PeriodDetails) -> str:
    """Packs the details into `MAX_PACKED_BYTES`. Old nulls give way first, then sums, and then whole columns."""
    while len(packed := pack_details(details)) > MAX_PACKED_BYTES:
        table, summed = details.table, list((details.pooled or details.table).sums)
        if holed := [name for name, nulls in table.nulls.items() if nulls.any() and name not in summed]:
            cut = {name: table.nulls[name][-RECENT_DAYS:] for name in _last_few(holed)}
            details = replace(
                details, table=replace(table, nulls=_less(table.nulls, cut)), recent_nulls=cut | details.recent_nulls
            )
        elif len(summed) > _LEAST_MEASURES:
            details = _without_sums(details, summed[-1:])
        elif details.recent_nulls:
            details = replace(details, recent_nulls=_less(details.recent_nulls, _last_few(list(details.recent_nulls))))
        elif table.nulls:
            details = replace(details, table=replace(table, nulls=_less(table.nulls, _last_few(list(table.nulls)))))
        else:
            return pack_details(replace(details, members={}, loads=None))
    return packed


def _last_few(names: list[str]) -> list[str]:
    return names[-1 - len(names) // 8 :]


def _less(arrays: dict[str, np.ndarray], names: Collection[str]) -> dict[str, np.ndarray]:
    return {name: values for name, values in arrays.items() if name not in names}


def _without_sums(details: PeriodDetails, names: Collection[str]) -> PeriodDetails:
    table, pooled = details.table, details.pooled
    return replace(
        details,
        table=replace(table, sums=_less(table.sums, names)),
        pooled=replace(pooled, sums=_less(pooled.sums, names)) if pooled else None,
        zeros=_less(details.zeros, names),
        magnitudes=_less(details.magnitudes, names),
    )


class DailyTotals:
    """A tally's slots that lie in periods, which it adds up between any bounds."""

    def __init__(self, tally: Tally) -> None:
        self.tally, self.slots = tally, np.flatnonzero(tally.rows[1:-1]) + 1
        self.days = (tally.starts[self.slots - 1] // DAY).astype("datetime64[D]")
        self.filled = np.unique(self.days)

    @property
    def recent_bounds(self) -> np.ndarray:
        first = max(self.filled[0], np.datetime64(self.tally.plan.recent // DAY, "D"))
        return np.arange(first, self.filled[-1] + 2)

    def between(self, bounds: np.ndarray, by_slot: np.ndarray) -> np.ndarray:
        places = bounds.searchsorted(self.days, "right")
        return np.bincount(places, by_slot[self.slots], len(bounds) + 1)[1:-1]

    def of(self, what: str, name: str, bounds: np.ndarray) -> np.ndarray:
        return self.between(bounds, self.tally.totals[what, name])

    def values(self, name: str, bounds: np.ndarray) -> np.ndarray:
        """Counts the finite numbers that are not zero, which are those that a sum tells about."""
        return np.asarray(
            self.between(bounds, self.tally.rows) - self.of("unusable", name, bounds) - self.of("zeros", name, bounds)
        )

    def table(self, bounds: np.ndarray, counted: tuple[str, ...], measures: tuple[str, ...], least: int) -> PeriodTable:
        sums = {}
        for name in measures:
            values = self.values(name, bounds)
            sums[name] = np.where((values == 0) | (values >= least), self.of("sum", name, bounds), np.nan)
        nulls = {name: self.of("nulls", name, bounds).astype(int) for name in counted}
        return PeriodTable(bounds, self.between(bounds, self.tally.rows).astype(int), nulls, sums)


def _tables(totals: DailyTotals, plan: Plan, grain: Grain, every_day: bool) -> PeriodDetails:
    first, last = totals.filled[0], totals.filled[-1]
    bounds = np.arange(first, last + 2) if every_day else period_bounds(first, last, grain)
    table = totals.table(bounds, plan.counted, plan.measures, 1 if plan.is_summary else SEVERAL)
    daily = table.rows[table.days == 1]
    if plan.is_summary or grain != "day" or not plan.measures or np.median(daily[daily > 0]) >= SEVERAL:
        return PeriodDetails(table)
    # The sums of single days aren't kept beside these, since the difference would give the thin days away.
    bounds = period_bounds(first, last, "quarter-month" if 7 * daily.mean() >= 2 * SEVERAL else "month")
    nulls = tuple(name for name in plan.measures if name in plan.counted)
    return PeriodDetails(replace(table, sums={}), pooled=totals.table(bounds, nulls, plan.measures, SEVERAL))


def _with_recent_days(details: PeriodDetails, totals: DailyTotals, plan: Plan, has_clock: bool) -> PeriodDetails:
    tally, bounds = totals.tally, totals.recent_bounds
    first_slot, days = 1 + int(tally.starts.searchsorted(bounds[0].astype(int) * DAY)), len(bounds) - 1
    magnitudes = {}
    for name in details.table.sums:
        values = totals.values(name, bounds)
        means = totals.of("logs", name, bounds) / np.maximum(values, 1) / np.log(10)
        magnitudes[name] = np.where(values >= (1 if plan.is_summary else SEVERAL), means, np.nan)
    members = {}
    for dimension in plan.dimensions:
        by_member = defaultdict[str, np.ndarray](lambda: np.zeros(days, int))
        for (member, slot), rows in tally.members[dimension].items():
            by_member[member][(slot - first_slot) // 24] += rows
        members[dimension] = _nameable(by_member)
    return replace(
        details,
        hours=tally.rows[first_slot : first_slot + 24 * days].reshape(days, 24).astype(int) if has_clock else None,
        zeros={name: totals.of("zeros", name, bounds).astype(int) for name in magnitudes},
        magnitudes=magnitudes,
        members=members,
    )


def _members_in(sample: Mapping[str, pl.Series], plan: Plan, bounds: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
    """Counts the members of a summary by week or month, which is small enough for its sample to be all of it."""
    places = bounds.astype(int).searchsorted((seconds_in(sample[plan.column]) + plan.day_offset) // DAY, "right")
    members = {}
    for dimension in plan.dimensions:
        by_member = defaultdict[str, np.ndarray](lambda: np.zeros(len(bounds) - 1, int))
        for value, place in zip(sample[dimension].to_list(), places.tolist(), strict=True):
            if value is not None and 0 < place < len(bounds):
                by_member[label(value)][place - 1] += 1
        members[dimension] = _nameable(by_member)
    return members


def _nameable(members: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Keeps the members that may be stored. Each is looked at, since the guess at private columns sees only some."""
    common = (key for key, rows in members.items() if rows.sum() >= SEVERAL and len(key) <= LONGEST_MEMBER)
    named = sorted(key for key in common if not personal_kind(key))
    return {key: members[key] for key in named} if len(named) <= MAX_MEMBERS else {}


def _load_times(tally: Tally, plan: Plan) -> np.ndarray:
    """Gives the first and the last load time of each slot's rows. Together they show when loads came."""
    if plan.load_column is None:
        return np.empty(0, int)
    times = np.r_[tally.earliest[plan.load_column], tally.latest[plan.load_column]]
    return np.asarray(times[np.isfinite(times)], int)
