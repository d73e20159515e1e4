"""Reads dates and times in their common spellings, and never guesses between day and month."""

import polars as pl

_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_ZONED_CLOCKS = (" %H:%M:%S%.f%#z", " %H:%M%#z")

# After `_plain`, every date is three parts with dashes between.
_SHAPES = {
    r"^\d{4}-\d\d?-\d\d?( |$)": ["%Y-%m-%d"],
    r"^\d\d?-\d\d?-\d{4}( |$)": ["%d-%m-%Y", "%m-%d-%Y"],
    r"^\d\d?-\d\d?-\d\d( |$)": ["%d-%m-%y", "%m-%d-%y"],
    r"^\d\d?-[A-Za-z]{3,9}-\d{4}( |$)": ["%d-%B-%Y"],
    r"^\d\d?-[A-Za-z]{3,9}-\d\d( |$)": ["%d-%B-%y"],
    r"^[A-Za-z]{3,9}-\d\d?-\d{4}( |$)": ["%B-%d-%Y"],
}


class AmbiguousTimes(ValueError):
    """The values read as well with the day first as with the month first."""


def parse_times(column: pl.Series, time_format: str | None, *, probing: bool = False) -> pl.Series:
    """Dates or datetimes, with null where a value is neither. Times with an offset come back in UTC.

    `time_format` is tried first. When `probing`, an ambiguous reading is as good as any.
    """
    values = column.drop_nulls().unique(maintain_order=True)
    parsed = _with_format(values, time_format) if time_format else None
    if parsed is None or not parsed.count():
        parsed = _in_common_spellings(values, probing)
    if parsed.count() and not values.str.contains(":").any() and (parsed == parsed.dt.truncate("1d")).all():
        parsed = parsed.dt.date()
    return column.replace_strict(values, parsed, default=None, return_dtype=parsed.dtype)


def _with_format(values: pl.Series, time_format: str) -> pl.Series:
    # A format that names only the date also settles the columns that have a time of day.
    clocks = ("",) if any(code in time_format for code in ("%H", "%I", "%T", "%s")) else _CLOCKS
    try:
        return _first_that_fits(values, [time_format + clock for clock in clocks])
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{time_format!r} is no time format: {str(error).splitlines()[0]}") from None


def _in_common_spellings(values: pl.Series, probing: bool) -> pl.Series:
    plain = _plain(values)
    shape = max(_SHAPES, key=lambda pattern: plain.head(100).str.contains(pattern).sum())
    plain = plain.set(~plain.str.contains(shape), None)
    clocks = _ZONED_CLOCKS if plain.str.contains(r":\d\d(\.\d+)?[-+]\d\d(:?\d\d)?$").any() else _CLOCKS
    readings = [_first_that_fits(plain, [day + clock for clock in clocks]) for day in _SHAPES[shape]]
    best, *others = sorted(readings, key=pl.Series.count, reverse=True)
    if others and not probing and others[0].count() == best.count() and (differs := best != others[0]).any():
        example = values.filter(differs)[0]
        mark = next(character for character in example if not character.isdigit())
        day_first, month_first = (day.replace("-", mark) for day in _SHAPES[shape])
        raise AmbiguousTimes(
            f"{example!r} may have the day or the month first. Add --time-format {day_first} or {month_first}."
        )
    return best


def _plain(values: pl.Series) -> pl.Series:
    return (
        values.str.replace(r"^(\d+|[A-Za-z]+)[-/. ]+(\d+|[A-Za-z]+)[-/., ]+(\d+)[T, ]*", "${1}-${2}-${3} ")
        .str.replace(r" ?(Z|UTC)$", "+00:00")
        .str.replace(r"(:\d\d(\.\d+)?) ([-+])", "${1}${3}")
        .str.strip_chars()
    )


def _first_that_fits(values: pl.Series, formats: list[str]) -> pl.Series:
    parsed = values.str.to_datetime(formats[0], time_unit="us", strict=False)
    for time_format in formats[1:]:
        if parsed.count() < values.count():
            parsed = parsed.fill_null(values.str.to_datetime(time_format, time_unit="us", strict=False))
    return parsed
