"""The contract between the engine and whatever holds a column."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from ...records.profile import LogicalType
from ..scope import LONGEST_SAMPLED_TEXT

Rows = slice | np.ndarray

SLICE_CELLS = 2_000_000


class Column(ABC):
    """A view of the user's data. Only `values` and `sample` convert it, so they are called on slices."""

    type: LogicalType

    @abstractmethod
    def take(self, rows: Rows) -> Self: ...

    @abstractmethod
    def missing(self) -> np.ndarray:
        """Which values are null or NaN."""

    @abstractmethod
    def values(self) -> pl.Series:
        """Equal just where the column's values are, with NaN as null."""

    def nulls(self) -> int:
        return int(np.count_nonzero(self.missing()))

    @abstractmethod
    def infinite(self) -> int:
        """Asked only of numbers."""

    def sample(self) -> pl.Series:
        """The values as a summary takes them."""
        values = self.values()
        if self.type == "number":
            return values.cast(pl.Float64)
        return values.str.head(LONGEST_SAMPLED_TEXT) if self.type == "text" else values

    @property
    def cheap(self) -> bool:
        """Whether its values have a fixed width, and convert at next to no cost."""
        return self.type in ("number", "boolean", "date", "timestamp", "time", "duration")


@dataclass(frozen=True)
class Frame:
    rows: int
    columns: dict[str, Column]

    def select(self, names: Iterable[str]) -> "Frame":
        return Frame(self.rows, {name: self.columns[name] for name in names})

    def take(self, rows: Rows) -> "Frame":
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Frame(count, {name: column.take(rows) for name, column in self.columns.items()})

    def values(self) -> pl.DataFrame:
        # Numbered, because Polars reads the names "*" and "^a$" as selectors.
        return pl.DataFrame({str(n): column.values() for n, column in enumerate(self.columns.values())})

    def slices(self, rows: np.ndarray | None = None, overlap: int = 0) -> Iterator["Frame"]:
        """All rows, or the given ones, a bounded number at a time."""
        step = slice_rows(len(self.columns))
        for start in range(0, self.rows if rows is None else len(rows), step):
            span = slice(start, start + step + overlap)
            yield self.take(span if rows is None else rows[span])


def slice_rows(columns: int) -> int:
    return min(250_000, max(2_000, SLICE_CELLS // max(1, columns)))
