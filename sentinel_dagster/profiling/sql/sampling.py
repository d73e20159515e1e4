"""Draws the one sample that leaves the database, bounded in rows and in bytes."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date
from typing import Any

import numpy as np
import polars as pl
from sqlglot import exp

from ..measurements import Measurements
from ..partitions import NO_PART, rows_by_part
from ..scope import LONGEST_SAMPLED_TEXT, SAMPLE_TEXT_BYTES
from .columns import Column
from .selection import CELL, Selection

_DTYPES: dict[str, Any] = {
    "number": pl.Float64,
    "text": pl.String,
    "boolean": pl.Boolean,
    "date": pl.Date,
    "timestamp": pl.Datetime("us"),
}


def add_samples(selection: Selection, parts: Sequence[Measurements], lengths: Sequence[Counter[str]]) -> None:
    """Draws each part's sample. `lengths` has the characters in each of its text and struct columns."""
    scope = selection.scope
    columns = [selection.columns[name] for name in scope.measured if scope.samples(selection.columns[name].type)]
    names = [column.name for column in columns if column.type in _DTYPES or selection.database.has_fields(column)]
    structs = {column.name for column in columns if column.type == "struct"}  # These can't be cut short.
    shares = []
    for part, text in zip(parts, lengths, strict=True):
        size = sum(n if name in structs else min(n, LONGEST_SAMPLED_TEXT * part.rows) for name, n in text.items())
        most_rows, most_bytes = scope.sample_rows(len(parts)), SAMPLE_TEXT_BYTES / len(parts)
        shares.append(min(1, most_rows / max(part.rows, 1), most_bytes / max(size, 1)))
    expected = sum(share * part.rows for share, part in zip(shares, parts, strict=True))
    if names and expected and (selection.database.random or min(shares) == 1):
        for part, sample in zip(parts, _draw(selection, names, shares, expected), strict=True):
            part.sample = sample


def _draw(
    selection: Selection, names: Sequence[str], shares: Sequence[float], expected: float
) -> list[dict[str, pl.Series]]:
    """Fetches the named columns for a share of each part's rows. `expected` is how many rows that makes in all."""
    database, chosen = selection.database, []
    if database.random and min(shares) < 1:
        cases = [exp.If(this=exp.convert(c), true=exp.convert(shares[n])) for c, n in selection.positions.items()]
        share = exp.Case(this=selection.cell.copy(), ifs=cases) if selection.scope.split else exp.convert(shares[0])
        chosen.append(database.sql(f"{database.random} < x", x=share))
    elif selection.scope.split:
        chosen.append(selection.cell.isin(*selection.positions))
    columns = [selection.columns[name] for name in names]
    values = [exp.alias_(database.sampled(c, selection.value(c.name)), f"v{n}") for n, c in enumerate(columns)]
    # The limit is for a table that grows meanwhile: chance alone stays well below it.
    query = exp.select(CELL, *values).from_(selection.values(names, *chosen)).limit(math.ceil(1.1 * expected) + 100)
    cells, *found = database.run_by_column(query)
    series = {column.name: _series(column, values) for column, values in zip(columns, found, strict=True)}
    if not selection.scope.split:
        return [series]
    positions = np.array([selection.positions.get(cell, NO_PART) for cell in np.asarray(cells).tolist()], int)
    return [{name: each[rows] for name, each in series.items()} for rows in rows_by_part(positions, len(shares))]


def _series(column: Column, values: Sequence[Any]) -> pl.Series:
    """Converts fetched values to a series. A driver may give a number as a Decimal, or a boolean as a number."""
    if not isinstance(values, list):
        series = pl.Series(values)
        return series.dt.convert_time_zone("UTC") if column.has_zone else series.cast(_DTYPES[column.type])
    if column.type == "number":
        return pl.Series(np.array(values, float), nan_to_null=True)
    if column.type == "struct":
        return pl.Series(values, dtype=pl.Object)
    if column.type in ("date", "timestamp"):
        if isinstance(next(filter(None, values), None), str):
            return pl.Series(values, dtype=pl.String, strict=False)
        values = [value if isinstance(value, date) else None for value in values]
        if column.type == "timestamp":  # Some drivers give each value its own zone, and a series has only one.
            values = [value.astimezone(UTC) if getattr(value, "tzinfo", None) else value for value in values]
    return pl.Series(values, dtype=pl.Datetime("us", "UTC") if column.has_zone else _DTYPES[column.type], strict=False)
