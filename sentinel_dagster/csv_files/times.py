"""Reads dates and times in their common spellings, and never guesses between day and month."""

import re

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


def parse_times(column: pl.Series, time_format: str | None) -> pl.Series:
    """Dates or datetimes, with null where a value is neither. `time_format` is tried first. An offset gives UTC."""
    values = column.drop_nulls().unique(maintain_order=True)
    parsed = _first_that_fits(values, time_format, _CLOCKS) if time_format else values.clear()
    if not parsed.count():
        parsed = _in_common_spellings(values)
    if parsed.count() and not values.str.contains(":").any() and (parsed == parsed.dt.truncate("1d")).all():
        parsed = parsed.dt.date()
    return column.replace_strict(values, parsed, default=None, return_dtype=parsed.dtype)


def _in_common_spellings(values: pl.Series) -> pl.Series:
    plain = _plain(values)
    shape = max(_SHAPES, key=lambda pattern: plain.head(100).str.contains(pattern).sum())
    plain = plain.set(~plain.str.contains(shape), None)
    clocks = _ZONED_CLOCKS if plain.str.contains(r":\d\d(\.\d+)?[-+]\d\d(:?\d\d)?$").any() else _CLOCKS
    readings = [_first_that_fits(plain, day, clocks) for day in _SHAPES[shape]]
    best, *others = sorted(readings, key=pl.Series.count, reverse=True)
    if others and others[0].count() == best.count() and (differs := best != others[0]).any():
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


def _first_that_fits(values: pl.Series, day: str, clocks: tuple[str, ...]) -> pl.Series:
    """Each value in the format `day`, followed by whichever of the clocks it has."""
    formats = [day] if re.search("%[HITs]", day) else [day + clock for clock in clocks]
    readings = (pl.first().str.to_datetime(each, time_unit="us", strict=False) for each in formats)
    try:
        return values.to_frame("time").select(pl.coalesce(readings)).to_series()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{day!r} is no time format: {str(error).splitlines()[0]}") from None
