"""Gives each column of a CSV file the type that it would have had in Parquet."""

import logging

import polars as pl

from .times import AmbiguousTimes, parse_times

# As pandas and R write them, and a spreadsheet's errors.
_NULLS = ["NA", "N/A", "n/a", "NaN", "nan", "NaT", "<NA>", "NULL", "null", "None", r"\N"]
_NULLS += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"]

_CURRENCY = r"[$€£¥%]"
_SPACES = "' \u00a0\u202f"
_GROUPED = {
    ".": rf"^[-+]?(\d+|[1-9]\d{{0,2}}([,{_SPACES}]\d{{3}})+)(\.\d+)?$",
    ",": rf"^[-+]?(\d+|[1-9]\d{{0,2}}([.{_SPACES}]\d{{3}})+)(,\d+)?$",
}
_PROBE_ROWS = 200

log = logging.getLogger(__name__)


def typed(cells: pl.DataFrame, time_format: str | None) -> pl.DataFrame:
    # Nameless, because Polars takes a name such as "*" for a pattern.
    columns = {column.name: _with_nulls(column.alias("")) for column in cells}
    marks = {name: _decimal_marks(column) for name, column in columns.items()}
    certain = {found[0] for found in marks.values() if len(found) == 1}
    usual = "," if certain == {","} else "."
    for name, column in columns.items():
        if len(marks[name]) == 2 and not certain and (commas := column.filter(column.str.contains(","))).len():
            log.warning(f"In {name!r}, the comma in {commas[0]!r} is read as a thousands separator.")
        mark = marks[name][0] if len(marks[name]) == 1 else usual
        columns[name] = _typed_column(name, column, mark, time_format)
    return pl.DataFrame(columns)


def _with_nulls(column: pl.Series) -> pl.Series:
    return column.set(column.is_in(_NULLS).fill_null(False), None)


def _decimal_marks(column: pl.Series) -> list[str]:
    """The marks under which all of the column is numbers. None where it holds whole numbers, or text."""
    if column.cast(pl.Int64, strict=False).count() == column.count():
        return []
    values = column.drop_nulls()
    return [
        mark
        for mark, pattern in _GROUPED.items()
        if all(_bare(part).str.contains(pattern).all() for part in (values.head(_PROBE_ROWS), values))
    ]


def _bare(column: pl.Series) -> pl.Series:
    return column.str.replace(_CURRENCY, "").str.strip_chars()


def _typed_column(name: str, column: pl.Series, mark: str, time_format: str | None) -> pl.Series:
    if not column.count():
        return column.cast(pl.Null)
    probe = column.drop_nulls().head(_PROBE_ROWS)
    if probe.str.to_lowercase().is_in(["true", "false"]).all():
        lowered = column.str.to_lowercase()
        return lowered == "true" if lowered.is_in(["true", "false"]).all() else column
    if _numbers(probe, mark).count() >= 0.9 * probe.len():
        return _number_column(name, column, mark)
    try:
        if parse_times(probe, time_format, probing=True).count() >= 0.9 * probe.len():
            return _unless_text(name, column, parse_times(column, time_format))
    except AmbiguousTimes as error:
        log.warning(f"{name!r} is read as text: {error}")
    return column


def _numbers(column: pl.Series, mark: str) -> pl.Series:
    """Null where a cell is no number."""
    plain = column.cast(pl.Float64, strict=False)
    if mark == "." and plain.count() == column.count():
        return plain
    bare = _bare(column)
    digits = bare.str.replace_all(rf"[^-+\d{mark}]", "").str.replace(",", ".")
    return digits.cast(pl.Float64, strict=False).zip_with(bare.str.contains(_GROUPED[mark]).fill_null(False), plain)


def _number_column(name: str, column: pl.Series, mark: str) -> pl.Series:
    whole = column.cast(pl.Int64, strict=False)
    if whole.count() == column.count():
        return whole
    if column.str.contains(r"^\d+$").all():  # Ids too long for 64 bits would merge as floats.
        return column
    return _unless_text(name, column, _numbers(column, mark))


def _unless_text(name: str, column: pl.Series, parsed: pl.Series) -> pl.Series:
    strays = (parsed.is_null() & column.is_not_null()).arg_true()
    if strays.is_empty():
        return parsed
    log.warning(f"{name!r} is read as text, because row {strays[0] + 1:,} holds {column[strays[0]][:40]!r}.")
    return column
