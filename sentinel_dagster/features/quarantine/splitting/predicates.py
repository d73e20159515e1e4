"""Runs one rule with Polars' SQL, on only the columns that it names."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import islice, product

import polars as pl

from .rules import Rule

_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_READS_THE_CLOCK = re.compile(r"\bnow\s*\(|\bcurrent_timestamp\b", re.IGNORECASE)
_MAX_TYPINGS = 256


def columns_named(rule: Rule) -> set[str]:
    try:
        return set(pl.sql_expr(rule.sql).meta.root_names())
    except _ERRORS as error:
        raise rule.error(f"is not a SQL expression: {_first_line(error)}") from None


def holds(rule: Rule, columns: Mapping[str, pl.Series], rows: int) -> pl.Series:
    """For each row, whether the rule is true. Null is not."""
    frame = _typed_for(rule, {name: _without_zone(values, rule) for name, values in columns.items()}, rows)
    try:
        outcome = _run(rule, frame)
    except _ERRORS as error:
        raise rule.failed_on_a_value(type(error).__name__) from None
    if outcome.dtype not in (pl.Boolean, pl.Null):
        raise rule.not_a_predicate(outcome.dtype)
    if len(outcome) != rows:
        raise rule.not_a_predicate("one value for the whole table (an aggregate needs OVER)")
    return outcome.cast(pl.Boolean).fill_null(False)


def _run(rule: Rule, frame: pl.DataFrame) -> pl.Series:
    # Unlike `sql_expr`, a query knows the types, so it reads '2024-01-31' as a date. A comment ends at the line break.
    return frame.sql(f"SELECT ({rule.sql}\n) AS outcome FROM self").to_series()


def _typed_for(rule: Rule, columns: Mapping[str, pl.Series], rows: int) -> pl.DataFrame:
    """The columns in types that the rule runs on. It is tried on a row of nulls, which no error can leak."""
    problems = []
    for typing in islice(product(*map(_possible_types, columns.values())), _MAX_TYPINGS):
        frame = pl.DataFrame(dict(zip(columns, typing, strict=True)) or {"": pl.repeat(None, rows, eager=True)})
        try:
            _run(rule, frame.clear(1))
        except _ERRORS as error:
            problems.append(_first_line(error))
        else:
            return frame
    raise rule.error(f"can't be run on this table: {problems[0]}")


def _possible_types(values: pl.Series) -> Iterator[pl.Series]:
    """The column, and in other types too if it is all null: its reader guessed, and that mustn't fail the step."""
    yield values
    if values.null_count() == len(values):
        for dtype in (pl.String, pl.Float64, pl.Datetime):
            yield pl.repeat(None, len(values), dtype=dtype, eager=True)


def _without_zone(values: pl.Series, rule: Rule) -> pl.Series:
    """Drops a time's zone, since Polars won't compare it with a literal or its own `now()`, which have none."""
    if not isinstance(values.dtype, pl.Datetime) or values.dtype.time_zone is None:
        return values
    in_utc = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    offset = datetime.now().astimezone().utcoffset()
    return in_utc + offset if offset and _READS_THE_CLOCK.search(rule.sql) else in_utc


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300]
