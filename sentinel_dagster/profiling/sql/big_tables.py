"""Reads the recent days of a table that is too large to scan, where the database can skip the other rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from sqlglot import exp

from ...records.columns import find_column
from ...records.errors import safe_cause
from ..measurements import Measurements
from ..periods.planning import columns_to_prune_by, plan_for, previous_periods, wants_periods
from ..periods.seconds import DAY
from ..periods.tally import Plan, Tally
from ..periods.turns import Window
from .dialects.base import CatalogEntry, Size
from .metering import METER, Refusal
from .partitions import time_literal
from .periods import tally_of
from .selection import Selection

FEWER_DAYS = (15, 8)
"""The days that are read where the usual five weeks hold too many rows."""

Scan = Callable[[Selection, Sequence[Measurements], Plan], None]


def read_recent_days(
    selection: Selection, whole: Measurements, entry: CatalogEntry, why: Refusal, scan: Scan
) -> list[str]:
    """Sets `whole.recent` if the database can skip rows by a time column, and gives the notes on what was tried."""
    try:
        refusal = _read(selection, whole, entry, scan)
    except Exception as error:
        if selection.database.failure:  # A timeout or a lost connection counts as it does in a whole scan.
            raise
        refusal = Refusal(f"the query failed: {safe_cause(error, whole.scope.policy).rstrip('.')}")
    if refusal and whole.catalog:
        whole.catalog = whole.catalog._replace(scanned_today=refusal.scanned_today)
        return [f"Neither the whole table nor its recent days were read, since {refusal.reason}.", refusal.advice]
    note = f"Only the table's recent days were read, and older ones in turn, since {why.reason}."
    return [note, why.advice] if whole.recent else []


def required_time_column(selection: Selection) -> str | None:
    """Gives the time column by which the table's owner wants every query limited, if its days can be read by that."""
    scope, column = selection.scope, selection.database.required_filter
    if column is None or column.type not in ("date", "timestamp") or not wants_periods(scope):
        return None
    is_wanted = not scope.policy.time_column or find_column(scope.policy.time_column, [column.name])
    return column.name if is_wanted and column.name in scope.measured and column.name not in scope.private else None


def _read(selection: Selection, whole: Measurements, entry: CatalogEntry, scan: Scan) -> Refusal | None:
    scope = replace(selection.scope, compared=[], metrics={}, segment_by=None)
    selection, previous = replace(selection, scope=scope), previous_periods(scope)
    columns = dict(columns_to_prune_by(scope, whole.types))
    if required := required_time_column(selection):
        columns = {required: columns.get(required, "data")}
    for column, found_by in columns.items():
        plan = plan_for(column, found_by, scope, whole.types)
        # The days since the last read are read too, however long ago that was.
        last = min(plan.today, previous.newest // DAY) if previous and previous.column == column else plan.today
        partitions = selection.database.partitions(selection.columns[column]) or ()
        last = min(last, max((each.end_day for each in partitions if 0 < each.first_day <= last), default=last))
        for first in (last - days for days in (plan.today - plan.recent // DAY, *FEWER_DAYS)):
            recent, size = _between(selection, entry, plan, first, None)
            if size and selection.database.is_too_large(size):
                continue
            if size and size.rows:
                if refusal := METER.get().reserve(size.bytes):
                    if refusal.too_large:
                        continue
                    return refusal
                window = Window(column, found_by, first, partial(_older_tally, selection, entry))
                selection.database.scan_bytes, part = size.bytes, Measurements(scope, types=whole.types, window=window)
                scan(recent, [part], plan)
                if part.rows:
                    whole.recent = part
                    return None
            break
    return None


def _older_tally(selection: Selection, entry: CatalogEntry, plan: Plan, first: int, end: int) -> Tally | None:
    older, size = _between(selection, entry, plan, first, end)
    if size is None or selection.database.is_too_large(size):
        return None
    return tally_of(older, size.bytes, plan)


def _between(
    selection: Selection, entry: CatalogEntry, plan: Plan, first: int, end: int | None
) -> tuple[Selection, Size | None]:
    """Selects the rows from one day up to another, and gives how much is read for them, if that is known."""
    database, column = selection.database, selection.columns[plan.column]
    spare = 1 if column.has_zone else 0  # Another zone's midnight may lie on the day before.
    start, stop = (
        time_literal(database, column, datetime.fromtimestamp(day * DAY, UTC)) if day else None
        for day in (first - spare, end and end + spare)
    )
    if start:
        days = exp.and_(column.reference >= start, column.reference < stop) if stop else column.reference >= start
        selection, database.scan_bytes = replace(selection, within=days), 0
        if (partitions := database.partitions(column)) is not None:
            last = end + spare if end else math.inf
            sizes = [each.size for each in partitions if each.end_day > first - spare and each.first_day < last]
            return selection, Size(sum(size.rows for size in sizes), sum(size.bytes for size in sizes))
        if database.may_skip_by(column) or plan.found_by != "data":
            return selection, database.pruned_size(entry, selection.condition or days, selection.columns.values())
    return selection, None
