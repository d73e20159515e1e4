"""Counts a table's orphans in its database: the rows whose value is no key of the table that they refer to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlglot import exp

from ...records.columns import find_column, no_column
from ...records.errors import TryLater, Unmeasurable, safe_cause
from ...records.profile import Profile
from ...records.relations import OrphanCount, Reference
from .columns import Column
from .dialects import database_of
from .dialects.base import Database
from .keys import ROWS_SHOWN
from .metering import METER, OverLimit
from .selection import CELL, Selection
from .syntax import Sql, Type
from .table import SqlTable

MAX_ORPHANS = {"dbt": 0.5, "join": 0.1, "name": 0.05, "data": 0.01}
"""The share of orphans that refutes a candidate. The less that speaks for it, the better the data must."""
MIN_UNIQUE = 0.9
"""A parent's key must be about unique, unless someone has declared the reference."""
MIN_VALUES = 10
"""A guess needs so many different values, since a few small numbers are in any table of ids."""
RETRY_AFTER = timedelta(days=14)


class Description(NamedTuple):
    """A parent's columns, and the bytes that one of them holds, which are None if it must not be scanned."""

    columns: dict[str, Column]
    column_bytes: int | None


@dataclass(frozen=True)
class ParentTable:
    """The table that a reference points at, on the child's connection."""

    table: Callable[[], SqlTable]
    known: dict[str, Description]
    """The descriptions of a step's parents, which its tables share so that each catalog entry is read once."""


def with_references(selection: Selection, size: int, profiles: Sequence[Profile]) -> list[Profile]:
    """Gives each partition's profile with its references. `size` is the bytes of the selected rows."""
    propose, fullest = selection.scope.policy.hints.references, max(profiles, key=lambda each: each.rows or 0)
    if propose is None or fullest.scan != "full" or not fullest.rows:
        return list(profiles)
    try:
        proposed = propose(fullest)
    except Exception as error:  # The table's own checks need none of this.
        problem = {
            "references": f"Its references could not be looked for. {safe_cause(error, selection.scope.policy)}."
        }
        return [each.model_copy(update={"problems": each.problems | problem}) for each in profiles]
    found = [_measured(selection, size, reference, parent) for reference, parent in proposed]
    return [each.model_copy(update={"references": tuple(f[n] for f in found if f)}) for n, each in enumerate(profiles)]


def _measured(selection: Selection, size: int, reference: Reference, parent: ParentTable | None) -> list[Reference]:
    """Gives the reference as each partition shows it. A new one may be refuted, or put off for its cost."""
    policy, parts = selection.scope.policy, selection.scope.parts
    is_new, today = not (reference.count or reference.problem), (policy.now or datetime.now(UTC)).date()
    refuted = reference.model_copy(update={"retry_on": today + RETRY_AFTER, "problem": None})
    if parent is None:
        return [reference] * parts
    try:
        reference, counts, parent_rows = _count(selection, size, reference, parent)
    except TryLater:
        raise
    except Exception as error:
        if is_new and reference.found_by != "policy":
            return [] if isinstance(error, OverLimit) else [refuted] * parts
        problem = str(error) if isinstance(error, Unmeasurable) else safe_cause(error, policy)
        return [reference.model_copy(update={"count": None, "query": None, "problem": problem.rstrip(".")})] * parts
    if is_new and not _holds(reference, max(counts, key=lambda count: count.rows), parent_rows):
        return [refuted] * parts
    return [
        reference.model_copy(update={"count": each, "query": reference.query if each.orphan_rows else None})
        for each in counts
    ]


def _holds(reference: Reference, count: OrphanCount, parent_rows: int) -> bool:
    if reference.found_by == "policy":
        return True
    is_key = reference.found_by == "dbt" or count.parent_keys >= MIN_UNIQUE * parent_rows
    is_telling = count.values >= (1 if reference.found_by in ("dbt", "join") else MIN_VALUES)
    return is_key and is_telling and count.orphan_rows <= MAX_ORPHANS[reference.found_by] * count.rows


