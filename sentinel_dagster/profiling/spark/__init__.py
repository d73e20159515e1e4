"""Profiling on the cluster. Only the counts and a bounded sample reach the driver."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from pyspark.sql import DataFrame, SparkSession

from ...records.policy import Policy
from ...records.profile import Profile
from ...records.spark_budget import PROFILING_TAG
from ..parts import Split, rows_by_part
from ..scope import SEED
from ..tally import Tally
from .counting import count
from .expressions import logical_type, sampled
from .table import Table


def profile_spark(frame: DataFrame, policy: Policy, split: Split | None) -> list[Profile]:
    if frame.isStreaming:
        raise ValueError("A streaming frame has no end to measure. Point Policy(source=…) at the table that it writes.")
    with _tagged(frame.sparkSession):
        table = Table.of(frame, policy, split)
        tallies = count(table)
        samples = _samples(table, tallies)
    return [tally.profile(sample) for tally, sample in zip(tallies, samples, strict=True)]


def _samples(table: Table, tallies: list[Tally]) -> list[dict[str, pl.Series]]:
    scope, size = table.scope, table.scope.sample_rows(len(tallies))
    names = [name for name in scope.measured if scope.samples(logical_type(table.dtypes[name]))]
    if not names or not any(tally.rows for tally in tallies):
        return [{} for _ in tallies]
    shares = ", ".join(f"{size / tally.rows if tally.rows else 0}d" for tally in tallies)
    values = [f"{sampled(table.columns[name], table.dtypes[name])} as {table.columns[name]}" for name in names]
    chosen = table.frame.where(f"rand({SEED}) < array({shares})[part]").selectExpr("part", *values)
    found = pl.DataFrame(chosen.toArrow())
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
