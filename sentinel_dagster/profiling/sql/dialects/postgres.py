"""PostgreSQL 13 and later."""

import json
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from sqlglot import exp

from ..columns import Column
from ..connections import Result, fetch, is_function, reported_transaction
from ..syntax import Sql, Type
from .base import SMALL_BYTES, TAG, CatalogEntry, Database, Size

# The columns and the size come in one statement, since each round trip counts in a step with hundreds of tables.
# The running counts follow every insert and delete, but are lost in a crash and absent on a replica.
# A table's rows may lie in its partitions, or in tables that inherit from it, as under TimescaleDB.
_CATALOG = """
SELECT a.attname, CASE
    WHEN t.typcategory = 'A' THEN 'array'
    WHEN t.typcategory = 'C' THEN 'struct'
    WHEN t.typcategory = 'E' THEN 'enum'
    WHEN t.typcategory = 'S' THEN 'text'
    ELSE format_type(COALESCE(NULLIF(t.typbasetype, 0), t.oid), NULL)
END, entry.*
FROM pg_catalog.pg_attribute AS a JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid CROSS JOIN (
    SELECT
        BOOL_AND(relkind IN ('r', 'p', 'm')) AS is_stored,
        has_any_column_privilege(to_regclass(the_table), 'SELECT') AS may_read,
        SUM(pg_relation_size(oid)) AS heap_size,
        SUM(pg_table_size(oid)) AS size,
        SUM(CASE WHEN relkind <> 'p' THEN pg_stat_get_live_tuples(oid) ELSE 0 END) AS running_count,
        SUM(pg_stat_get_dead_tuples(oid)) AS dead,
        SUM(CASE WHEN relkind <> 'p' AND relpages > 0 AND reltuples > 0
            THEN reltuples / relpages * pg_relation_size(oid) / CAST(current_setting('block_size') AS INT)
            ELSE 0 END) AS by_pages,
        SUM(CASE WHEN relkind <> 'p' THEN GREATEST(reltuples, 0) ELSE 0 END) AS analysed,
        SUM(GREATEST(relpages, 0)) AS analysed_pages
    FROM pg_catalog.pg_class
    WHERE oid = ANY(ARRAY(
        WITH RECURSIVE tree AS (
            SELECT CAST(to_regclass(the_table) AS OID) AS id
            UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = id
        )
        SELECT id FROM tree
    ))
) AS entry
WHERE a.attrelid = to_regclass(the_table) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
"""
_LEAST_ROW_BYTES = 28
_MAX_DISAGREEMENT = 1.25
MAX_LOCK_SECONDS = 30


class PostgresSessions(Database):
    """Handles transactions for Postgres and Redshift, where a failed statement aborts the one that it is in."""

    instant_type, wall_clock_type = "TIMESTAMPTZ", "TIMESTAMP"
    random = "RANDOM()"

    def execute(self, connection: Any, sql: str) -> Result:
        if is_function(connection):
            return super().execute(connection, sql)
        with closing(connection.cursor()) as cursor:  # The server keeps the time limit.
            return fetch(cursor, sql)

    def in_transaction(self, connection: Any) -> bool:
        reported = reported_transaction(connection)
        return super().in_transaction(connection) if reported is None else reported

    def in_own_transaction(self, connection: Any, sql: str) -> Result:
        """Runs a statement in a transaction that is rolled back, and our settings with it."""
        with ExitStack() as stack:
            if getattr(connection, "autocommit", False):
                self.command(connection, "BEGIN")
                stack.callback(self.command, connection, "ROLLBACK")
            elif hasattr(connection, "rollback"):
                stack.callback(connection.rollback)
            for setting in () if is_function(connection) else self.settings():  # A function has its own ways.
                self.command(connection, setting)
            return self.execute(connection, sql)

    def settings(self) -> list[str]:
        """Gives the commands that limit a statement until its transaction ends."""
        return [f"SET LOCAL statement_timeout = {math.ceil(self.timeout * 1000)}"]

    def command(self, connection: Any, sql: str) -> None:
        # A function that always fetches rows raises here, after the command has run.
        with suppress(*[Exception] * is_function(connection)):
            self.execute(connection, f"{sql} /* {TAG} */")


