"""A sample of a table's rows, and the slices of it that may be named."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlglot import exp

from ..detection.clusters import INDEPENDENT, Clusters
from ..profiling.sql.syntax import Sql
from ..profiling.summaries import LONGEST_CATEGORY
from ..records.finding import SliceValue
from ..records.personal import may_identify
from ..records.summary import FEW_VALUES

MIN_ROWS = 10
"""The fewest rows that a value must fill to make a slice."""
CHANCE = 0.001
"""The highest accepted chance that scattered rows look concentrated in some slice."""


class Categories(NamedTuple):
    """A column that has few values, which divide the sample into slices."""

    values: Sequence[SliceValue | None]
    """The values that fill enough rows. None stands for one that may not be named."""
    codes: np.ndarray
    """The position of each row's value. Null and rare values come after the last."""


@dataclass(frozen=True)
class Sample:
    """The same sampled rows of each column, with the size of the table that they came from."""

    columns: Mapping[str, pl.Series]
    table_rows: int
    private: Collection[str]
    public: Collection[str] = ()
    """The columns whose values the user has asked for, however they look."""
    clusters: Clusters = INDEPENDENT

    @property
    def rows(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @cached_property
    def categories(self) -> dict[str, Categories]:
        """The columns that have few enough values to divide the sample into slices."""
        found = {name: self._categories(name) for name in self.columns}
        return {name: categories for name, categories in found.items() if categories}

    def min_evidence(self, searches: int = 1) -> float:
        """Gives the G statistic that a slice must reach to beat chance, among all the slices of so many searches."""
        tried = searches * (1 + sum(len(each.values) for each in self.categories.values()))
        return 2 * math.log(tried / CHANCE)

    def cluster_size(self, name: str) -> float:
        """Gives the rows that count as one in a column's slices. One order from Spain is that order, and not Spain."""
        return 1 if name == self.clusters.column else self.clusters.size

    def condition(self, name: str, value: SliceValue) -> Sql:
        is_date = self.columns[name].dtype == pl.Date
        return exp.column(name, quoted=True).eq(exp.cast(exp.convert(value), "DATE") if is_date else exp.convert(value))

    def nameable(self, name: str) -> list[SliceValue]:
        values = self.categories[name].values if name in self.categories else []
        return [value for value in values if value is not None]

    def in_table(self, rows: float) -> str:
        """Scales a count of sampled rows up to the table, and puts it in words."""
        if self.rows == self.table_rows:
            return f"{round(rows):,} rows"
        return f"about {float(f'{rows * self.table_rows / self.rows:.2g}'):,.0f} rows"

    def _categories(self, name: str) -> Categories | None:
        column = self.columns[name]
        if column.dtype.is_numeric():
            if not ((column % 1 == 0) & (column.abs() < 2**53)).all():
                return None
            column = column.cast(pl.Int64)
        elif column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Date):
            column = column.cast(pl.String)
        elif column.dtype != pl.Boolean:
            return None
        counts = column.drop_nulls().rename("value").value_counts().sort("value")
        if len(counts) > FEW_VALUES:
            return None
        values = [each for each, rows in counts.iter_rows() if rows >= MIN_ROWS and len(str(each)) <= LONGEST_CATEGORY]
        if not values:
            return None
        codes = column.replace_strict(values, range(len(values)), default=len(values), return_dtype=pl.Int64)
        hidden = name in self.private or (name not in self.public and any(map(may_identify, values)))
        return Categories([None] * len(values) if hidden else values, codes.to_numpy())
