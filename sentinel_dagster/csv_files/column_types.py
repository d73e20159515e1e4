"""Gives each column of a CSV file the type that it would have had in Parquet."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from ..records.profile import Notation

Warn = Callable[[str], None]

MAX_PLACEHOLDERS = 3
"""The most distinct words among numbers, such as "tbd", that are read as missing. More make a text column."""

# As pandas and R write them, and a spreadsheet's errors.
_NULLS = ["NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "None", r"\N"]
_NULLS += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]
_ALSO_LABELS = ["NA", "None"]
"""The null markers that may also be real labels, such as "NA" for North America, and so earn a warning."""

_DASHES = ["-", "--", "\u2013", "\u2014"]

_NUMBER = {
    mark: rf"^[-+]?(\d+|[1-9]\d{{0,2}}([{thousands}' \u00a0\u202f]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?$"
    for mark, thousands in (".,", ",.")
}
"""The pattern of a number, for each decimal mark."""
_TIME_FORMATS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_ZONED_TIME_FORMATS = (" %H:%M:%S%.f%#z", " %H:%M%#z")

# After `_with_dashes`, every date is three parts with dashes between.
_DATE_FORMATS = {
    r"^\d{4}-\d\d?-\d\d?( |$)": ["%Y-%m-%d"],
    r"^\d\d?-\d\d?-\d{4}( |$)": ["%d-%m-%Y", "%m-%d-%Y"],
    r"^\d\d?-\d\d?-\d\d( |$)": ["%d-%m-%y", "%m-%d-%y"],
    r"^\d\d?-[A-Za-z]{3,9}-\d{4}( |$)": ["%d-%B-%Y"],
    r"^\d\d?-[A-Za-z]{3,9}-\d\d( |$)": ["%d-%B-%y"],
    r"^[A-Za-z]{3,9}-\d\d?-\d{4}( |$)": ["%B-%d-%Y"],
}


def typed(
    cells: dict[str, pl.Series], rows: pl.Series, separator: str, time_format: str | None, warn: Warn
) -> pl.DataFrame:
    """Casts each text column to booleans, numbers or times, wherever most of its cells are such."""
    columns = {name: column.set(column.is_in(_NULLS).fill_null(False), None) for name, column in cells.items()}
    marks = {name: _decimal_marks(column) for name, column in columns.items()}
    certain = {found for found in marks.values() if len(found) == 1}
    for name, column in columns.items():
        mark = marks[name] if len(marks[name]) == 1 else "," if certain == {","} else "."
        if len(marks[name]) == 2 and not certain:  # Such as "1,250", and nothing in the file says what it means.
            for value in column.filter(column.str.contains("[,.]" if separator == ";" else ",")).head(1):
                role = "a thousands separator" if "," in value else "a decimal point"
                warn(f"In {name!r}, the mark in {value!r} is read as {role}.")
        try:
            parsed = _cast_to_commonest_type(column, mark, time_format)
        except AmbiguousTimes as error:
            warn(f"{name!r} is read as text: {error}")
            continue
        columns[name] = parsed
        if parsed.dtype == pl.String and (labels := cells[name].filter(cells[name].is_in(_ALSO_LABELS))).len():
            warn(f"In {name!r}, {labels[0]!r} is read as missing. If it is a label, save the table as Parquet.")
        if (stray := parsed.is_null() & column.is_not_null()).any():
            strays = column.filter(stray)
            found = f"row {rows.filter(stray)[0]:,} holds {strays[0][:40]!r}"
            if parsed.dtype.is_temporal() or not _are_placeholders(strays, column.count()):
                warn(f"{name!r} is read as text, because {found}.")
                columns[name] = column
            else:
                warn(f"In {name!r}, {strays.len():,} of {column.len():,} cells are read as missing: {found}.")
    return pl.DataFrame(columns)


def notation_of(cells: pl.Series, parsed: pl.Series) -> Notation | None:
    """Tells how the cells were written that became a column's numbers or times. Other columns have no notation."""
    cells, parsed = cells.alias(""), parsed.alias("")  # Polars takes a name such as `^a$` for a pattern.
    cells = cells.filter(parsed.is_not_null())
    if parsed.dtype.is_temporal():
        return "plain" if cells.str.contains(r"^\d{4}-\d\d-\d\d").all() else "formatted"
    if not parsed.dtype.is_numeric():
        return None
    numbers = parsed.drop_nulls().cast(pl.Float64)
    if cells.cast(pl.Float64, strict=False).equals(numbers):
        return "plain"
    return (
        "decimal comma" if cells.str.replace(",", ".").cast(pl.Float64, strict=False).equals(numbers) else "formatted"
    )


def _are_placeholders(strays: pl.Series, cells: int) -> bool:
    """Says whether the cells that are no numbers stand for missing values, as "tbd" does and "5+" doesn't."""
    return strays.n_unique() <= MAX_PLACEHOLDERS and strays.str.contains(r"\d").sum() <= max(1, cells / 100)


