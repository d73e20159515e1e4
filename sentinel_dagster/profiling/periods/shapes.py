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

_PRIVATE_ID = re.compile(r"(?i:(.*[_ ])?(id|key|sk|pk|fk|no|nr|code|zip))|.*[a-z](Id|ID|Key|No)")
"""Names that declare each row to be about one person or thing, whose numbers are private. No values can show that."""
_MIN_ROWS_FOR_IDS = 200
_DAYS_IN = {"day": 1, "week": 7, "month": 31}
_MIN_PERIODS = {"day": 14, "week": 4, "month": 3}


def measures_among(numbers: Mapping[str, pl.Series], *, is_summary: bool) -> list[str]:
    """Picks the number columns whose sums mean something.

    Those with fractions, such as money, come first. Then the fullest and most lopsided do, since amounts have a
    long tail, and the keys of other tables have none. A table's own ids are left out.
    """
    ranks = {}
    for name, values in numbers.items():
        ordered = np.sort(values.to_numpy())
        if not len(ordered := ordered[np.isfinite(ordered)]):
            continue
        distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
        is_whole, width = not (distinct % 1).any(), float(distinct[-1]) - float(distinct[0])
        is_id = len(distinct) >= 0.99 * len(values) and (len(values) >= _MIN_ROWS_FOR_IDS or width < 2 * len(values))
        if is_summary or not (is_whole and is_id):
            lopsided = abs((float(distinct[len(distinct) // 2]) - float(distinct[0])) / (width or 1) - 0.5)
            # The last two only make the order the same however the columns are arranged.
            ranks[name] = (is_whole, -len(ordered), -lopsided * (len(distinct) > 2), -width, ordered[len(ordered) // 2])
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
    members: dict[str, int] = {}
    for name, values in others.items():
        if _is_label(values) or (values.dtype.is_numeric() and _PRIVATE_ID.fullmatch(name)):
            if name in private or values.n_unique() > min(MAX_MEMBERS, len(days) / 2):
                return None  # Its rows are about single people or things.
            members |= {name: values.n_unique()} if _is_label(values) else {}
    codes = {
        name: values.n_unique()
        for name, values in others.items()
        if name not in members and name not in private and may_be_dimension(values)
    }
    members |= codes
    tried = list(members)[:MAX_DIMENSIONS]
    for names in (each for count in range(3) for each in combinations(tried, count)):
        cells = len(filled) * prod(members[name] for name in names)
        # A small count may tell a day's rows apart by chance, but only a code fills nearly every day with each value.
        if (0.8 * cells if codes.keys() & set(names) else 0) <= rows <= cells and distinct(names) == len(days):
            return names
    return None


def may_be_dimension(values: pl.Series) -> bool:
    may_be_code = (
        values.dtype.is_numeric()
        and values.head(2 * _MIN_ROWS_FOR_IDS).n_unique() <= MAX_MEMBERS
        and values.count() > 0
        and _is_whole(values)
    )
    return (_is_label(values) or may_be_code) and values.n_unique() <= MAX_MEMBERS


def _is_label(values: pl.Series) -> bool:
    return values.dtype in (pl.String, pl.Boolean)


def _is_whole(values: pl.Series) -> bool:
    numbers = values.to_numpy()
    return not (np.floor(numbers) < numbers).any()