def _count(
    selection: Selection, size: int, reference: Reference, parent: ParentTable
) -> tuple[Reference, list[OrphanCount], int]:
    """Gives the reference with its columns as the tables spell them, each partition's count, and the parent's rows."""
    database, other = selection.database, database_of(parent.table(), selection.database.timeout)
    if reference.parent not in parent.known:
        parent.known[reference.parent] = described(other)
    columns, column_bytes = parent.known[reference.parent]
    if column_bytes is None:
        raise Unmeasurable(f"{reference.parent} is a view, needs a partition filter, or is too large to scan")
    own = [_column(name, selection.columns, "") for name in reference.columns]
    guessed = [name for name in (*reference.columns, "id") if find_column(name, columns)][: len(own)]
    keys = [_column(name, columns, reference.parent) for name in reference.parent_columns or guessed or ["id"]]
    pairs = [_comparable(database, *pair) for pair in zip(own, keys, strict=True)]
    database.reserve((size // len(selection.columns) + 2 * column_bytes) * len(own))  # The parent is read twice.
    found = database.run(_counting_query(selection, other, pairs))
    by_part = {selection.positions.get(cell): [int(n or 0) for n in numbers] for cell, *numbers in found}
    *_, parent_keys, parent_rows = next(iter(by_part.values()), [0, 0])
    fields = ("rows", "values", "orphan_rows", "orphan_values")
    counts = [
        OrphanCount(**dict(zip(fields, by_part.get(n, [0] * 4), strict=False)), parent_keys=parent_keys)
        for n in range(selection.scope.parts)
    ]
    spelt = {"columns": tuple(c.name for c in own), "parent_columns": tuple(c.name for c in keys)}
    as_text = any(map(_needs_text, own, keys))
    update = {
        **spelt,
        "as_text": as_text,
        "problem": None,
        "retry_on": None,
        "query": _orphans_query(selection, other, pairs),
    }
    return reference.model_copy(update=update), counts, parent_rows


def described(database: Database) -> Description:
    """Asks the catalog for a table's columns and size."""
    if refusal := METER.get().reserve(0):
        raise OverLimit(refusal.reason)
    columns, entry = {column.name: column for column in database.columns()}, database.catalog_entry()
    size = None if entry.is_view or database.required_filter else database.scan_size(entry, None, columns.values())
    return Description(columns, None if size is None or database.is_too_large(size) else size.bytes // len(columns))


def _column(name: str, columns: Mapping[str, Column], table: str) -> Column:
    if (found := find_column(name, columns)) is None:
        raise Unmeasurable((f"In {table}: " if table else "") + no_column("", name, columns))
    return columns[found]


def _comparable(database: Database, own: Column, key: Column) -> tuple[Sql, Sql]:
    """Gives both columns in forms that can be compared. Text is never cast to a number, since that may fail."""
    values = database.value(own), database.value(key)
    if {own.type, key.type} == {"date", "timestamp"}:  # BigQuery compares no date with a timestamp.
        return exp.cast(values[0], Type.DATE), exp.cast(values[1], Type.DATE)
    if not _needs_text(own, key):
        return values
    return _as_text(database, own), _as_text(database, key)


def _needs_text(own: Column, key: Column) -> bool:
    """Says whether two columns can only be compared as text. Postgres compares an enum with nothing but its own."""
    types = {own.sql_type, key.sql_type}
    is_alike = own.type == key.type or {own.type, key.type} == {"date", "timestamp"}
    return not is_alike or Type.ENUM in types or (Type.UUID in types and len(types) > 1)


def _as_text(database: Database, column: Column) -> Sql:
    """Writes a column as text. A whole number loses its decimals, which databases write as 1.0, 1.00 or 1.0E0."""
    value = database.value(column)
    if column.sql_type not in exp.DataType.REAL_TYPES:
        return database.text(value)
    is_whole = database.sql("x = FLOOR(x) AND ABS(x) < 1e18", x=value)
    return exp.case().when(is_whole, database.text(exp.cast(value, Type.BIGINT))).else_(database.text(value))


def _counting_query(selection: Selection, parent: Database, pairs: Sequence[tuple[Sql, Sql]]) -> exp.Select:
    """Builds the statement that joins the different values of both sides, so that no repeat is counted twice."""
    names = [f"k{n}" for n in range(len(pairs))]

    def grouped(rows: exp.Select, values: Sequence[Sql], *more: str) -> exp.Select:
        named = (exp.alias_(value, name) for value, name in zip(values, names, strict=True))
        filled = rows.select(*named).where(*(value.is_(exp.null()).not_() for value in values)).subquery("f")
        return exp.select(*more, *names, "COUNT(*) AS n").from_(filled).group_by(*more, *names)

    child = grouped(selection.rows.select(exp.alias_(selection.cell, CELL)), [own for own, _ in pairs], CELL)
    keys = grouped(parent.select(), [key for _, key in pairs])
    sizes = exp.select("COUNT(*) AS key_count", "SUM(n) AS row_count").from_(keys.subquery("g"))
    totals = {
        "child_rows": "SUM(c.n)",
        "child_values": "COUNT(*)",
        "orphan_rows": "SUM(CASE WHEN p.n IS NULL THEN c.n ELSE 0 END)",
        "orphan_values": "COUNT(*) - COUNT(p.n)",
        "parent_keys": "MAX(s.key_count)",
        "parent_rows": "MAX(s.row_count)",
    }
    return (
        exp.select(f"c.{CELL}", *(f"{sql} AS {name}" for name, sql in totals.items()))
        .from_(child.subquery("c"))
        .join(keys.subquery("p"), on=[f"c.{name} = p.{name}" for name in names], join_type="left")
        .join(sizes.subquery("s"), join_type="cross")
        .group_by(f"c.{CELL}")
    )


def _orphans_query(selection: Selection, parent: Database, pairs: Sequence[tuple[Sql, Sql]]) -> str:
    """Writes the query of the orphans, for a person to run."""

    def of(table: str, value: Sql) -> Sql:
        return value.transform(lambda node: exp.column(node.this, table) if isinstance(node, exp.Column) else node)

    database = selection.database
    matching = exp.select("1").from_(parent.relation.as_("parent"))
    matching = matching.where(*(of("parent", key).eq(of("child", own)) for own, key in pairs))
    filled = (of("child", own).is_(exp.null()).not_() for own, _ in pairs)
    rows = selection.rows.select("*").from_(database.relation.as_("child")).where(*filled)
    return rows.where(exp.not_(exp.Exists(this=matching))).limit(ROWS_SHOWN).sql(database.dialect)