def _cast_to_commonest_type(column: pl.Series, mark: str, time_format: str | None) -> pl.Series:
    """Casts a text column to its commonest type. Other cells become null."""
    if not column.count():
        return column.cast(pl.Null)
    filled = column.filter(~column.is_in(_DASHES))  # A spreadsheet's column may be mostly these.
    sample = filled.drop_nulls().gather_every(filled.count() // 200 + 1)
    for parse in (_booleans, partial(_numbers, mark=mark)):
        if parse(sample).count() > sample.len() / 2:
            return parse(column)
    if sample.str.contains(r"\d").sum() <= sample.len() / 2:
        return column
    times = parse_times(column, time_format)
    return times if times.count() > column.count() / 2 else column


def _booleans(column: pl.Series) -> pl.Series:
    return column.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)


def _numbers(column: pl.Series, mark: str) -> pl.Series:
    if (whole := column.cast(pl.Int64, strict=False)).count() == column.count():
        return whole
    if column.str.contains(r"^\d+$").all():  # Ids too long for 64 bits would merge as floats.
        return column
    bare = _without_symbols(column)
    digits = bare.str.replace_all(rf"[^-+eE\d{mark}]", "").str.replace(",", ".")
    numbers = digits.zip_with(bare.str.contains(_NUMBER[mark]).fill_null(False), bare).cast(pl.Float64, strict=False)
    return whole if whole.count() == numbers.count() else numbers


def _decimal_marks(column: pl.Series) -> str:
    """Finds the decimal marks under which most of a column's cells are numbers: ".", ",", both or neither."""
    marked = _without_symbols(column.filter(column.str.contains(r"^[^[:alpha:]]*\d[.,]\d")).unique())
    fits = {mark: marked.str.contains(pattern).sum() for mark, pattern in _NUMBER.items()}
    return "".join(mark for mark in fits if fits[mark] == max(fits.values()) > marked.len() / 2)


def _without_symbols(column: pl.Series) -> pl.Series:
    """Removes currency and percent signs, and writes the accountant's "(12.50)" and "12.50-" with a plain minus."""
    zeroed = column.str.replace(r"^(?:[$€£¥]\s*-|-\s*[$€£¥])$", "0")  # As the accounting format shows zero.
    unsigned = zeroed.str.replace(r"\s*[$€£¥%]\s*", "")
    return unsigned.str.replace(r"^(?:\(\s*(.+?)\s*\)|(.+)-|\u2212(.+))$", "-${1}${2}${3}")


class AmbiguousTimes(ValueError):
    """The error for dates that read as well with the day first as with the month first."""


def parse_times(column: pl.Series, time_format: str | None) -> pl.Series:
    """Parses text as dates or datetimes, trying `time_format` first. Other values become null, and offsets UTC."""
    values = column.drop_nulls().unique(maintain_order=True)
    parsed = _parse_with_any_clock(values, time_format, _TIME_FORMATS) if time_format else values.clear()
    if not parsed.count():
        parsed = _in_common_spellings(values)
    if parsed.count() and not values.str.contains(":").any() and (parsed == parsed.dt.truncate("1d")).all():
        parsed = parsed.dt.date()
    return column.replace_strict(values, parsed, default=None, return_dtype=parsed.dtype)


def _in_common_spellings(values: pl.Series) -> pl.Series:
    plain = _with_dashes(values)
    shape = max(_DATE_FORMATS, key=lambda pattern: plain.head(100).str.contains(pattern).sum())
    plain = plain.set(~plain.str.contains(shape), None)
    clocks = _ZONED_TIME_FORMATS if plain.str.contains(r":\d\d(\.\d+)?[-+]\d\d(:?\d\d)?$").any() else _TIME_FORMATS
    readings = [_parse_with_any_clock(plain, day, clocks) for day in _DATE_FORMATS[shape]]
    best, *others = sorted(readings, key=pl.Series.count, reverse=True)
    if others and others[0].count() == best.count() and (differs := best != others[0]).any():
        example = values.filter(differs)[0]
        mark = next(character for character in example if not character.isdigit())
        day_first, month_first = (day.replace("-", mark) for day in _DATE_FORMATS[shape])
        raise AmbiguousTimes(
            f"{example!r} may have the day or the month first. Add --time-format {day_first} or {month_first}."
        )
    return best


def _with_dashes(values: pl.Series) -> pl.Series:
    return (
        values.str.replace(r"^(\d+|[A-Za-z]+)[-/. ]+(\d+|[A-Za-z]+)[-/., ]+(\d+)[T, ]*", "${1}-${2}-${3} ")
        .str.replace(r" ?(Z|UTC)$", "+00:00")
        .str.replace(r"(:\d\d(\.\d+)?) ([-+])", "${1}${3}")
        .str.strip_chars()
    )


def _parse_with_any_clock(values: pl.Series, day: str, clocks: tuple[str, ...]) -> pl.Series:
    """Parses values as the date format `day`, followed by any one of the formats for the time of day."""
    formats = [day] if re.search("%[HITs]", day) else [day + clock for clock in clocks]
    readings = (pl.first().str.to_datetime(each, time_unit="us", strict=False) for each in formats)
    try:
        return values.to_frame("time").select(pl.coalesce(readings)).to_series()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{day!r} is no time format: {str(error).splitlines()[0]}") from None
