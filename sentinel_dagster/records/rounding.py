"""Limits what a stored number says about any one row: it covers several rows, and has few digits."""

import math
import re
from bisect import bisect
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from .summary import QUANTILES, SEVERAL, TIME_QUANTILES

if TYPE_CHECKING:
    import numpy as np

MIN_QUANTILE_ROWS = 3 * SEVERAL
"""Fewer rows than this have no quantiles, unless each of their values fills several rows."""

_LARGEST = 1.79e308
_FORMS = [f"%.{digits}g" for digits in range(3, 11)]
_DAY = 86_400
_TIME_UNITS = (1, 60, 600, 3600, _DAY)
_LONG = 10**7
"""Numbers from this size on may be account or telephone numbers."""


def safe_number(value: float, rows: int, *, spread: float = 0, private: bool = False) -> float:
    """Rounds a sum, a mean or another number that comes from a column's values, so that it may be stored or sent.

    It keeps three significant digits, or more where a tenth of the column's spread is finer, but never more than five
    of a number as long as an account or telephone number. A number of fewer than five rows, or of a private column,
    keeps only its order of magnitude, to a tenth of a power of ten.

    Args:
        value: The exact number.
        rows: How many values it covers, not counting nulls and zeros.
        spread: The standard deviation of the column's values, if it is known.
        private: Whether the column is private.
    """
    if not value or not math.isfinite(value):
        return value + 0.0
    if private or rows < SEVERAL:
        value, spread = math.copysign(10 ** min(round(math.log10(abs(value)), 1), 308), value), 0
    return _rounded([value], spread)[0]


def _rounded(values: Sequence[float], spread: float) -> tuple[float, ...]:
    # From each of these sizes on, a tenth of the spread takes one more digit.
    fourth = 100 * 10.0 ** min(math.floor(math.log10(spread)), 290) if 0 < spread < math.inf else math.inf
    steps = [fourth * 10**n for n in range(2 if max(map(abs, values)) >= _LONG else len(_FORMS) - 1)]
    forms = [_FORMS[bisect(steps, abs(v))] for v in values]
    rounded = map(float, (" ".join(forms) % tuple(values)).split())  # One call for all is much faster.
    return tuple([v + 0.0 if -math.inf < v < math.inf else math.copysign(_LARGEST, v) for v in rounded])


def safe_mode(value: float, rows: int, spread: float) -> float | None:
    """Rounds a column's commonest value. A placeholder such as -9999 describes nobody, and stays as it is."""
    if rows < SEVERAL:
        return None
    return value if re.fullmatch(r"-?9+\.0", str(value)) else safe_number(value, rows, spread=spread)


def spread_of(quantiles: Sequence[float]) -> float:
    """Estimates a column's standard deviation from its quantiles, so that outliers don't count."""
    return ((quantiles[-4] - quantiles[3]) / 2 or (quantiles[-1] - quantiles[0]) / 4) if quantiles else 0


def safe_quantiles(ordered: "np.ndarray") -> tuple[float, ...]:
    """Gives the rounded quantiles of a column's sorted numbers. None of them is the value of fewer than five rows."""
    import numpy as np

    rows = len(ordered)
    found = ordered[np.arange(1, 2 * QUANTILES, 2) * rows // (2 * QUANTILES)]
    rare = ordered.searchsorted(found, "right") - ordered.searchsorted(found) < SEVERAL
    if rare_count := np.count_nonzero(rare):
        if rows < MIN_QUANTILE_ROWS or np.count_nonzero(ordered) < SEVERAL:
            return ()
        are_whole = 2 * np.count_nonzero(found[rare] % 1) < rare_count
        pooled = _pooled(ordered)
        np.copyto(found, pooled.round() if are_whole else pooled, where=rare)
        found.sort()
    return _rounded(quantiles := found.tolist(), spread_of(quantiles))


def _pooled(ordered: "np.ndarray") -> "np.ndarray":
    """Estimates the quantiles from the means of groups of five neighbours, where no row is in two groups."""
    import numpy as np

    members, middles, wanted = _groups(len(ordered))
    means: np.ndarray = (ordered[members] / SEVERAL).sum(1)
    return means if len(means) == QUANTILES else np.asarray(np.interp(wanted, middles, means))


@lru_cache(maxsize=64)
def _groups(rows: int) -> tuple["np.ndarray", "np.ndarray", "np.ndarray"]:
    """Gives the ranks of each group's members, of the groups' middles, and of the quantiles."""
    import numpy as np

    groups = min(QUANTILES, rows // SEVERAL)
    middles = np.arange(1, 2 * groups, 2) * rows // (2 * groups)
    # The two most extreme rows at each end count as the third, so that no outlier shows in a mean.
    members = np.minimum(np.maximum(middles[:, None] + np.arange(-2, 3), 2), rows - 3)
    return members, middles, (np.arange(QUANTILES) + 0.5) * rows / QUANTILES - 0.5


def safe_times(seconds: Sequence[int], rows: int) -> tuple[int, ...]:
    """Keeps the earliest and latest of a column's `TIME_QUANTILES`, and blurs those in between."""
    first, *inner, last = seconds
    are_dates = all(each % _DAY == 0 for each in seconds)
    if rows < MIN_QUANTILE_ROWS:
        inner = [first + round(share * (last - first)) for share in TIME_QUANTILES[1:-1]]
    unit = _DAY if are_dates else max(each for each in _TIME_UNITS if each <= max(1, (inner[-1] - inner[0]) / 25))
    return (first, *(min(max(round(each / unit) * unit, first), last) for each in inner), last)
