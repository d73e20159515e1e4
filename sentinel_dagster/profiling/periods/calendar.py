"""The bounds of the stored periods. They follow the calendar and nest, so that any two batches can be compared."""

from typing import Literal

import numpy as np

from ...records.periods import Grain

DAYS_KEPT = 120
"""At least this many of the newest days are stored one by one."""
_MONTHS_IN_QUARTERS = 6
_YEARS_IN_MONTHS = 5
_WEEKS_KEPT, _WEEKS_IN_FOURS = 60, 260
_MIN_PERIODS = 3


def grain_of(days: np.ndarray, previous: Grain | None = None) -> Grain:
    """Tells how coarse the rows are from the distinct days that have any. Too few days keep the previous grain."""
    months = days.astype("datetime64[M]")
    fits: dict[Grain, bool] = {
        "month": bool((days == months).all() or (days + 1 == months + 1).all()),
        "week": len(np.unique(days.astype(int) % 7)) == 1,
        "day": True,
    }
    if len(days) < _MIN_PERIODS:
        return previous if previous and fits[previous] else "day"
    return next(grain for grain, fitting in fits.items() if fitting)


def period_bounds(
    first: np.datetime64, last: np.datetime64, finest: Grain | Literal["quarter-month"], *, in_years: bool = True
) -> np.ndarray:
    """Gives the bounds of periods that cover the days from `first` to `last`, and grow longer with their age."""
    if finest == "week":
        days = np.arange(last - 7 * ((last - first).astype(int) // 7 + 53), last + 8, 7)
        number, age = days.astype(int) // 7, (last - days).astype(int) // 7
        kept = (age <= _WEEKS_KEPT) | ((age <= _WEEKS_IN_FOURS) & (number % 4 == 0)) | (number % 52 == 0)
    else:
        days = np.arange(first.astype("datetime64[Y]"), last + 32, dtype="datetime64[D]")
        months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
        day_of_month, daily_from = (days - months).astype(int) + 1, (last - DAYS_KEPT).astype("datetime64[M]")
        is_old = years < last.astype("datetime64[Y]") - _YEARS_IN_MONTHS
        kept = days == (np.where(is_old, years, months) if in_years else months)
        if finest != "month":
            kept |= np.isin(day_of_month, (1, 8, 15, 22)) & (months >= daily_from - _MONTHS_IN_QUARTERS)
        if finest == "day":
            kept |= months >= daily_from
    bounds: np.ndarray = days[kept]
    return bounds[bounds.searchsorted(first, "right") - 1 : bounds.searchsorted(last, "right") + 1]
