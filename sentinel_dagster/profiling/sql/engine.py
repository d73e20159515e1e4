"""The engine for a table in a database. It decides how much may be read, and says which it did."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl
from sqlglot import exp

from ...records.errors import TryLater, safe_cause
from ...records.profile import Profile
from ..aggregates import Aggregate
from ..engines import Engine
from ..measurements import CatalogCount, Measurements
from ..metrics import measure_metrics
from ..partitions import NO_PART
from ..periods.planning import expected_plan
from ..periods.tally import Plan
from ..scope import Scope
from .big_tables import read_recent_days
from .connections import Row
from .counting import count, row_counts
from .dialects import database_of
from .dialects.base import CatalogEntry
from .periods import Grouping, tally_of
from .sampling import add_samples
from .selection import CELL, Selection
from .table import SqlTable

_USUAL_LENGTH = 100
"""Of text that has no summary."""
_HOW_TO_SCAN = 'Policy(scan="full") would measure every row.'
_BY_RECENT_DAYS = "The table is too large to scan by default, so its recent days were read, and older ones in turn."


class SqlEngine(Engine):
    def __init__(self, table: SqlTable, query_timeout: float) -> None:
        self._database = database_of(table, query_timeout)
        self._columns = {column.name: column for column in self._database.columns()}
        self.names = list(self._columns)

    def measure(self, scope: Scope) -> list[Measurements]:
        database, scan = self._database, scope.policy.scan
        selection = self.selection(scope)
        types = {name: column.type for name, column in self._columns.items()}
        parts = [Measurements(scope, types=types) for _ in range(scope.parts)]
        entry = CatalogEntry(is_view=True) if database.table.is_view else database.catalog_entry()
        if scan == "full" or (scan == "auto" and not entry.is_view and database.is_small(entry, selection.condition)):
            _scan(selection, parts, expected_plan(scope, types))
            note = "Every row was scanned in the database."
        else:
            note = f"{_read_catalog(selection, parts, entry)} {_HOW_TO_SCAN}"
            if scan == "auto" and not entry.is_view and (recent := read_recent_days(selection, parts[0], entry, _scan)):
                parts[0].recent, note = recent, f"{_BY_RECENT_DAYS} {_HOW_TO_SCAN}"
        if isinstance(database.failure, TryLater):  # A later try may measure all of it.
            raise database.failure
        for part in parts:
            part.notes.append(note)
        return parts

    def selection(self, scope: Scope) -> Selection:
        return Selection(self._database, self._columns, scope)

    def sample_again(self, scope: Scope, profile: Profile) -> dict[str, pl.Series]:
        """A sample of the rows that a profile measured. Its counts save a second scan, and no struct is read."""
        selection = self.selection(replace(scope, measured=[n for n in scope.measured if self._columns[n].is_plain]))
        part = Measurements(selection.scope, rows=profile.rows or 0)
        summaries = {name: column.summary for name, column in profile.columns.items() if column.type == "text"}
        lengths = {name: each.length or 0 if each else _USUAL_LENGTH for name, each in summaries.items()}
        self._database.catalog_entry()  # It learns how to draw the same rows.
        add_samples(selection, [part], [Counter({name: int(part.rows * each) for name, each in lengths.items()})])
        return part.sample


def _scan(selection: Selection, parts: Sequence[Measurements], plan: Plan | None) -> None:
    lengths = count(selection, parts, plan and Grouping(selection, plan))
    parts[0].group = partial(tally_of, selection)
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


def _read_catalog(selection: Selection, parts: Sequence[Measurements], entry: CatalogEntry) -> str:
    """Gives the parts the row counts that cost next to nothing, and returns the sentence that says so."""
    database, whole = selection.database, selection.condition is None
    forbidden = selection.scope.policy.scan == "metadata"
    why = 'the policy has scan="metadata"' if forbidden else "it is too large to scan by default"
    rows, estimate = None, None
    if entry.is_view:
        why = "it is a view or an external table, whose cost is unknown"
    elif whole and entry.exact and entry.rows is not None:
        rows = {0: entry.rows}
    elif (whole or not forbidden) and database.counts_cheaply(selection.rows.select("COUNT(*)")):
        rows = {selection.positions.get(cell, NO_PART): int(n) for cell, n in database.run(row_counts(selection))}
    elif whole:
        estimate = entry.rows
    for position, part in enumerate(parts):
        part.catalog = CatalogCount(None if rows is None else rows.get(position, 0), estimate)
    also = " and row count were" if rows is not None else " and estimated row count were" if estimate else " was"
    return f"Only the table's schema{also} read, since {why}."
