"""The table of a failed batch: one more sample of it, and conditions in its own SQL."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlglot import exp

from ..profiling.dispatch import engine_for, without_panics
from ..profiling.kinds import NoPartitionColumn, is_in_memory, kind_of
from ..profiling.partitions import Split
from ..profiling.scope import Scope
from ..profiling.sql.engine import SqlEngine
from ..profiling.sql.syntax import Sql
from ..records.columns import find_columns
from ..records.errors import Unmeasurable
from ..records.profile import Profile
from ..records.settings.policy import Policy
from .sample import Sample

Partition = tuple[str | tuple[str, ...], Mapping[str, Any]]

ROWS_SHOWN = 100


class Source:
    def __init__(self, table: Any, profile: Profile, policy: Policy, partition: Partition | None) -> None:
        is_the_batch = is_in_memory(table) and len(table) == profile.rows
        split = Split.of(*partition) if partition and not is_the_batch else None
        only_sample = policy.model_copy(update={"skip": ("duplicates", "metrics"), "segment_by": None})
        with without_panics():
            engine = engine_for(table, split)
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
        self.sample = Sample(columns, profile.rows or 0, scope.private)
        self.measured = scope.measured
        self.key = find_columns(profile.key, engine.names)

    def is_null(self, name: str) -> Sql:
        """In a database, NaN counts too."""
        rows = self._selection
        return (rows.database.value(rows.columns[name]) if rows else exp.column(name, quoted=True)).is_(exp.null())

    def predicate(self, condition: Sql) -> str:
        return condition.sql(self._selection.database.dialect if self._selection else self._dialect)

    def query(self, condition: Sql | None, *, repeats: bool) -> str | None:
        """In a database, the batch's first rows that meet a condition, or with `repeats` their repeated keys."""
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