class Postgres(PostgresSessions):
    without_nan = "NULLIF(x, 'NaN')"
    as_text = "CAST(x AS TEXT)"
    plans_pruning = True
    epoch_seconds = dict.fromkeys(("zoned", "plain", "date"), "DATE_PART('epoch', {0})")
    transaction_id = "SELECT EXTRACT(EPOCH FROM transaction_timestamp())"

    def columns(self) -> list[Column]:
        self._catalog = self.run(self.sql(_CATALOG, the_table=self.name))
        return self.described(self._catalog)

    def catalog_entry(self) -> CatalogEntry:
        stored, self._may_read, self._heap_size, size, *counts = self._catalog[0][2:]
        if not stored:
            return CatalogEntry(is_view=True)
        self.random = "hashtid(ctid) / 4294967296.0 + 0.5"  # The same sample every time.
        if not self._heap_size:  # It is not exact, since an extension such as Citus may keep the rows elsewhere.
            return CatalogEntry(rows=0, bytes=0)
        return CatalogEntry(rows=_estimate(*map(int, counts)), bytes=int(size))

    def scan_size(self, entry: CatalogEntry, condition: Sql | None, columns: Iterable[Column]) -> Size:
        """Asks the planner, which sizes a table that was never analysed by its pages.

        Without an index or a partition to serve it, a condition saves nothing, and the plan's cost shows that.
        """
        most = Size(int(self._heap_size) // _LEAST_ROW_BYTES, entry.bytes or 0)
        if not self.is_too_large(most) and (condition is None or most.bytes <= SMALL_BYTES):
            return most
        whole = self._plan(None)
        share = 1 if condition is None else min(self._plan(condition)["Total Cost"] / max(whole["Total Cost"], 1), 1)
        return Size(int(whole["Plan Rows"] * share), int(most.bytes * share))

    def _plan(self, condition: Sql | None) -> Any:
        query = self.select("*", where=condition)
        plan = self.run(f"EXPLAIN (FORMAT JSON) {query.sql(self.dialect)}")[0][0]
        return (json.loads(plan) if isinstance(plan, str) else plan)[0]["Plan"]

    def is_empty(self) -> bool:
        return not self._may_read or super().is_empty()

    def value(self, column: Column) -> Sql:
        return exp.cast(column.reference, Type.DECIMAL) if column.sql_type == Type.MONEY else super().value(column)

    def may_be_nan(self, column: Column) -> bool:
        return column.is_float or column.sql_type == Type.DECIMAL

    def row_hash(self, values: Sequence[tuple[Column, Sql]]) -> Sql:
        # As text, 1.0 and 1.00 would differ.
        fields = [self.sql("trim_scale(x)" if c.sql_type == Type.DECIMAL else "x", x=value) for c, value in values]
        return self.sql("CAST(MD5(CAST(x AS TEXT)) AS UUID)", x=exp.Anonymous(this="ROW", expressions=fields))

    def sampled(self, column: Column, value: Sql) -> Sql:
        if column.type in ("date", "timestamp"):  # Python has no other years, and no infinity.
            within = "CASE WHEN x > '9999-12-30' THEN '9999-12-30' WHEN x < '0001-01-03' THEN '0001-01-03' ELSE x END"
            return self.sql(within, x=value)
        return super().sampled(column, value)

    def execute_safely(self, connection: Any, sql: str) -> Result:
        if self.in_transaction(connection):
            return self._in_savepoint(connection, sql)
        if not any(cls.__module__.startswith("psycopg2") for cls in type(connection).__mro__):
            return self.in_own_transaction(connection, sql)
        # One message is one transaction, and one round trip. A session's settings would leak through a pooler.
        before, connection.autocommit = connection.autocommit, True
        try:
            return self.execute(connection, "; ".join([*self.settings(), sql]))
        finally:
            if not connection.closed:
                connection.autocommit = before

    def _in_savepoint(self, connection: Any, sql: str) -> Result:
        """Runs a statement in the user's transaction, and then undoes any failure, our settings and our locks."""
        self.command(connection, f"SAVEPOINT {TAG}")
        try:
            for setting in self.settings():
                self.command(connection, setting)
            return self.execute(connection, sql)
        finally:
            self.command(connection, f"ROLLBACK TO SAVEPOINT {TAG}")
            self.command(connection, f"RELEASE SAVEPOINT {TAG}")

    def settings(self) -> list[str]:
        lock = f"SET LOCAL lock_timeout = {math.ceil(min(self.timeout / 2, MAX_LOCK_SECONDS) * 1000)}"
        return [*super().settings(), lock, "SET LOCAL transaction_read_only = on"]


def _estimate(live: int, dead: int, by_pages: int, analysed: int, analysed_pages: int) -> int | None:
    """Gives the running count of rows, unless the last ANALYZE belies it, as when a new table was counted twice."""
    if not live:  # Its rows were deleted, or else nobody has counted them.
        return 0 if dead or (analysed_pages and not analysed) else by_pages or None
    if not analysed:
        return live
    ratios = (by_pages / (live + dead), analysed / live)
    return live if any(1 / _MAX_DISAGREEMENT < ratio < _MAX_DISAGREEMENT for ratio in ratios) else None
