"""Splits pandas and Polars frames. Rules see converted copies of their columns, and the rows stay as they were."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from ....profiling.local.columns.polars_column import frame_of_polars
from ....profiling.partitions import NO_PART, Split
from .predicates import columns_named, holds
from .results import MAX_SOURCES, RuleResults
from .rules import BROKEN_RULES, SEPARATOR, Rule, column_named, refuse_taken_name


def apply_locally(table: Any, rules: Sequence[Rule], by: str | None) -> RuleResults:
    if isinstance(table, pl.LazyFrame):  # It is run once: a second run could give other rows, and lose or double some.
        results = apply_locally(table.collect(), rules, by)
        return replace(results, valid=results.valid.lazy(), rejected=results.rejected.lazy())
    if isinstance(table, pl.DataFrame):
        frame = frame_of_polars(table)
    else:
        from ....profiling.local.columns.pandas_column import frame_of_pandas

        frame = frame_of_pandas(table)
    refuse_taken_name(frame.columns)
    by = by and column_named(by, frame.columns, "by")
    values = cache(lambda column: frame.columns[column].typed())

    def broken(rule: Rule) -> pl.Series:
        asker = f"The quarantine rule {rule.name!r}"
        inputs = {name: values(column_named(name, frame.columns, asker)) for name in columns_named(rule)}
        return ~holds(rule, inputs, frame.rows)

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

    valid, rejected = _halves(table, is_rejected, flags.filter(is_rejected).select(joined).to_series())
    return RuleResults(valid, rejected, list(frame.columns), rules, by, count)


def _halves(table: Any, is_rejected: pl.Series, broken_rules: pl.Series) -> tuple[Any, Any]:
    if isinstance(table, pl.DataFrame):
        return table.filter(~is_rejected), table.filter(is_rejected).hstack([broken_rules])
    # `take` gives frames of their own, so changing one raises no SettingWithCopyWarning.
    valid, rejected = (table.take(flags.arg_true().to_numpy()) for flags in (~is_rejected, is_rejected))
    # Unlike object, the string type survives an empty table on its way to Parquet or Delta.
    rejected[BROKEN_RULES] = broken_rules.to_pandas().astype("string").array
    return valid, rejected
