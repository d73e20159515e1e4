"""Reads times from dates, timestamps, ISO text and numbers such as 20240131."""

import re

import numpy as np
import polars as pl

HOUR, DAY = 3_600, 86_400
DATE_KEYS = (1900_01_01, 2999_12_31)
"""The least and the greatest number that may stand for a date."""

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ]\d\d)")
_VALUES_TRIED = 5


def looks_like_time(values: pl.Series) -> bool:
    """Says whether a column may hold times, judging by its type or its first values."""
    if isinstance(values.dtype, pl.Date | pl.Datetime):
        return True
    first = (values.drop_nulls() if values.null_count() else values).head(_VALUES_TRIED).to_list()
    if values.dtype == pl.String:
        return any(_ISO_DATE.match(text) for text in first)
    return values.dtype.is_numeric() and any(DATE_KEYS[0] <= number <= DATE_KEYS[1] for number in first)


def seconds_in(values: pl.Series) -> np.ndarray:
    """Gives each value in seconds since 1970, and NaN where it is no time. Text is read on its own clock."""
    if values.dtype == pl.Date:
        seconds = values.to_physical().cast(pl.Int64) * DAY
    elif isinstance(values.dtype, pl.Datetime):
        seconds = values.to_physical() // {"ms": 10**3, "us": 10**6, "ns": 10**9}[values.dtype.time_unit]
    elif values.dtype == pl.String:
        seconds = _midnights(values.str.head(10), "%Y-%m-%d")
        for start, unit in ((11, HOUR), (14, 60), (17, 1)):
            seconds += values.str.slice(start, 2).cast(pl.Int64, strict=False).fill_null(0).clip(0, 59) * unit
    elif values.dtype.is_numeric():
        keys = values.cast(pl.Int64, strict=False)
        seconds = _midnights(keys.set(~keys.is_between(*DATE_KEYS), None).cast(pl.String), "%Y%m%d")
    else:
        return np.full(len(values), np.nan)
    return seconds.cast(pl.Float64).to_numpy()


def _midnights(text: pl.Series, form: str) -> pl.Series:
    return text.str.to_date(form, strict=False).to_physical().cast(pl.Int64) * DAY
