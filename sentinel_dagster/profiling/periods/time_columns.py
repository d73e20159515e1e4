"""Tells from a sample which column says when a row happened, and which when it was loaded or last changed.

It goes by what the values do, whatever the columns are called.
"""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from .seconds import DAY, HOUR, looks_like_time, seconds_in
from .tally import OLDEST_DAYS

MAX_CANDIDATES = 8
MIN_SPAN_DAYS = 7
"""A table that spans less is taken for one load, and not for a table that holds its past."""
MIN_FILLED = 0.8
"""The least share of rows that a time column found in the data must date."""

_MAX_SPAN_YEARS = 20
"""Dates that spread over more, such as birth dates, describe the rows rather than place them."""
_SHORT_LAG = 14 * DAY
_ROWS_PER_STAMP = 100
"""Times that so many rows share, on average, are the stamps of loads."""


Times = Mapping[str, np.ndarray]
"""The sampled rows' seconds, by column."""


def times_in(sample: Mapping[str, pl.Series], names: Collection[str]) -> dict[str, np.ndarray]:
    """Reads those of the named columns whose values are nearly all times."""
    found: dict[str, np.ndarray] = {}
    for name in names:
        if len(found) < MAX_CANDIDATES and name in sample and looks_like_time(values := sample[name]):
            seconds = seconds_in(values)
            if np.isfinite(seconds).sum() >= max(1, 0.9 * (len(values) - values.null_count())):
                found[name] = seconds
    return found


def event_column(times: Times, sample: Mapping[str, pl.Series], future: int) -> str | None:
    """Finds the column that tells when a row happened. There is none in a table that is a single load."""
    filled = {name: seconds for name, seconds in times.items() if np.isfinite(seconds).mean() >= MIN_FILLED}
    if any(map(_fills_one_day, filled.values())):
        return None
    usable = {name: seconds for name, seconds in filled.items() if _holds_a_past(seconds, future)}
    if len(usable) < 2:
        return next(iter(usable), None)
    # A column that stopped long before the others, such as the date of a migration, dates no new row.
    newest = {name: seconds[seconds < future].max() for name, seconds in usable.items()}
    current = {name: seconds for name, seconds in usable.items() if newest[name] > max(newest.values()) - 90 * DAY}
    own = [name for name in current if not _is_joined_in(name, current, sample)]
    # Things happen before they are shipped, changed or loaded. Of a date and its timestamp, the latter says more.
    return min(own or current, key=lambda n: (-_columns_after(n, current), not _has_clock(current[n]), newest[n]))


def load_column(column: str, times: Times, future: int) -> str | None:
    """Finds the column that tells when a row was loaded or last changed: the one that follows all the others."""
    later = {
        name: seconds
        for name, seconds in times.items()
        if name != column
        and (seconds < future).mean() >= MIN_FILLED
        and _follows(seconds, times[column])
        and (seconds // DAY != times[column] // DAY if not _has_clock(seconds) else seconds != times[column]).any()
    }
    # No load lies in the future, as a due date may.
    return min(later, key=lambda name: ((later[name] >= future).any(), _columns_after(name, later)), default=None)


def day_offset(seconds: np.ndarray) -> int:
    """Gives the seconds that move another zone's midnights into their own dates, or 0 if the times are no midnights."""
    clocks = np.unique(seconds[np.isfinite(seconds)] % DAY)
    if not 1 <= len(clocks) <= 2 or not clocks.any() or (clocks % 900).any() or np.ptp(clocks) % (22 * HOUR) > HOUR:
        return 0
    # Zones lie between 10 hours behind UTC and 14 ahead. Three more hours absorb a clock change.
    return int((10 * HOUR - clocks[-1]) % DAY - 7 * HOUR)


def _has_clock(seconds: np.ndarray) -> bool:
    return bool((seconds % DAY > 0).any())


def _fills_one_day(seconds: np.ndarray) -> bool:
    """Says whether times spread over the hours of about one day, unlike the stamps of a few loads."""
    known = np.sort(seconds[np.isfinite(seconds)])
    if known[-1 - len(known) // 100] - known[len(known) // 100] >= 2 * DAY:
        return False
    return len(np.unique(known // HOUR)) > 3 and len(known) < _ROWS_PER_STAMP * len(np.unique(known))


def _holds_a_past(seconds: np.ndarray, future: int) -> bool:
    past = np.sort(seconds[(seconds < future) & (seconds > max(future - OLDEST_DAYS * DAY, DAY))])
    if len(past) < len(seconds) / 2 or np.count_nonzero(np.diff(past // DAY)) < 2:
        return False
    early, late = past[len(past) // 10], past[-1 - len(past) // 10]
    # A few stragglers don't make a day's load a table with a past.
    spans_days = past[-1] - past[len(past) // 4] >= 0.7 * (MIN_SPAN_DAYS - 1) * DAY
    return bool(spans_days and late - early < _MAX_SPAN_YEARS * 365 * DAY)


def _follows(seconds: np.ndarray, earlier: np.ndarray) -> bool:
    """Says whether nearly no row has the first time before the second. A day is allowed for dates and zones."""
    return bool((seconds <= earlier - DAY).mean() < 0.03 and (seconds // DAY < earlier // DAY).mean() < 0.5)


def _columns_after(name: str, times: Times) -> int:
    """Counts the columns whose times are more often later than this column's than earlier."""
    own = times[name]
    gaps = (
        other - own if _has_clock(own) and _has_clock(other) else other // DAY - own // DAY for other in times.values()
    )
    return sum(int((gap > 0).sum() > (gap < 0).sum()) for gap in gaps)


def _is_joined_in(name: str, times: Times, sample: Mapping[str, pl.Series]) -> bool:
    """Says whether a time belongs to something that many rows share, as a customer's sign-up does to her orders.

    Rows that share some other column's value then share this time, while a later time of theirs differs widely.
    """
    own = times[name]
    later = [other for other in times.values() if np.nanmedian(other - own) > _SHORT_LAG]
    keys = (values for key, values in sample.items() if key not in times and values.dtype in (pl.String, pl.Float64))
    for values in keys if later else ():
        order = values.arg_sort().to_numpy()
        ordered = values[order]
        same = (ordered[1:] == ordered[:-1]).fill_null(False).to_numpy()
        first, second = order[:-1][same], order[1:][same]
        if len(first) >= 20 and (own[first] == own[second]).mean() > 0.95:
            spreads = ((np.abs(other[first] - other[second]) > DAY).mean() for other in later)
            if max(spreads) > 0.2:
                return True
    return False
