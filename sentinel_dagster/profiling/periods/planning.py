"""Decides what a table is grouped by: the policy's time column, then dbt's, then the last batch's, then the data's."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from ...records.columns import find_column, find_columns
from ...records.periods import FoundBy, Periods
from ...records.personal import is_personal_name
from ...records.profile import ColumnProfile, LogicalType
from ..scope import Scope
from .seconds import DATE_KEYS, DAY, looks_like_time, seconds_in
from .shapes import MAX_DIMENSIONS, may_be_dimension, measures_among, summary_dimensions
from .tally import Plan
from .time_columns import MAX_CANDIDATES, day_offset, event_column, load_column, times_in

MAX_COUNTED = 100
MAX_MEASURES = 8
MAX_NUMBERS_TRIED = 24
"""The measures are picked from so many of a table's number columns."""

_ROWS_LOOKED_AT = 10_000
_COLUMNS_TRIED = 200
_COLUMNS_PLANNED = 4
_MAY_LABEL = ("text", "boolean", "number")
_MAY_HOLD_TIMES = ("date", "timestamp", "text", "number")

Types = Mapping[str, LogicalType]
Found = tuple[str, FoundBy]
"""A time column, and how it was found."""


def wants_periods(scope: Scope) -> bool:
    """Says whether a table may be read by period. A partition is compared with other partitions instead."""
    return scope.split is None and scope.policy.time_column is not False


def future_of(scope: Scope) -> int:
    """Gives the second at which the future begins. Tomorrow has already come in some time zones."""
    return (_today(scope) + 2) * DAY


def previous_periods(scope: Scope) -> Periods | None:
    return scope.policy.previous.periods if scope.policy.previous else None


def expected_plan(scope: Scope, types: Types) -> Plan | None:
    """Gives the plan that is likely to be chosen, before any row is read, so that one pass can count and group."""
    if not wants_periods(scope):
        return None
    if known := _known_column(scope, types):
        return plan_for(*known, scope, types)
    typed = _typed_times(scope, types)
    is_first_read = scope.policy.previous is None and not scope.policy.time_column
    return plan_for(typed[0], "data", scope, types) if len(typed) == 1 and is_first_read else None


def stream_plans(scope: Scope, types: Types, first_values: Callable[[str], pl.Series]) -> list[Plan]:
    """Gives a plan for each column that may be chosen, from some of the first values of a stream."""
    known, previous, first_values = _known_column(scope, types), scope.policy.previous, cache(first_values)
    if previous and not known and not any(map(_spans_days, previous.columns.values())):
        return []  # It holds one load at a time, or has no times.
    tried = [name for name in _public(scope)[:_COLUMNS_TRIED] if types[name] in _MAY_HOLD_TIMES]
    times = [name for name in tried if looks_like_time(first_values(name))][:MAX_CANDIDATES]
    if known and known[1] != "policy" and known[0] not in times and first_values(known[0]).count():
        known = None
    plans = []
    found: list[Found] = [known] if known else [(name, "data") for name in times[:_COLUMNS_PLANNED]]
    for column, found_by in found:
        plan, seconds = plan_for(column, found_by, scope, types), seconds_in(first_values(column))
        offset = day_offset(seconds) if is_zoned(first_values(column)) else 0
        is_daily = bool(offset) or not (seconds % DAY > 0).any()
        small = (
            name
            for name in _public(scope)[:_COLUMNS_TRIED]
            if is_daily and types[name] in _MAY_LABEL and may_be_dimension(first_values(name))
        )
        dimensions = dict.fromkeys([*plan.dimensions, *islice((n for n in small if n not in times), MAX_DIMENSIONS)])
        measures = measures_among({name: first_values(name) for name in plan.measures}, is_summary=is_daily)
        measures = _with_familiar(measures, plan, previous_periods(scope))[: MAX_MEASURES + _COLUMNS_PLANNED]
        plan = replace(plan, day_offset=offset, other_times=tuple(times), dimensions=tuple(dimensions))
        plans.append(replace(plan, measures=tuple(measures)))
    return plans


def columns_to_prune_by(scope: Scope, types: Types) -> list[Found]:
    """Lists the dates and timestamps by which a big table's recent rows might be read, the likeliest first."""
    if not wants_periods(scope):
        return []
    known = _known_column(scope, types)
    typed = _typed_times(scope, types)
    others = [] if scope.policy.time_column else typed[:_COLUMNS_PLANNED]
    found: list[Found] = [(name, "data") for name in others if not known or name != known[0]]
    return [known, *found] if known and known[0] in typed else found


def plan_for(column: str, found_by: FoundBy, scope: Scope, types: Types) -> Plan:
    """Gives the plan for a time column, with what the policy and the last batch tell of the other columns."""
    public, previous = _public(scope), previous_periods(scope)
    previous = previous if previous and previous.column == column else None
    named = [scope.policy.loaded_at, previous.load_column if previous else None]
    loads = [name for name in find_columns(filter(None, named), public) if types.get(name) in _MAY_HOLD_TIMES]
    keys = {column, *loads, *find_columns(scope.policy.key, public)}
    numbers = [name for name in public if scope.sums(name, types.get(name)) and name not in keys]
    counted = _familiar_first(scope.measured, list(previous.nulls) if previous else [])
    dimensions = previous.dimensions if previous and set(previous.dimensions) <= set(public) else ()
    return Plan(
        column=column,
        found_by=found_by,
        today=_today(scope),
        day_offset=previous.day_offset if previous and types[column] == "timestamp" else 0,
        load_column=next(iter(loads), None),
        is_summary=bool(previous and previous.is_summary and previous.dimensions == dimensions),
        dimensions=dimensions,
        counted=tuple(name for name in counted if name != column)[:MAX_COUNTED],
        measures=tuple(_familiar_first(numbers, _summed_in(previous))[:MAX_NUMBERS_TRIED]),
    )


