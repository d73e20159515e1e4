"""A sample of a table's rows, and the slices of it that may be named."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlglot import exp

from ..profiling.sql.syntax import Sql
from ..profiling.summaries import FEW_VALUES, LONGEST_CATEGORY
from ..records.finding import SliceValue

MIN_ROWS = 10
"""A value that fewer rows have is rare, and never named."""
MAX_NUMBER = 99_999
"""Five digits, as in a summary: too few for an account or telephone number."""
CHANCE = 0.001
"""A bound on how often scattered rows look concentrated in any of a table's slices."""


class Categories(NamedTuple):
    values: list[SliceValue]
    codes: np.ndarray
    """For each row the position of its value. Null and what may not be named come after the last."""


@dataclass(frozen=True)
class Sample:
    columns: Mapping[str, pl.Series]
    table_rows: int
    private: Collection[str]

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @cached_property
    def categories(self) -> dict[str, Categories]:
        """The columns that can name a slice: by the rule for stored values, public ones with few values."""
        found = {name: _categories(values) for name, values in self.columns.items() if name not in self.private}
        return {name: categories for name, categories in found.items() if categories}

    @cached_property
    def min_evidence(self) -> float:
        """The G statistic that a slice must reach, given how many there are to choose from."""
        return 2 * math.log((1 + sum(len(each.values) for each in self.categories.values())) / CHANCE)

    def condition(self, name: str, value: SliceValue) -> Sql:
        is_date = self.columns[name].dtype == pl.Date
        return exp.column(name, quoted=True).eq(exp.cast(exp.convert(value), "DATE") if is_date else exp.convert(value))

    def nameable(self, name: str) -> list[SliceValue]:
        return self.categories[name].values if name in self.categories else []

    def in_table(self, rows: float) -> str:
        """So many rows of the sample, as rows of the table."""
        if self.rows == self.table_rows:
            return f"{round(rows):,} rows"
        return f"about {float(f'{rows * self.table_rows / self.rows:.2g}'):,.0f} rows"


def _categories(column: pl.Series) -> Categories | None:
    if column.dtype.is_numeric():
        if not ((column % 1 == 0) & (column.abs() <= MAX_NUMBER)).all():
            return None
        column = column.cast(pl.Int64)
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Date):
        column = column.cast(pl.String)
    elif column.dtype != pl.Boolean:
        return None
    counts = column.drop_nulls().rename("value").value_counts().sort("value")
    if len(counts) > FEW_VALUES:
        return None
    values = [value for value, rows in counts.iter_rows() if rows >= MIN_ROWS and len(str(value)) <= LONGEST_CATEGORY]
    if not values:
        return None
    codes = column.replace_strict(values, range(len(values)), default=len(values), return_dtype=pl.Int64)
    return Categories(values, codes.to_numpy())
