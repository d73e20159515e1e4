"""Writes the SQL that assigns each row to its partition, in a form that lets a database skip the other rows."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl
from sqlglot import exp

from ...records.errors import Unmeasurable
from ..partitions import NO_PART, Dimension
from .columns import Column
from .dialects.base import Database
from .syntax import Sql, Type

MAX_PARTITION_VALUES = 10_000


def condition(database: Database, column: Column, dimension: Dimension) -> Sql:
    """Builds a plain comparison that all rows of the wanted partitions meet, without running a query."""
    if windows := _windows(database, column, dimension):
        return exp.and_(column.reference >= windows[0][0], column.reference < windows[-1][1])
    value = _value(database, column)
    keys = value.isin(*(_keys(column, dimension) or [None]))
    if not dimension.windows:
        return keys
    # A time held as text or as a number, with a day to spare for its zone.
    first, last = dimension.windows[0][0] - timedelta(days=1), dimension.windows[-1][1] + timedelta(days=2)
    if column.type == "number":
        return exp.or_(keys, value.between(int(f"{first:%Y%m%d}"), int(f"{last:%Y%m%d}")))
    return exp.or_(keys, *(value.between(f"{first:{form}}", f"{last:{form}}") for form in ("%Y-%m-%d", "%Y%m%d")))


def position(database: Database, column: Column, dimension: Dimension, rows: exp.Select) -> Sql:
    """Builds the expression that gives the position of a row's partition in the dimension, or null if it has none."""
    if windows := _windows(database, column, dimension):
        return _search(column.reference, windows, 0, len(windows))
    value = _value(database, column)
    found = _distinct(database, rows, value, column) if dimension.windows else _keys(column, dimension)
    by_position = defaultdict(list)
    for each, place in zip(found, dimension.positions(pl.Series(found, strict=False)) if found else (), strict=True):
        by_position[int(place)].append(each)
    by_position.pop(NO_PART, None)
    cases = [exp.If(this=value.isin(*values), true=exp.convert(place)) for place, values in by_position.items()]
    return exp.Case(ifs=cases) if cases else exp.cast(exp.null(), Type.INT)


def time_literal(database: Database, column: Column, moment: datetime) -> Sql | None:
    """Writes a moment as a literal of the column's type. Gives None unless the column holds dates or timestamps."""
    if column.type not in ("date", "timestamp") or not (database.instant_type and database.wall_clock_type):
        return None
    if column.type == "date":  # The first midnight that is not before it.
        day = (moment - timedelta(microseconds=1)).date() + timedelta(days=1)
        return database.sql("CAST(x AS DATE)", x=str(day))
    if column.has_zone:
        return database.sql(f"CAST(x AS {database.instant_type})", x=str(moment.astimezone(UTC)))
    return database.sql(f"CAST(x AS {database.wall_clock_type})", x=str(moment.replace(tzinfo=None)))


def _windows(database: Database, column: Column, dimension: Dimension) -> list[tuple[Sql, Sql]]:
    """Gives the bounds of each time window as literals of the column's type, or none if it holds no times."""
    windows = dimension.date_windows if column.type == "date" else dimension.windows
    bounds = ((time_literal(database, column, start), time_literal(database, column, end)) for start, end in windows)
    return [(start, end) for start, end in bounds if start and end]


def _search(value: Sql, windows: Sequence[tuple[Sql, Sql]], low: int, high: int) -> Sql:
    """Builds a binary search for a value's window, so that a year's backfill costs nine comparisons a row."""
    if high - low == 1:
        return exp.case().when(value < windows[low][1], exp.convert(low))
    middle = (low + high) // 2
    earlier, later = _search(value, windows, low, middle), _search(value, windows, middle, high)
    return exp.Case(ifs=[exp.If(this=value < windows[middle][0], true=earlier)], default=later)


def _value(database: Database, column: Column) -> Sql:
    as_it_is = column.type == "number" or column.sql_type in {*exp.DataType.TEXT_TYPES, Type.ENUM}
    return column.reference if as_it_is else database.text(column.reference)


def _keys(column: Column, dimension: Dimension) -> list[Any]:
    if column.type != "number":
        return list(dimension.names)
    return [int(name) for name in dimension.names if name.removeprefix("-").isdecimal()]


def _distinct(database: Database, rows: exp.Select, value: Sql, column: Column) -> list[Any]:
    """Fetches the column's distinct values, which are then assigned to partitions as the local engine would."""
    found = database.run(rows.select(exp.alias_(value, "v")).distinct().limit(MAX_PARTITION_VALUES + 1))
    if len(found) > MAX_PARTITION_VALUES:
        raise Unmeasurable(
            f"The partition column {column.name!r} has more than {MAX_PARTITION_VALUES:,} values: "
            "name a date or timestamp column, or one that holds the partition keys."
        )
    return [int(each) if column.type == "number" else each for (each,) in found]
