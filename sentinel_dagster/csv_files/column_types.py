"""Gives each column of a CSV file the type that it would have had in Parquet."""

from collections.abc import Callable
from functools import partial

import polars as pl

from .times import AmbiguousTimes, parse_times

Warn = Callable[[str], None]

MAX_PLACEHOLDERS = 3
"""So many different words among numbers, such as "tbd" and "-", stand for missing values. More make a text column."""

# As pandas and R write them, and a spreadsheet's errors.
_NULLS = ["NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "None", r"\N"]
_NULLS += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]
_ALSO_LABELS = ["NA", "None"]
"""Among words, they may be North America and no discount."""

_DASHES = ["-", "--", "\u2013", "\u2014"]

_NUMBER = {
    mark: rf"^[-+]?(\d+|[1-9]\d{{0,2}}([{thousands}' \u00a0\u202f]\d{{3}})+)([{mark}]\d+)?([eE][-+]?\d+)?$"
    for mark, thousands in (".,", ",.")
}
"""By decimal mark."""


def typed(
    cells: dict[str, pl.Series], rows: pl.Series, separator: str, time_format: str | None, warn: Warn
) -> pl.DataFrame:
    """Columns of text as booleans, numbers or times, wherever most of their cells are."""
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
            parsed = _parsed(column, mark, time_format)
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


def _are_placeholders(strays: pl.Series, cells: int) -> bool:
    """With a digit, as "5+" has, it is more likely a label, unless it is rare."""
    return strays.n_unique() <= MAX_PLACEHOLDERS and strays.str.contains(r"\d").sum() <= max(1, cells / 100)


def _parsed(column: pl.Series, mark: str, time_format: str | None) -> pl.Series:
    """With null where a cell doesn't fit the type that most do."""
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
    bare = _bare(column)
    digits = bare.str.replace_all(rf"[^-+eE\d{mark}]", "").str.replace(",", ".")
    numbers = digits.zip_with(bare.str.contains(_NUMBER[mark]).fill_null(False), bare).cast(pl.Float64, strict=False)
    return whole if whole.count() == numbers.count() else numbers


def _decimal_marks(column: pl.Series) -> str:
    """Those under which the most cells with a point or a comma are numbers, where any of them are."""
    marked = _bare(column.filter(column.str.contains(r"^[^[:alpha:]]*\d[.,]\d")).unique())
    fits = {mark: marked.str.contains(pattern).sum() for mark, pattern in _NUMBER.items()}
    return "".join(mark for mark in fits if fits[mark] == max(fits.values()) > marked.len() / 2)


def _bare(column: pl.Series) -> pl.Series:
    """Without a currency or percent sign, and with a plain minus for the accountant's "(12.50)" and "12.50-"."""
    zeroed = column.str.replace(r"^(?:[$€£¥]\s*-|-\s*[$€£¥])$", "0")  # As the accounting format shows zero.
    unsigned = zeroed.str.replace(r"\s*[$€£¥%]\s*", "")
    return unsigned.str.replace(r"^(?:\(\s*(.+?)\s*\)|(.+)-|\u2212(.+))$", "-${1}${2}${3}")
