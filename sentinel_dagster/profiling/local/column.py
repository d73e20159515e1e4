"""The columns and frames that the local engine measures. Every table is converted to these."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from ...records.profile import LogicalType
from ..scope import LONGEST_SAMPLED_TEXT

Rows = slice | np.ndarray

SLICE_CELLS = 2_000_000
SLICE_BYTES = 8 << 20
"""The most bytes that the values of no fixed width take in one slice."""
_FIXED_WIDTH = ("number", "boolean", "date", "timestamp", "time", "duration")
# Polars' text is a view, which would keep its whole slice in memory unless it were copied.
_SAMPLED_TEXT = pl.first().str.head(LONGEST_SAMPLED_TEXT) + ""


@dataclass
class Column:
    """A column of the user's table, held as a Polars series. It shares the table's memory where it can.

    A subclass holds data that would be costly to convert whole, so ask for a series only of a slice.
    """

    data: Any
    type: LogicalType
    finite: bool = True
    """Whether the column is known to hold no NaN and no infinity."""

    @classmethod
    def of(cls, series: pl.Series, type: LogicalType) -> Self:
        # A sum is finite only if all its terms are, and it is the quickest pass there is.
        return cls(series, type, finite=not series.dtype.is_float() or math.isfinite(series.sum()))

    @property
    def has_fixed_width(self) -> bool:
        return self.type in _FIXED_WIDTH

    def take(self, rows: Rows) -> Self:
        return replace(self, data=self.data[rows])

    def missing(self) -> np.ndarray:
        """Says of each value whether it is null or NaN."""
        return np.asarray(self.data.is_null() if self.finite else self.data.is_nan().fill_null(True))

    def nulls(self) -> int:
        counted = self.finite and isinstance(self.data, pl.Series)
        return int(self.data.null_count() if counted else np.count_nonzero(self.missing()))

    def infinite(self) -> int:
        return 0 if self.finite else int(self.data.is_infinite().sum())

    def numbers(self) -> np.ndarray:
        """Gives a number column's values for adding up. Nulls are NaN, or are left out."""
        if self.data.dtype not in (pl.Int64, pl.Float64, pl.Int32):
            return self.sample().to_numpy()
        return np.asarray(self.data.drop_nulls() if self.data.null_count() else self.data)

    def values(self) -> pl.Series:
        """Gives the values, with NaN as null."""
        series: pl.Series = self.data
        return series.cast(pl.String) if self.type == "text" else series if self.finite else series.fill_nan(None)

    def comparable(self) -> pl.Series:
        """Gives a series whose entries are equal exactly where the column's values are."""
        return self.values()

    def typed(self) -> pl.Series:
        """Gives the values in the types that SQL should see."""
        return self.values()

    def sample(self) -> pl.Series:
        """Gives the values as a summary needs them: numbers as floats, and long text cut short."""
        return self.values().cast(pl.Float64) if self.type == "number" else _trimmed(self.values())

    def sizes(self, rows: Rows) -> np.ndarray | int:
        """Estimates the bytes that each of these rows takes once converted, without converting it."""
        size = int(self.data.estimated_size())
        if self.type != "text" or (self.data.dtype == pl.String and size <= SLICE_BYTES):
            return size // max(1, len(self.data))
        text = self.data[rows]  # Views or codes, so no text is copied.
        return np.asarray((text.str if text.dtype == pl.String else text.cat).len_bytes().fill_null(0))


def _trimmed(values: pl.Series, *, is_field: bool = False) -> pl.Series:
    """Copies the start of each text, also inside structs, and empties the lists and bytes in structs."""
    if values.dtype == pl.String:
        return values.to_frame().select(_SAMPLED_TEXT).to_series()
    if values.dtype == pl.Struct and values.struct.fields:
        numbered = {str(n): _trimmed(field, is_field=True) for n, field in enumerate(values.struct.unnest())}
        kept = pl.DataFrame(numbered).to_struct().struct.rename_fields(values.struct.fields)
    elif is_field and values.dtype in (pl.List, pl.Binary):
        kept = pl.Series([b"" if values.dtype == pl.Binary else []], dtype=values.dtype).new_from_index(0, len(values))
    else:
        return values
    return kept.zip_with(values.is_not_null(), kept.clear(len(kept)))


@dataclass(frozen=True)
class Frame:
    """Columns of one length, by name."""

    rows: int
    columns: dict[str, Column]

    def select(self, names: Iterable[str]) -> "Frame":
        return Frame(self.rows, {name: self.columns[name] for name in names})

    def take(self, rows: Rows) -> "Frame":
        return Frame(count_of(rows, self.rows), {name: column.take(rows) for name, column in self.columns.items()})

    def comparable(self) -> pl.DataFrame:
        # Numbered, because Polars reads the names "*" and "^a$" as selectors.
        return pl.DataFrame({str(n): column.comparable() for n, column in enumerate(self.columns.values())})

    def sizes(self, rows: Rows) -> np.ndarray:
        """Estimates, for each of these rows, the bytes of its values that have no fixed width."""
        sizes = (column.sizes(rows) for column in self.columns.values() if not column.has_fixed_width)
        return np.zeros(count_of(rows, self.rows), int) + sum(sizes)

    def slices(self, rows: np.ndarray | None = None, overlap: int = 0, *, step: int = 0) -> Iterator["Frame"]:
        """Yields all rows, or the given ones, in slices that are bounded in bytes, and in cells or by `step`."""

        def span(start: int, stop: int) -> Rows:
            return slice(start, stop) if rows is None else rows[start:stop]

        step = step or slice_rows(len(self.columns))
        for start in range(0, self.rows if rows is None else len(rows), step):
            sizes = self.sizes(span(start, start + step))
            cuts = np.flatnonzero(np.diff(sizes.cumsum() // SLICE_BYTES)) + 1 if sizes.sum() > SLICE_BYTES else ()
            for first, last in pairwise([0, *map(int, cuts), len(sizes)]):
                whole = rows is None and last - first == self.rows
                yield self if whole else self.take(span(start + first, start + last + overlap))


def count_of(rows: Rows, among: int) -> int:
    return len(range(among)[rows]) if isinstance(rows, slice) else len(rows)


def slice_rows(columns: int) -> int:
    return min(250_000, max(2_000, SLICE_CELLS // max(1, columns)))
