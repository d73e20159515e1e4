"""Tells from a sample which numbers are measures, and whether a table is a summary by period."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from math import prod

import numpy as np
import polars as pl

from ...records.periods import Periods
from .calendar import grain_of

MAX_MEMBERS = 60
"""A dimension with more is not small."""
MAX_DIMENSIONS = 6
"""A summary's dimensions are looked for among so many columns."""

_ID_NAME = re.compile(r"(?i:(.*[_ ])?(id|key|sk|pk|fk|no|nr|code|zip))|.*[a-z](Id|ID|Key|No)")
_MIN_ROWS_FOR_IDS = 200
_DAYS_IN = {"day": 1, "week": 7, "month": 31}
_MIN_PERIODS = {"day": 14, "week": 4, "month": 3}


def measures_among(numbers: Mapping[str, pl.Series], *, is_summary: bool) -> list[str]:
    """Picks the number columns whose sums mean something.

    Those with fractions, such as money, come first. Those with few values, which are often codes, come last.
    """
    ranks = {}
    for name, values in numbers.items():
        if not _is_whole(values):
            ranks[name] = 0
        elif values.count() and not _ID_NAME.fullmatch(name):
            distinct = values.n_unique()
            if is_summary or len(values) < _MIN_ROWS_FOR_IDS or distinct < 0.99 * len(values):
                ranks[name] = 1 if distinct > MAX_MEMBERS else 2
    return sorted(ranks, key=ranks.__getitem__)


def summary_dimensions(
    days: np.ndarray, others: Mapping[str, pl.Series], rows: int, private: Collection[str], previous: Periods | None
) -> tuple[str, ...] | None:
    """Gives the small public columns that identify a row together with its day, or None if the table is no summary.

    Args:
        days: Each sampled row's date, in days since 1970.
        others: The sample of the columns that hold no times.
        rows: How many rows the table has.
        private: The columns whose values may not be stored.
        previous: The last batch's periods. A summary stays one when a few of its rows repeat.
    """

    def distinct(names: Sequence[str]) -> int:
        columns = [pl.Series("day", days), *(others[name].alias(str(n)) for n, name in enumerate(names))]
        return pl.DataFrame(columns).n_unique()

    if previous and previous.is_summary and set(previous.dimensions) <= others.keys() - set(private):
        small = all(others[name].n_unique() <= 2 * MAX_MEMBERS for name in previous.dimensions)
        return previous.dimensions if small and distinct(previous.dimensions) >= len(days) / 2 else None
    filled = np.unique(days[np.isfinite(days)]).astype(int).astype("datetime64[D]")
    grain = grain_of(filled)
    if len(filled) < _MIN_PERIODS[grain] or len(filled) * _DAYS_IN[grain] < 0.6 * np.ptp(filled).astype(int):
        return None
    members = {}
    for name, values in others.items():
        if _is_label(name, values):
            members[name] = values.n_unique()
            if name in private or members[name] > min(MAX_MEMBERS, len(days) / 2):
                return None  # Its rows are about single people or things.
    codes = {
        name: values.n_unique()
        for name, values in others.items()
        if name not in members and name not in private and may_be_dimension(name, values)
    }
    members |= codes
    tried = list(members)[:MAX_DIMENSIONS]
    for names in (each for count in range(3) for each in combinations(tried, count)):
        cells = len(filled) * prod(members[name] for name in names)
        # A small count may tell a day's rows apart by chance, but only a code fills nearly every day with each value.
        if (0.8 * cells if codes.keys() & set(names) else 0) <= rows <= cells and distinct(names) == len(days):
            return names
    return None


def may_be_dimension(name: str, values: pl.Series) -> bool:
    may_be_code = (
        values.dtype.is_numeric()
        and values.head(2 * _MIN_ROWS_FOR_IDS).n_unique() <= MAX_MEMBERS
        and values.count() > 0
        and _is_whole(values)
    )
    return (_is_label(name, values) or may_be_code) and values.n_unique() <= MAX_MEMBERS


def _is_label(name: str, values: pl.Series) -> bool:
    return values.dtype in (pl.String, pl.Boolean) or (values.dtype.is_numeric() and bool(_ID_NAME.fullmatch(name)))


def _is_whole(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    return not (np.floor(numbers) < numbers).any()
