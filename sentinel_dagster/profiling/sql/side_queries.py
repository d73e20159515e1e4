"""Counts things beside a table's profile, within the same limits: its nested tables, and its rows by time."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlglot import exp

from ...records.columns import find_column, find_columns
from ...records.personal import is_personal_name
from ...records.profile import ColumnProfile, Profile
from ...records.settings.policy import Policy
from .columns import Column
from .dialects import database_of
from .dialects.base import Database
from .metering import METER
from .names import condition_of
from .partitions import time_literal
from .syntax import Sql
from .table import SqlTable

MAX_NESTED_COLUMNS = 100
MAX_TIME_COLUMNS = 6
STRAYS = 0.05
"""The share of rows that may lie outside the partitions, in a column that still fits them."""

Window = tuple[datetime, datetime]


@dataclass(frozen=True)
class NestedTable:
    """A table that holds the items of a list in another table's rows."""

    name: str
    table: SqlTable
    """Its rows that belong to the measured ones."""
    parent: str | None
    """The name of the nested table that it lies in, or None if that is the measured table."""
    parent_column: str


class _Times(NamedTuple):
    """The rows that a column dates: in all, and from the start and the end of the new and the written partitions."""

    dated: int
    from_new: int
    after_new: int
    from_written: int
    after_written: int

    @property
    def new(self) -> int:
        return self.from_new - self.after_new


def with_nested_tables(profile: Profile, nested: Sequence[NestedTable], policy: Policy) -> Profile:
    """Adds each nested table, parents first, as a column that is null where a row has no items, and then its columns.

    A profile counts nulls among its own rows, so the shares are scaled to those.
    """
    total, columns, notes = profile.rows or 0, dict(profile.columns), list(profile.notes)
    rows: dict[str | None, int] = {None: total}

    def column(nulls: int, among: int) -> ColumnProfile:
        scaled = total if nulls >= among else min(round(total * nulls / among), total - 1)
        return ColumnProfile(type="other", nulls=scaled, is_nested=True)

    for each in nested:
        if not rows.get(each.parent) or find_columns(policy.ignore, [each.name]):
            continue
        database = database_of(each.table, policy.query_timeout)
        own = [c for c in database.columns() if not c.name.lower().startswith("_dlt_")][:MAX_NESTED_COLUMNS]
        values = [exp.Count(this=database.value(c)) for c in own]
        if counts := _counted(database, own, ["COUNT(*)", f"COUNT(DISTINCT {each.parent_column})", *values], policy):
            rows[each.name], parents, *filled = counts
            columns[each.name] = column(rows[each.parent] - parents, rows[each.parent])
            for c, count in zip(own, filled, strict=True) if parents else ():
                columns[f"{each.name}.{c.name}"] = column(rows[each.name] - count, rows[each.name])
        else:
            notes.append(f"The nested table {each.name} was not measured, since that would pass a limit on scans.")
    return profile.model_copy(update={"columns": columns, "notes": tuple(notes)})


def fitting_column(
    table: SqlTable, policy: Policy, new: Window, written: Window, *, known: str | None, named: str | None
) -> str | None:
    """Finds the time column that tells partitions apart: it has rows in the `new` ones, and none beyond the `written`.

    A `known` column has fitted before, and is kept so that a partition with no rows is noticed. Older rows may be
    history from before the first partition, but only in the column that is `named` or is the only one left.
    """
    database = database_of(table, policy.query_timeout)
    columns = {c.name: c for c in database.columns() if time_literal(database, c, new[0])}
    if known in columns:
        return known
    left_out = find_columns([*policy.ignore, *policy.private], columns)
    times = [c for c in columns.values() if c.name not in left_out and not is_personal_name(c.name, c.type)]
    if named and (name := find_column(named, columns)):
        times = [columns[name]]
    times = [c for c in times if c.type != "date" or new[1] - new[0] >= timedelta(hours=23)]
    times = times[:MAX_TIME_COLUMNS]

    def rows_from(column: Column, moment: datetime) -> Sql:
        return exp.Count(this=exp.case().when(column.reference >= time_literal(database, column, moment), "1"))

    values = [
        each for c in times for each in (exp.Count(this=c.reference), *(rows_from(c, m) for m in (*new, *written)))
    ]
    if not (counts := times and _counted(database, times, ["COUNT(*)", *values], policy)):
        return None
    found = {c.name: _Times(*counts[1 + 5 * position : 6 + 5 * position]) for position, c in enumerate(times)}
    # The time of a load, or of anything else that follows the row's own, runs ahead of the partitions.
    found = {name: each for name, each in found.items() if each.after_written <= STRAYS * each.new}
    least = (1 - STRAYS) * counts[0]
    fitting = [
        n for n, each in found.items() if each.new and (each.from_written if len(found) > 1 else each.dated) >= least
    ]
    return max(fitting, key=lambda name: found[name].new, default=None)


def _counted(database: Database, columns: Collection[Column], counts: Sequence[Sql | str], policy: Policy) -> list[int]:
    """Runs one query of counts. It gives none where the policy, the table's size or the day's limits forbid a scan."""
    entry, where = database.catalog_entry(), database.table.where
    condition, meter = condition_of(where, database.dialect) if where else None, METER.get()
    if policy.scan == "metadata" or meter.reserve(0):
        return []
    if policy.scan == "auto" and (entry.is_view or database.table.is_view):
        return []
    size = database.scan_size(entry, condition, columns)
    if (policy.scan == "auto" and database.is_too_large(size)) or meter.reserve(size.bytes, passes=1):
        return []
    database.scan_bytes = size.bytes
    named = (exp.alias_(each, f"n{position}") for position, each in enumerate(counts))
    return [int(count) for count in database.run(database.select(*named, where=condition))[0]]
