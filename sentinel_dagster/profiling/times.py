"""Reduces a sample of dates or timestamps to the span that it covers."""

import re

import numpy as np
import polars as pl

from ..records.rounding import safe_times
from ..records.summary import TIME_QUANTILES, Times, is_placeholder_time

MAX_PARSED = 250
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")


def times_of(values: pl.Series) -> Times | None:
    """Summarises dates, timestamps or their ISO text, which hold no null. Gives None for other values."""
    if values.dtype == pl.String and len(values) and _ISO_TIME.fullmatch(values[0]):
        # Parsing is slow, and such text sorts as its times do.
        some = values.gather_every(1 + len(values) // MAX_PARSED).to_list()
        values = _parsed(pl.Series([*some, values.min(), values.max()] if len(some) < len(values) else some))
    if values.is_empty() or not isinstance(values.dtype, pl.Date | pl.Datetime):
        return None
    zoned = values.dtype.time_zone is not None if isinstance(values.dtype, pl.Datetime) else None
    seconds = values.to_numpy().astype("datetime64[s]").view(np.int64)
    real = np.sort(seconds[~is_placeholder_time(seconds)])
    ranks = np.rint(np.array(TIME_QUANTILES) * (len(real) - 1)).astype(int)
    return Times(
        zoned=zoned,
        seconds=safe_times(real[ranks].tolist(), len(real)) if len(real) else (),
        distinct=1 + int(np.count_nonzero(np.diff(real))),
        sampled=len(seconds),
        placeholders=len(seconds) - len(real),
    )


def seconds_of(values: pl.Series) -> pl.Series:
    """Converts times to seconds since 1970, and placeholders to null. Gives an empty series if they are no times."""
    if values.dtype == pl.String and len(filled := values.drop_nulls()) and len(parsed := _parsed(filled)):
        return pl.Series([None] * len(values), dtype=pl.Int64).scatter(
            values.is_not_null().arg_true(), seconds_of(parsed)
        )
    if not isinstance(values.dtype, pl.Date | pl.Datetime):
        return pl.Series(dtype=pl.Int64)
    seconds = values.dt.epoch("ms") // 1000
    return seconds.set(is_placeholder_time(seconds).fill_null(False), None)


def _parsed(text: pl.Series) -> pl.Series:
    """Parses ISO text as times. Gives an empty series unless every value is one."""
    try:
        return text.str.to_date() if len(text[0]) == len("2024-01-01") else text.str.to_datetime()
    except pl.exceptions.PolarsError:
        return text.clear()
