"""Splits pandas and Polars frames. Rules see converted copies of their columns, and the rows stay as they were."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from ....profiling.local.column import Column, Frame
from ....profiling.local.polars_column import PolarsColumn, frame_of_polars
from ....profiling.partitions import Split, factorise
from ..counts import RowCounts
from .predicates import columns_named, holds
from .rules import BROKEN_RULES, SEPARATOR, Rule, find_column, refuse_taken_name
from .split import MAX_SOURCES, CountsByGroup

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Breaches:
    """Which rows break which rules."""

    rejected: np.ndarray
    """A flag for each row."""
    rows: dict[str, np.ndarray]
    """For each rule, the positions of the rows that break it."""

    def names(self) -> pl.Series:
        """For each rejected row, its rules."""
        pairs = [pl.DataFrame({"row": rows}).with_columns(rule=pl.lit(name)) for name, rows in self.rows.items()]
        by_row = pl.concat(pairs).group_by("row").agg(pl.col("rule").str.join(SEPARATOR)).sort("row")
        return by_row["rule"].alias(BROKEN_RULES)


@dataclass(frozen=True)
class LocalResults:
    valid: Any
    rejected: Any
    frame: Frame
    breaches: Breaches
    by: pl.Series | None
    """Each row's source."""

    def groups(self, *, by_source: bool, partitions: Split | None = None) -> CountsByGroup | None:
        sources: Sequence[str | None] = [None]
        keys, group = np.arange(1), np.zeros(self.frame.rows, np.int64)
        if by_source and self.by is not None:
            if self.by.n_unique() > MAX_SOURCES:
                return None
            sources, group = factorise(self.by)
            keys = np.arange(len(sources))
        if partitions:
            positions = partitions.positions({name: self.frame.columns[name].values() for name in partitions.columns})
            keys, group = np.unique(positions * len(sources) + group, return_inverse=True)

        def count(rows: np.ndarray | slice) -> list[int]:
            return list(map(int, np.bincount(group[rows], minlength=len(keys))))

        rows, rejected = count(slice(None)), count(self.breaches.rejected)
        rules = {name: count(broken) for name, broken in self.breaches.rows.items() if len(broken)}
        return {
            (key // len(sources), sources[key % len(sources)]): RowCounts(
                rows=rows[n], rejected=rejected[n], rules={name: each[n] for name, each in rules.items() if each[n]}
            )
            for n, key in enumerate(keys.tolist())
            if key >= 0
        }


def apply_to_pandas(table: "pd.DataFrame", rules: Sequence[Rule], by: str | None) -> LocalResults:
    from ....profiling.local.pandas_column import frame_of_pandas

    frame = frame_of_pandas(table)
    breaches, sources = _evaluate(frame, rules, by)
    # `take` gives frames of their own, so changing one raises no SettingWithCopyWarning.
    valid, rejected = (table.take(np.flatnonzero(flags)) for flags in (~breaches.rejected, breaches.rejected))
    # Unlike object, the string type survives an empty table on its way to Parquet or Delta.
    rejected[BROKEN_RULES] = breaches.names().to_pandas().astype("string").array
    return LocalResults(valid, rejected, frame, breaches, sources)


def apply_to_polars(table: pl.DataFrame | pl.LazyFrame, rules: Sequence[Rule], by: str | None) -> LocalResults:
    # A lazy plan is run once: a second run could give other rows, and so lose or double some.
    eager = table.collect() if isinstance(table, pl.LazyFrame) else table
    frame = frame_of_polars(eager)
    breaches, sources = _evaluate(frame, rules, by)
    flags = pl.Series(breaches.rejected)
    valid, rejected = eager.filter(~flags), eager.filter(flags).hstack([breaches.names()])
    if isinstance(table, pl.LazyFrame):
        return LocalResults(valid.lazy(), rejected.lazy(), frame, breaches, sources)
    return LocalResults(valid, rejected, frame, breaches, sources)


def _evaluate(frame: Frame, rules: Sequence[Rule], by: str | None) -> tuple[Breaches, pl.Series | None]:
    refuse_taken_name(frame.columns)
    by = by and find_column(by, frame.columns, "by")
    named = {
        name: find_column(name, frame.columns, f"The quarantine rule {rule.name!r}")
        for rule in rules
        for name in columns_named(rule)
    }
    values = {column: _values(frame.columns[column]) for column in {*named.values(), *([by] if by else [])}}
    rejected, rows = np.zeros(frame.rows, bool), {}
    for rule in rules:
        broken = ~holds(rule, {name: values[named[name]] for name in columns_named(rule)}, frame.rows)
        rejected |= broken
        rows[rule.name] = np.flatnonzero(broken)
    return Breaches(rejected, rows), values[by] if by else None


def _values(column: Column) -> pl.Series:
    """With NaN as null. Python's decimals, dates and lists keep their types, and a mixture of types is text."""
    if isinstance(column, PolarsColumn):
        return column.values()
    import pyarrow as pa

    from ....profiling.local.arrow_column import column_of_arrow
    from ....profiling.local.object_column import ObjectColumn

    if not isinstance(column, ObjectColumn) or column.type == "text":
        return column.values()
    try:
        return column_of_arrow(pa.array(column.objects, mask=column.absent)).values()
    except (pa.ArrowException, OverflowError):
        cells = zip(column.objects, column.missing(), strict=True)
        return pl.Series([None if missing else str(value) for value, missing in cells], dtype=pl.String)
