"""Splits pandas and Polars frames. Rules see converted copies of their columns, and the rows stay as they were."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import islice, product
from typing import Any

import polars as pl

from ....profiling.local.from_polars import frame_of_polars
from ....profiling.partitions import NO_PART, Split
from .rules import BROKEN_RULES, MAX_SOURCES, SEPARATOR, Rule, RuleResults, column_named, refuse_taken_name

_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_READS_THE_CLOCK = re.compile(r"\bnow\s*\(|\bcurrent_timestamp\b", re.IGNORECASE)
_MAX_TYPINGS = 256


def apply_locally(table: Any, rules: Sequence[Rule], by: str | None) -> RuleResults:
    if isinstance(table, pl.LazyFrame):  # It is run once: a second run could give other rows, and lose or double some.
        results = apply_locally(table.collect(), rules, by)
        return replace(results, valid=results.valid.lazy(), rejected=results.rejected.lazy())
    if isinstance(table, pl.DataFrame):
        frame = frame_of_polars(table)
    else:
        from ....profiling.local.from_pandas import frame_of_pandas

        frame = frame_of_pandas(table)
    refuse_taken_name(frame.columns)
    by = by and column_named(by, frame.columns, "by")
    values = cache(lambda column: frame.columns[column].typed())

    def broken(rule: Rule) -> pl.Series:
        asker = f"The quarantine rule {rule.name!r}"
        inputs = {name: values(column_named(name, frame.columns, asker)) for name in columns_named(rule)}
        return ~_is_true(rule, inputs, frame.rows)

    flags = pl.DataFrame({f"broke_{n}": broken(rule) for n, rule in enumerate(rules)})
    is_rejected = flags.select(rejected=pl.any_horizontal(pl.all())).to_series()
    names = (pl.when(flag).then(pl.lit(rule.name)) for flag, rule in zip(flags.columns, rules, strict=True))
    joined = pl.concat_str(names, separator=SEPARATOR, ignore_nulls=True).alias(BROKEN_RULES)

    def count(by: str | None, split: Split | None) -> list[tuple[Any, ...]] | None:
        if by and values(by).n_unique() > MAX_SOURCES:
            return None
        part = split.positions({name: frame.columns[name].values() for name in split.columns}) if split else 0
        keyed = flags.with_columns(is_rejected, part=part, source=values(by) if by else 0)
        groups = keyed.filter(pl.col("part") != NO_PART).group_by("part", "source", maintain_order=True)
        return groups.agg(pl.len(), pl.sum("rejected", *flags.columns)).rows()

    valid, rejected = _split_rows(table, is_rejected, flags.filter(is_rejected).select(joined).to_series())
    return RuleResults(valid, rejected, list(frame.columns), rules, by, count)


def _split_rows(table: Any, is_rejected: pl.Series, broken_rules: pl.Series) -> tuple[Any, Any]:
    if isinstance(table, pl.DataFrame):
        return table.filter(~is_rejected), table.filter(is_rejected).hstack([broken_rules])
    # `take` gives frames of their own, so changing one raises no SettingWithCopyWarning.
    valid, rejected = (table.take(flags.arg_true().to_numpy()) for flags in (~is_rejected, is_rejected))
    # Unlike object, the string type survives an empty table on its way to Parquet or Delta.
    rejected[BROKEN_RULES] = broken_rules.to_pandas().astype("string").array
    return valid, rejected


def columns_named(rule: Rule) -> set[str]:
    try:
        return set(pl.sql_expr(rule.sql).meta.root_names())
    except _ERRORS as error:
        raise rule.error(f"is not a SQL expression: {_first_line(error)}") from None


def _is_true(rule: Rule, columns: Mapping[str, pl.Series], rows: int) -> pl.Series:
    """Evaluates a rule on each row. A null outcome counts as false."""
    frame = _frame_for_rule(rule, {name: _without_zone(values, rule) for name, values in columns.items()}, rows)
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


def _frame_for_rule(rule: Rule, columns: Mapping[str, pl.Series], rows: int) -> pl.DataFrame:
    """Builds a frame in types that the rule runs on. It tries them on a row of nulls, so no error quotes a value."""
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
    """Yields the column and, if it is all null, copies in other types, since its reader could only guess the type."""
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
