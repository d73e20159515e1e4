"""Measures a table in a database. It decides how much may be read, and says what it did."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from sqlglot import exp

from ...records.errors import TryLater, Unmeasurable, safe_cause
from ...records.profile import Profile
from ..aggregates import Aggregate
from ..engines import Engine
from ..measurements import CatalogCount, Measurements
from ..metrics import measure_metrics
from ..partitions import NO_PART
from ..periods.planning import expected_plan
from ..periods.tally import Plan
from ..scope import Scope
from .big_tables import read_recent_days, required_time_column
from .connections import Row
from .counting import count, row_counts
from .dialects import database_of
from .dialects.base import CatalogEntry
from .keys import count_repeats, repeats_query
from .metering import METER, Refusal
from .periods import Grouping, tally_of
from .references import with_references
from .sampling import add_samples
from .selection import CELL, Selection
from .table import SqlTable

_USUAL_LENGTH = 100
"""The length that we assume for the values of a text column that has no summary."""


class SqlEngine(Engine):
    def __init__(self, table: SqlTable, query_timeout: float) -> None:
        self._database = database_of(table, query_timeout)
        self._columns = {column.name: column for column in self._database.columns()}
        self.names = list(self._columns)
        self._scanned_bytes = 0

    def measure(self, scope: Scope) -> list[Measurements]:
        database, selection = self._database, self.selection(scope)
        types = {name: column.type for name, column in self._columns.items()}
        parts = [Measurements(scope, types=types) for _ in range(scope.parts)]
        entry = CatalogEntry(is_view=True) if database.table.is_view else database.catalog_entry()
        if refusal := self._reserve_scan(selection, entry):
            notes = [_read_catalog(selection, parts, entry, refusal), refusal.advice]
            if refusal.too_large and not entry.is_view:
                notes = read_recent_days(selection, parts[0], entry, refusal, _scan) or notes
        else:
            self._scanned_bytes = database.scan_bytes
            _scan(selection, parts, expected_plan(scope, types))
            if scope.parts == 1:
                parts[0].count_repeats = partial(count_repeats, selection, self._scanned_bytes)
                parts[0].repeats_query = partial(repeats_query, selection)
            notes = ["Every row was scanned in the database."]
        if isinstance(database.failure, TryLater):  # A later try may measure all of it.
            raise database.failure
        for part in parts:
            part.notes, part.not_scanned = [*part.notes, *notes], refusal.recorded(notes[0]) if refusal else None
        return parts

    def with_references(self, scope: Scope, profiles: list[Profile]) -> list[Profile]:
        return with_references(self.selection(scope), self._scanned_bytes, profiles)

    def _reserve_scan(self, selection: Selection, entry: CatalogEntry, passes: int = 2) -> Refusal | None:
        """Sets aside the cost of reading the rows so many times, or says why they may not be read."""
        database, scan, meter = self._database, selection.scope.policy.scan, METER.get()
        if entry.is_view and scan != "full":
            return Refusal("it is a view or an external table, whose cost is unknown")
        if scan == "metadata":
            return Refusal('the policy has scan="metadata"', may_count=False)
        if refusal := meter.reserve(0):  # Past a limit, even to ask for the size costs too much.
            return refusal
        if entry.is_view and not database.sizes_views:
            return None
        if scan == "auto" and selection.condition is None and required_time_column(selection):
            return Refusal("it requires a partition filter", too_large=True)
        size = database.scan_size(entry, selection.condition, self._columns.values())
        if scan == "auto" and database.is_too_large(size):
            return Refusal("it is too large to scan by default", too_large=True)
        refusal = meter.reserve(size.bytes, passes)
        database.scan_bytes = 0 if refusal else size.bytes
        return refusal

    def selection(self, scope: Scope) -> Selection:
        return Selection(self._database, self._columns, scope)

    def sample_again(self, scope: Scope, profile: Profile) -> dict[str, pl.Series]:
        """Draws another sample of a measured table, without its structs. The profile's counts save a second scan."""
        selection = self.selection(replace(scope, measured=[n for n in scope.measured if self._columns[n].is_plain]))
        part = Measurements(selection.scope, rows=profile.rows or 0)
        summaries = {name: column.summary for name, column in profile.columns.items() if column.type == "text"}
        lengths = {name: each.length or 0 if each else _USUAL_LENGTH for name, each in summaries.items()}
        if refusal := self._reserve_scan(selection, self._database.catalog_entry(), passes=1):
            raise Unmeasurable(f"The table was not read again, since {refusal.reason}")
        add_samples(selection, [part], [Counter({name: int(part.rows * each) for name, each in lengths.items()})])
        return part.sample


def _scan(selection: Selection, parts: Sequence[Measurements], plan: Plan | None) -> None:
    lengths = count(selection, parts, Grouping(selection, plan) if plan else None)
    parts[0].group = partial(tally_of, selection, selection.database.scan_bytes)
    measure_metrics(parts, partial(_run_metrics, selection))
    try:
        add_samples(selection, parts, lengths)
    except Exception as error:
        problem = f"No sample could be drawn. {safe_cause(error, selection.scope.policy)}."
        for part in parts:
            part.problems["distribution"] = problem


def _run_metrics(selection: Selection, aggregates: Sequence[Aggregate], no_rows: bool) -> dict[int, Row]:
    database = selection.database
    written = [exp.var(aggregate.sql(database.dialect, selection.aliases)) for aggregate in aggregates]
    query = exp.select(*(exp.alias_(each, f"m{n}") for n, each in enumerate(written)))
    names = dict.fromkeys(name for aggregate in aggregates for name in aggregate.columns)
    if no_rows or selection.scope.split is None:
        return {0: database.run(query.from_(selection.values(names, *[exp.condition("1 = 0")] * no_rows)))[0]}
    found = database.run(query.select(CELL).from_(selection.values(names)).group_by(CELL))
    return {selection.positions[row[-1]]: row[:-1] for row in found if row[-1] in selection.positions}


def _read_catalog(selection: Selection, parts: Sequence[Measurements], entry: CatalogEntry, refusal: Refusal) -> str:
    """Gives the parts the row counts that cost next to nothing, and returns the sentence that says so."""
    database, whole = selection.database, selection.condition is None
    rows, estimate = None, None
    if entry.is_view:
        pass
    elif whole and entry.exact and entry.rows is not None:
        rows = {0: entry.rows}
    elif (whole or refusal.may_count) and database.counts_cheaply(selection.rows.select("COUNT(*)")):
        rows = {selection.positions.get(cell, NO_PART): int(n) for cell, n in database.run(row_counts(selection))}
    elif whole and entry.rows == 0:
        rows = {0: 0} if database.is_empty() else None
    elif whole:
        estimate = entry.rows
    for position, part in enumerate(parts):
        part.catalog = CatalogCount(None if rows is None else rows.get(position, 0), estimate, refusal.scanned_today)
    also = " and row count were" if rows is not None else " and estimated row count were" if estimate else " was"
    return f"Only the table's schema{also} read, since {refusal.reason}."
