"""Samples a failed batch's table again, and writes conditions in that table's own SQL."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any, Self

import numpy as np
import polars as pl
from sqlglot import exp

from ..profiling.added import rows_past
from ..profiling.dispatch import engine_for, without_panics
from ..profiling.kinds import NoPartitionColumn, is_in_memory, kind_of
from ..profiling.partitions import Split
from ..profiling.scope import Scope
from ..profiling.sql.engine import SqlEngine
from ..profiling.sql.keys import ROWS_SHOWN
from ..profiling.sql.partitions import time_literal
from ..profiling.sql.syntax import Sql
from ..profiling.times import seconds_of
from ..records.columns import find_columns
from ..records.errors import Unmeasurable
from ..records.periods import Periods
from ..records.profile import Profile, Watermark
from ..records.settings.policy import Policy
from .sample import Sample

Partition = tuple[str | tuple[str, ...], Mapping[str, Any]]


class Source:
    """A failed batch's table, sampled once more."""

    def __init__(self, table: Any, profile: Profile, policy: Policy, partition: Partition | None) -> None:
        is_the_batch = is_in_memory(table) and len(table) == profile.rows
        split = Split.of(*partition) if partition and not is_the_batch else None
        only_sample = policy.model_copy(update={"skip": ("duplicates", "metrics"), "segment_by": None})
        with without_panics():
            engine = engine_for(table, split, policy)
            scope = Scope.of(engine.names, only_sample, None)
            with suppress(NoPartitionColumn):  # Then the whole table was measured as the partition.
                scope = Scope.of(engine.names, only_sample, split)
            self._selection = engine.selection(scope) if isinstance(engine, SqlEngine) else None
            if isinstance(engine, SqlEngine):
                columns = engine.sample_again(scope, profile)
            else:
                [part] = engine.measure(scope)
                if part.rows != profile.rows:
                    raise Unmeasurable(f"Read again, the table has {part.rows:,} rows, and not {profile.rows:,}")
                columns = part.sample
        self._dialect = "spark" if kind_of(table) == "spark" else ""
        public = set(filter(policy.is_public, columns))
        self.sample = Sample(columns, profile.rows or 0, {*scope.private, *profile.private}, public)
        self.measured = scope.measured
        self.key = find_columns(profile.key, engine.names)
        self.bounds: list[Sql] = []
        """The conditions that all of the sample's rows meet."""

    def past(self, watermark: Watermark) -> Self | None:
        """Gives the same table with only its rows after a watermark, or None where SQL can't select those."""
        sample, times = self.sample, self.sample.columns.get(watermark.column)
        if times is None or (bound := self._at_or_after(watermark.seconds + 1, watermark.column, times.dtype)) is None:
            return None
        rows = rows_past(watermark, sample.columns)
        added, columns = copy(self), {name: values.filter(rows) for name, values in sample.columns.items()}
        added.sample = replace(sample, columns=columns, table_rows=sample.table_rows - watermark.rows)
        added.bounds = [bound]
        return added

    def during(self, periods: Periods, first: date, last: date) -> Self | None:
        """Gives the same table with only the rows of some days, or None where SQL can't select those."""
        if (times := self.sample.columns.get(periods.column)) is None or periods.day_offset:
            return None
        start, end = (86_400 * (day - date(1970, 1, 1)).days for day in (first, last + timedelta(days=1)))
        since, until = (self._at_or_after(seconds, periods.column, times.dtype) for seconds in (start, end))
        if since is None or until is None:
            return None
        rows, table = seconds_of(times).is_between(start, end, "left").fill_null(False), periods.table
        count = table.rows[(table.starts >= np.datetime64(first)) & (table.starts <= np.datetime64(last))].sum()
        part, columns = copy(self), {name: values.filter(rows) for name, values in self.sample.columns.items()}
        part.sample = replace(self.sample, columns=columns, table_rows=int(count))
        part.bounds = [since, exp.LT(this=until.this, expression=until.expression)]
        return part

    def _at_or_after(self, seconds: int, name: str, dtype: pl.DataType) -> Sql | None:
        """Gives the condition that a date or timestamp column is at this time or later."""
        column, moment = exp.column(name, quoted=True), datetime.fromtimestamp(seconds, UTC)
        if rows := self._selection:
            literal = time_literal(rows.database, rows.columns[name], moment)
            return None if literal is None else column >= literal
        if isinstance(dtype, pl.Datetime):
            written = moment if dtype.time_zone else moment.replace(tzinfo=None)
            return column >= exp.cast(exp.convert(str(written)), "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP")
        day = (moment + timedelta(seconds=86_399)).date()
        return column >= exp.cast(exp.convert(str(day)), "DATE") if dtype == pl.Date else None

    def is_null(self, name: str) -> Sql:
        """Gives the condition that a column is null. In a database, NaN counts too."""
        rows = self._selection
        return (rows.database.value(rows.columns[name]) if rows else exp.column(name, quoted=True)).is_(exp.null())

    def predicate(self, condition: Sql) -> str:
        return condition.sql(self._selection.database.dialect if self._selection else self._dialect)

    def query(self, condition: Sql | None, *, repeats: bool) -> str | None:
        """Writes a database's query of the rows that meet a condition or, with `repeats`, of their repeated keys."""
        if self._selection is None:
            return None
        rows, key = self._selection.rows.where(condition), [exp.column(name, quoted=True) for name in self.key]
        if repeats and key:
            rows = rows.select(*key, "COUNT(*) AS copies").group_by(*key).having("COUNT(*) > 1")
        elif condition is None:
            return None
        else:
            rows = rows.select("*")
        return rows.limit(ROWS_SHOWN).sql(self._selection.database.dialect)