def chosen_plan(
    scope: Scope, types: Types, sample: Mapping[str, pl.Series], rows: int, fixed: Found | None
) -> Plan | None:
    """Gives the plan that the sample calls for, or None to judge the table whole. A big table's column is `fixed`."""
    if not wants_periods(scope) or not rows:
        return None
    known, previous = fixed or _known_column(scope, types), previous_periods(scope)
    if (scope.policy.time_column and not known) or (fixed and fixed[0] in scope.private):
        return None
    if not (sampled := max(map(len, sample.values()), default=0)):
        return known and replace(plan_for(*known, scope, types), measures=())
    step, future = 1 + sampled // _ROWS_LOOKED_AT, future_of(scope)
    some = sample if step == 1 else {name: values.gather_every(step) for name, values in sample.items()}
    times = times_in(some, _familiar_first(_public(scope), [known[0]] if known else [])[:_COLUMNS_TRIED])
    if known and known[0] not in times and (fixed or known[1] == "policy"):
        return replace(plan_for(*known, scope, types), measures=())  # Its groups will show what is wrong with it.
    if known is None or known[0] not in times:
        column = event_column(times, some, future)
        known = (column, "data") if column else None
    if known is None:
        return None
    if not previous and np.ptp(times[known[0]] // DAY) == 0 and times[known[0]][0] < future:
        return None
    plan = plan_for(*known, scope, types)
    offset = day_offset(times[plan.column]) if is_zoned(sample[plan.column]) else 0
    plan = replace(plan, day_offset=offset, load_column=plan.load_column or load_column(plan.column, times, future))
    dimensions = None
    if offset or not (times[plan.column] % DAY > 0).any():
        days = (seconds_in(sample[plan.column]) + offset) // DAY
        others = {name: values for name, values in sample.items() if name not in times}
        dimensions = summary_dimensions(days, others, rows, scope.private, previous if plan.is_summary else None)
    numbers = [name for name in plan.measures if name not in times and name not in (dimensions or ())]
    measures = measures_among({name: some[name] for name in numbers if name in some}, is_summary=dimensions is not None)
    measures = _with_familiar(measures, plan, previous)
    return replace(
        plan,
        is_summary=dimensions is not None,
        dimensions=dimensions or (),
        measures=tuple(measures[:MAX_MEASURES]),
        more_measures=tuple(measures[MAX_MEASURES:]),
    )


def why_unusable(scope: Scope, types: Types) -> str | None:
    """Says why the policy's time column can't be used, as far as the schema shows it."""
    if not wants_periods(scope) or not (named := scope.policy.time_column):
        return None
    if (column := find_column(named, scope.measured)) is None:
        return "the table has no such column, or the policy ignores it"
    if column in scope.private:
        return "it is private"
    return None if types.get(column) in _MAY_HOLD_TIMES else "it holds no dates or timestamps"


def is_zoned(values: pl.Series) -> bool:
    return isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone is not None


def lateness(plan: Plan, sample: Mapping[str, pl.Series], quantiles: Sequence[float]) -> tuple[int, ...]:
    """Gives quantiles of the seconds from a recent row's time to its load time, to two digits."""
    if not plan.load_column or plan.load_column == plan.column or not {plan.column, plan.load_column} <= sample.keys():
        return ()
    times, loads = seconds_in(sample[plan.column]), seconds_in(sample[plan.load_column])
    delays = (loads - times)[(times >= plan.recent) & (times < plan.future) & (loads < plan.future)]
    return tuple(int(float(f"{delay:.2g}")) for delay in np.quantile(delays, quantiles)) if len(delays) >= 20 else ()


def _known_column(scope: Scope, types: Types) -> Found | None:
    policy, previous = scope.policy, previous_periods(scope)
    named: dict[FoundBy, str | None] = {"dbt": policy.hints.time_column, "data": previous.column if previous else None}
    if policy.time_column:
        named = {"policy": policy.time_column}
    for found_by, name in named.items():
        if name and (column := find_column(name, _public(scope))) and types.get(column) in _MAY_HOLD_TIMES:
            return column, found_by
    return None


def _today(scope: Scope) -> int:
    return int(scope.policy.now.timestamp() if scope.policy.now else time.time()) // DAY


def _public(scope: Scope) -> list[str]:
    return [name for name in scope.measured if name not in scope.private]


def _typed_times(scope: Scope, types: Types) -> list[str]:
    """Lists the date and timestamp columns, without those whose names will make them private."""
    typed = (name for name in _public(scope) if types[name] in ("date", "timestamp"))
    return [name for name in typed if scope.policy.is_public(name) or not is_personal_name(name, types[name])]


def _summed_in(periods: Periods | None) -> list[str]:
    return list((periods.details.pooled or periods.table).sums) if periods else []


def _with_familiar(measures: list[str], plan: Plan, previous: Periods | None) -> list[str]:
    return list(dict.fromkeys([*(name for name in _summed_in(previous) if name in plan.measures), *measures]))


def _spans_days(column: ColumnProfile) -> bool:
    """Says whether a column's times spanned several days. Numbers such as 20240131 may have, for all that is stored."""
    if column.times and column.times.seconds:
        return column.times.seconds[-1] - column.times.seconds[0] > 3 * DAY
    return column.mean is not None and DATE_KEYS[0] <= column.mean <= DATE_KEYS[1]


def _familiar_first(names: Sequence[str], familiar: Sequence[str]) -> list[str]:
    """Puts the last batch's columns first, so that a cap keeps the same ones when columns are added or moved."""
    present = set(names)
    return list(dict.fromkeys([*(name for name in familiar if name in present), *names]))
