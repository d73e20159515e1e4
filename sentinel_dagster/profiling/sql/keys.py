"""Counts the repeats of learned keys in a database, and writes the query that shows them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlglot import exp

from ...records.relations import Key
from ..periods.planning import future_of
from .partitions import time_literal
from .selection import Selection
from .syntax import Sql

ROWS_SHOWN = 100


def count_repeats(selection: Selection, size: int, keys: Sequence[Key]) -> list[int]:
    """Counts each key's repeats in one statement. `size` is the bytes of the selected rows in all their columns."""
    counts = [
        exp.select(f"{n} AS key_no", "SUM(copies) - COUNT(*) AS n").from_(_repeated(selection, key).subquery("r"))
        for n, key in enumerate(keys)
    ]
    query = exp.union(*counts, distinct=False) if len(counts) > 1 else counts[0]
    read = {name for key in keys for name in key.columns}
    selection.database.reserve(size * len(read) // len(selection.columns))
    return [int(repeats or 0) for _, repeats in sorted(selection.database.run(query))]


def repeats_query(selection: Selection, key: Key) -> str:
    """Writes the query of the keys that repeat, for a person to run."""
    return _repeated(selection, key).limit(ROWS_SHOWN).sql(selection.database.dialect)


def _repeated(selection: Selection, key: Key) -> exp.Select:
    columns = [selection.columns[name].reference for name in key.columns]
    conditions: list[Sql] = [
        selection.database.value(selection.columns[name]).is_(exp.null()).not_() for name in key.columns
    ]
    if key.valid_to:
        column, future = selection.columns[key.valid_to], datetime.fromtimestamp(future_of(selection.scope), UTC)
        is_open, bound = column.reference.is_(exp.null()), time_literal(selection.database, column, future)
        conditions.append(exp.or_(is_open, column.reference >= bound) if bound else is_open)
    rows = selection.rows.select(*columns, "COUNT(*) AS copies").where(*conditions)
    return rows.group_by(*columns).having("COUNT(*) > 1")
