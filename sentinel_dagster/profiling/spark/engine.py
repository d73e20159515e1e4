"""One aggregation for the exact counts, and one bounded sample. Segments take a second aggregation."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.types import DataType

from ...records.policy import Policy
from ...records.profile import Profile
from ...records.spark_budget import PROFILING_TAG
from ..local.arrow_column import column_of_arrow
from ..parts import Split, factorise, rows_by_part
from ..scope import SEED, Scope
from ..spelling import column_names
from ..tally import MOST_SEGMENTS_COUNTED, Tally
from .expressions import hashable, is_float, logical_type, sampled, without_nan
from .parts import with_part


@dataclass(frozen=True)
class _Table:
    """The needed columns under plain names, so that no name of the user's enters SQL, and with NaN as null."""

    frame: DataFrame
    scope: Scope
    columns: dict[str, str]
    dtypes: dict[str, DataType]

    def aggregated(self, expressions: list[str], *, by: tuple[str, ...] = ()) -> DataFrame:
        keys = [*(["part"] if self.scope.split else []), *by]
        return self.frame.groupBy(*keys).agg(f.expr(f"array({', '.join(expressions)}) as counts"))


def profile_spark(frame: DataFrame, policy: Policy, split: Split | None) -> list[Profile]:
    if frame.isStreaming:
        raise ValueError("A streaming frame has no end to measure. Point Policy(source=…) at the table that it writes.")
    with _tagged(frame.sparkSession):
        table = _prepared(frame, policy, split)
        types = {name: logical_type(dtype) for name, dtype in table.dtypes.items()}
        tallies = [Tally(table.scope, types=types) for _ in range(table.scope.parts)]
        _count(table, tallies)
        if (segment_by := table.scope.segment_by) is not None:
            _count_segments(table, segment_by, tallies)
        samples = _samples(table, tallies)
    return [tally.profile(sample) for tally, sample in zip(tallies, samples, strict=True)]


def _prepared(frame: DataFrame, policy: Policy, split: Split | None) -> _Table:
    fields = frame.schema.fields
    names = column_names(field.name for field in fields)
    scope = Scope.of(names, policy, split)
    columns = {name: f"c{position}" for position, name in enumerate(names)}
    dtypes = {name: field.dataType for name, field in zip(names, fields, strict=True)}
    kept = [f"{without_nan(columns[name], dtypes[name])} as {columns[name]}" for name in scope.needed]
    frame = frame.toDF(*columns.values()).selectExpr("0 as part", *kept)
    return _Table(with_part(frame, split, columns) if split else frame, scope, columns, dtypes)


def _count(table: _Table, tallies: list[Tally]) -> None:
    measured, compared = table.scope.measured, table.scope.compared
    floats = [name for name in measured if is_float(table.dtypes[name])]
    row = ", ".join(hashable(table.columns[name], table.dtypes[name]) for name in compared)
    expressions = [
        "count(1)",
        # Two hashes give 96 bits: among a billion rows, 64 would collide one time in 37.
        f"count(distinct xxhash64({row}), hash({row}))" if compared else "count(1)",
        *(f"count({table.columns[name]})" for name in measured),
        *(f"count_if(abs({table.columns[name]}) = double('inf'))" for name in floats),
    ]
    for found in table.aggregated(expressions).collect():
        tally = tallies[found["part"] if table.scope.split else 0]
        tally.rows, distinct, *counts = found["counts"]
        tally.duplicates = tally.rows - distinct
        tally.nulls.update({name: tally.rows - present for name, present in zip(measured, counts, strict=False)})
        tally.infinite.update(dict(zip(floats, counts[len(measured) :], strict=True)))


def _count_segments(table: _Table, segment_by: str, tallies: list[Tally]) -> None:
    holed = [name for name in table.scope.measured if any(tally.nulls[name] for tally in tallies)]
    expressions = ["count(1)", *(f"count_if(isnull({table.columns[name]}))" for name in holed)]
    column = table.columns[segment_by]
    found = table.aggregated(expressions, by=(column,)).limit(MOST_SEGMENTS_COUNTED + 1).toArrow()
    if found.num_rows > MOST_SEGMENTS_COUNTED:
        for tally in tallies:
            tally.too_many_segments = True
        return
    labels, codes = factorise(column_of_arrow(found[column]).values())
    for code, counted in zip(codes, found.drop_columns(column).to_pylist(), strict=True):
        tally, (rows, *nulls) = tallies[counted.get("part", 0)], counted["counts"]
        tally.segment_rows[labels[code]] += rows
        for name, count in zip(holed, nulls, strict=True):
            tally.segment_nulls[name][labels[code]] += count


def _samples(table: _Table, tallies: list[Tally]) -> list[dict[str, pl.Series]]:
    scope, size = table.scope, table.scope.sample_rows(len(tallies))
    names = [name for name in scope.measured if scope.samples(logical_type(table.dtypes[name]))]
    if not names or not any(tally.rows for tally in tallies):
        return [{} for _ in tallies]
    shares = ", ".join(f"{size / max(1, tally.rows)}d" for tally in tallies)
    values = [f"{sampled(table.columns[name], table.dtypes[name])} as {table.columns[name]}" for name in names]
    chosen = table.frame.where(f"rand({SEED}) < array({shares})[part]").selectExpr("part", *values)
    # The limit matters only where the plan gives far more rows than it did a moment ago.
    found = pl.DataFrame(chosen.limit(2 * size * len(tallies)).toArrow())
    parts = rows_by_part(found["part"].to_numpy(), len(tallies))
    return [{name: found[table.columns[name]][rows] for name in names} for rows in parts]


@contextmanager
def _tagged(session: SparkSession) -> Iterator[None]:
    """A Connect session has no context, and a classic one puts a prefix on the tags of the session."""
    context: Any = getattr(session, "sparkContext", None)
    add, remove = (context.addJobTag, context.removeJobTag) if context else (session.addTag, session.removeTag)
    add(PROFILING_TAG)
    try:
        yield
    finally:
        remove(PROFILING_TAG)
