"""Limits what a stored number says about any one row: it covers several rows, and has few digits."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from .personal import words_of
from .summary import QUANTILES, SEVERAL, TIME_QUANTILES

MIN_DIGITS = 3
MAX_DIGITS = 5
"""Too few for an account or telephone number, however close together a column's values are."""
MIN_QUANTILE_ROWS = 3 * SEVERAL
"""Fewer rows than this have no quantiles, unless each of their values fills several rows."""

_DAY = 86_400
_TIME_UNITS = (1, 60, 600, 3600, _DAY)
_CALENDAR_NAME = re.compile(r"(?<!per)(^|_)(hour|(week)?day|dow|doy|week|month|quarter|year)(_?(no$|num|of)\w*)?$")


def safe_number(value: float, rows: int, *, spread: float = 0, private: bool = False) -> float:
    """Rounds a sum, a mean or another number that comes from a column's values, so that it may be stored or sent.

    It keeps three significant digits, or up to five where a tenth of the column's spread is finer. A number of fewer
    than five rows, or of a private column, keeps only its order of magnitude, to a tenth of a power of ten.

    Args:
        value: The exact number.
        rows: How many values it covers, not counting nulls and zeros.
        spread: The standard deviation of the column's values, if it is known.
        private: Whether the column is private.
    """
    if not value or not math.isfinite(value):
        return value + 0.0
    size, digits = math.log10(abs(value)), MIN_DIGITS
    if private or rows < SEVERAL:
        value = math.copysign(10 ** min(round(size, 1), 308), value)
    elif 0 < spread < math.inf:
        digits = min(max(math.floor(size) - math.floor(math.log10(spread)) + 2, MIN_DIGITS), MAX_DIGITS)
    rounded = float(f"{value:.{digits}g}")
    return rounded if math.isfinite(rounded) else math.copysign(1.79e308, value)


def safe_mode(value: float, rows: int, spread: float) -> float | None:
    """Rounds a column's commonest value. A placeholder such as -9999 describes nobody, and stays as it is."""
    if rows < SEVERAL:
        return None
    return value if re.fullmatch(r"-?9+\.0", str(value)) else safe_number(value, rows, spread=spread)


def spread_of(quantiles: Sequence[float]) -> float:
    """Estimates a column's standard deviation from its quantiles, so that outliers don't count."""
    return ((quantiles[-4] - quantiles[3]) / 2 or (quantiles[-1] - quantiles[0]) / 4) if quantiles else 0


def safe_quantiles(ordered: Sequence[float], name: str) -> tuple[float, ...]:
    """Gives the rounded quantiles of a column's sorted numbers. None is the value of fewer than five rows."""
    rows = len(ordered)
    ranks = [(2 * n + 1) * rows // (2 * QUANTILES) for n in range(QUANTILES)]
    exact = [ordered[rank] for rank in ranks]
    if _CALENDAR_NAME.search(words_of(name)) and all(0 <= value <= 2100 and value % 1 == 0 for value in exact):
        return tuple(exact)  # Parts of dates, by which the checks know a column that only labels its batch.
    if rare := {value for value in exact if _count(ordered, value) < SEVERAL}:
        if rows < MIN_QUANTILE_ROWS or rows - _count(ordered, 0) < SEVERAL:
            return ()
        whole = 2 * sum(value % 1 == 0 for value in rare) > len(rare)
        pooled = (round(value, 0) if whole else value for value in _pooled(ordered))
        exact = sorted(mean if value in rare else value for value, mean in zip(exact, pooled, strict=True))
    spread = spread_of(exact)
    return tuple(safe_number(value, rows, spread=spread) for value in exact)


def _count(ordered: Sequence[float], value: float) -> int:
    return bisect_right(ordered, value) - bisect_left(ordered, value)


def _pooled(ordered: Sequence[float]) -> list[float]:
    """Estimates the quantiles from the means of groups of five neighbours that share no row."""
    import numpy as np

    rows, groups = len(ordered), min(QUANTILES, len(ordered) // SEVERAL)
    middles = (2 * np.arange(groups) + 1) * rows // (2 * groups)
    # The two most extreme rows at each end count as the third, so that no outlier shows in a mean.
    members = np.clip(middles[:, None] + np.arange(SEVERAL) - SEVERAL // 2, 2, rows - 3)
    means = (np.asarray(ordered)[members] / SEVERAL).sum(1)
    if groups < QUANTILES:
        means = np.interp((np.arange(QUANTILES) + 0.5) * rows / QUANTILES - 0.5, middles, means)
    return list(means.tolist())


def safe_times(seconds: Sequence[int], rows: int) -> tuple[int, ...]:
    """Keeps the earliest and latest of a column's `TIME_QUANTILES`, and blurs those in between."""
    first, *inner, last = seconds
    are_dates = all(each % _DAY == 0 for each in seconds)
    if rows < MIN_QUANTILE_ROWS:
        inner = [first + round(share * (last - first)) for share in TIME_QUANTILES[1:-1]]
    unit = _DAY if are_dates else max(each for each in _TIME_UNITS if each <= max(1, (inner[-1] - inner[0]) / 25))
    return (first, *(min(max(round(each / unit) * unit, first), last) for each in inner), last)
