"""The contract between the engine and whatever holds a column."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from ....records.profile import LogicalType
from ...scope import LONGEST_SAMPLED_TEXT

Rows = slice | np.ndarray

SLICE_CELLS = 2_000_000
SLICE_BYTES = 8 << 20
"""Of the values that have no fixed width."""
# Polars' text is a view, which would keep its whole slice in memory unless it were copied.
_SAMPLED_TEXT = pl.first().str.head(LONGEST_SAMPLED_TEXT) + ""


class Column(ABC):
    """A view of the user's data. The methods that return a series convert it, so they are called on slices."""

    type: LogicalType

    @abstractmethod
    def take(self, rows: Rows) -> Self: ...

    @abstractmethod
    def missing(self) -> np.ndarray:
        """Which values are null or NaN."""

    @abstractmethod
    def values(self) -> pl.Series:
        """The values, with NaN as null. Python objects are spelt as text."""

    def comparable(self) -> pl.Series:
        """A series that is equal just where the column's values are."""
        return self.values()

    def typed(self) -> pl.Series:
        """The values as SQL takes them: Python's numbers, dates and lists keep their types."""
        return self.values()

    def sizes(self, rows: Rows) -> np.ndarray | int:
        """About how many bytes each of these rows takes once converted, told without converting them."""
        return 8

    def nulls(self) -> int:
        return int(np.count_nonzero(self.missing()))

    @abstractmethod
    def infinite(self) -> int:
        """Asked only of numbers."""

    def numbers(self) -> np.ndarray:
        """Asked only of numbers. Nulls are NaN, or left out."""
        return self.sample().to_numpy()

    def sample(self) -> pl.Series:
        """The values as a summary takes them."""
        values = self.values()
        if self.type == "number":
            return values.cast(pl.Float64)
        return values.to_frame().select(_SAMPLED_TEXT).to_series() if self.type == "text" else values

    @property
    def cheap(self) -> bool:
        """Whether its values have a fixed width, and convert at next to no cost."""
        return self.type in ("number", "boolean", "date", "timestamp", "time", "duration")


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
        """For each of these rows, about how many bytes its values of no fixed width take."""
        sizes = (column.sizes(rows) for column in self.columns.values() if not column.cheap)
        return np.zeros(count_of(rows, self.rows), int) + sum(sizes)

    def slices(self, rows: np.ndarray | None = None, overlap: int = 0, *, step: int = 0) -> Iterator["Frame"]:
        """All rows, or the given ones, in pieces that are bounded in bytes, and in cells or by `step`."""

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
