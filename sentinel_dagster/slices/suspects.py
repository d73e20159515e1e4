"""Marks the sampled rows that may make up an anomaly, and says how common such rows were before."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from sqlglot import exp

from ..profiling.sql.syntax import Sql
from ..records.profile import Profile
from ..records.summary import FEW_VALUES, QUANTILES, Summary
from .sample import Sample

RECENT = 7
"""How many of the latest batches define a column's usual values. More would lag behind a trend."""
TAIL = 0.5 / QUANTILES
"""The share of values beyond a summary's last quantile."""


@dataclass(frozen=True)
class Suspects:
    """The rows of the sample that show an anomaly's symptom, such as a null."""

    rows: np.ndarray
    """Whether each row of the sample is suspect."""
    eligible: np.ndarray
    """Whether each row could be suspect. A null can't be a changed value."""
    usual: float
    high: float
    """The share of eligible rows that had the symptom in a typical earlier batch, and in a bad one."""
    condition: Sql | None = None

    @property
    def excess(self) -> float:
        """The number of suspect rows beyond what an ordinary batch could have."""
        most = self.high * self.eligible.sum()
        return float(self.rows.sum() - most - 3 * math.sqrt(most))


def nulls(sample: Sample, name: str, usual: Sequence[Profile]) -> Suspects:
    counts = ((each.columns[name].nulls, each.rows) for each in usual if name in each.columns)
    shares = (count / rows for count, rows in counts if count is not None and rows)
    return _suspects(sample.columns[name].is_null(), shares)


def duplicates(sample: Sample, names: Sequence[str], now: Profile, usual: Sequence[Profile]) -> Suspects | None:
    """Marks every row that is repeated. Gives None if the sample lacks a column that tells rows apart."""
    columns = (sample.columns[name] for name in names if name in sample.columns)
    frame = pl.DataFrame({str(n): column for n, column in enumerate(columns) if column.dtype != pl.Object})
    drawn = sample.rows / sample.table_rows
    if frame.is_empty() or len(frame) - frame.n_unique() > 1.2 * (now.duplicates or 0) * drawn:
        return None
    shares = (2 * drawn * each.duplicates / each.rows for each in usual if each.duplicates is not None and each.rows)
    return _suspects(frame.is_duplicated(), () if now.key else shares)


def changed_values(sample: Sample, name: str, usual: Sequence[Profile]) -> Iterator[Suspects]:
    """Yields the suspect rows for each way in which a column's values can have changed."""
    values, column = sample.columns[name], exp.column(name, quoted=True)
    summaries = [summary for each in usual if (found := each.columns.get(name)) and (summary := found.summary)]
    blanks = [each.blanks / each.sampled for each in summaries]
    if values.dtype.is_numeric():
        yield _suspects(values.is_infinite(), ())
        # Batches from before a column was private hold its quantiles, which a predicate would repeat.
        if name not in sample.private and (summaries := [each for each in summaries if each.quantiles][-RECENT:]):
            yield _suspects(values == 0, blanks, column.eq(0))
            yield from _unusual_numbers(values, column, summaries)
    elif values.dtype in (pl.String, pl.Categorical, pl.Enum) and summaries:
        text = values.cast(pl.String)
        yield _suspects(text.str.strip_chars() == "", blanks, exp.func("TRIM", exp.cast(column, "TEXT")).eq(""))
        known = sorted({value for each in summaries for value in each.categories})
        if known and name not in sample.private:
            unlisted = (1 - sum(each.categories.values()) / each.sampled for each in summaries)
            yield _suspects(~text.is_in(known), unlisted, ~column.isin(*known) if len(known) <= FEW_VALUES else None)


def _unusual_numbers(values: pl.Series, column: Sql, summaries: Sequence[Summary]) -> Iterator[Suspects]:
    quantiles = np.array([each.quantiles for each in summaries])
    low, high = np.median(quantiles[:, [0, -1]], axis=0).tolist()
    size = max(abs(low), abs(high))
    margin = max(1e-4 * size, min(5e-3 * size, (high - low) / 40))  # Quantiles are stored rounded.
    for reach, shares in ((margin, [TAIL, 2 * TAIL]), (margin + high - low, [0, TAIL])):
        least, most = (float(f"{bound:.5g}") for bound in (low - reach, high + reach))
        if math.isfinite(most - least):
            yield _suspects(values > most, shares, column > most)
            yield _suspects(values < least, shares, column < least)
            yield _suspects(~values.is_between(least, most), np.multiply(shares, 2), ~column.between(least, most))
    if quantiles.any():  # A smaller unit puts numbers of either sign near zero.
        small = float(f"{np.abs(quantiles[quantiles != 0]).min() / 2:.5g}")
        condition = exp.and_(column.neq(0), column.between(-small, small))
        yield _suspects((values != 0) & (values.abs() <= small), [TAIL, 2 * TAIL], condition)


def _suspects(rows: pl.Series, shares: Iterable[float], condition: Sql | None = None) -> Suspects:
    usual, high = np.quantile(list(shares) or [0], [0.5, 0.9], method="nearest").tolist()
    return Suspects(rows.fill_null(False).to_numpy(), rows.is_not_null().to_numpy(), usual, high, condition)
