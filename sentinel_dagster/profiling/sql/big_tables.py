"""Reads the recent days of a table that is too large to scan, where the database can skip the other rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from sqlglot import exp

from ..measurements import Measurements
from ..periods.planning import columns_to_prune_by, plan_for, previous_periods
from ..periods.seconds import DAY
from ..periods.tally import Plan, Tally
from ..periods.turns import Window
from .dialects.base import CatalogEntry
from .partitions import time_literal
from .periods import tally_of
from .selection import Selection

FEWER_DAYS = (15, 8)
"""The days that are read where the usual five weeks hold too many rows."""

Scan = Callable[[Selection, Sequence[Measurements], Plan], None]


def read_recent_days(selection: Selection, whole: Measurements, entry: CatalogEntry, scan: Scan) -> Measurements | None:
    """Measures the recent days by the first time column that the database can skip rows by, if there is one."""
    scope = replace(selection.scope, compared=[], metrics={}, segment_by=None)
    selection, previous = replace(selection, scope=scope), previous_periods(scope)
    for column, found_by in columns_to_prune_by(scope, whole.types):
        plan = plan_for(column, found_by, scope, whole.types)
        # The days since the last read are read too, however long ago that was.
        last = min(plan.today, previous.newest // DAY) if previous and previous.column == column else plan.today
        for first in (plan.recent // DAY - (plan.today - last), *(last - days for days in FEWER_DAYS)):
            if recent := _between(selection, entry, plan, first, None):
                window = Window(column, found_by, first, partial(_older_tally, selection, entry))
                part = Measurements(scope, types=whole.types, window=window)
                scan(recent, [part], plan)
                if part.rows:
                    return part
                break
    return None


def _older_tally(selection: Selection, entry: CatalogEntry, plan: Plan, first: int, end: int) -> Tally | None:
    older = _between(selection, entry, plan, first, end)
    return older and tally_of(older, plan)


def _between(selection: Selection, entry: CatalogEntry, plan: Plan, first: int, end: int | None) -> Selection | None:
    """Selects the rows from one day up to another, or gives None if reading them would cost too much."""
    database, column = selection.database, selection.columns[plan.column]
    spare = 1 if column.has_zone else 0  # Another zone's midnight may lie on the day before.
    start, stop = (
        day and time_literal(database, column, datetime.fromtimestamp(day * DAY, UTC))
        for day in (first - spare, end and end + spare)
    )
    if not start:
        return None
    days = exp.and_(column.reference >= start, column.reference < stop) if stop else column.reference >= start
    narrowed = replace(selection, within=days)
    with suppress(Exception):  # BigQuery refuses even to plan a query that lacks a required partition filter.
        if narrowed.condition and database.skips_to(entry, column, narrowed.condition, plan.found_by != "data"):
            return narrowed
    return None
