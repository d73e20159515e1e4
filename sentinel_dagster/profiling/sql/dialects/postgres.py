"""PostgreSQL 13 and later."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from sqlglot import exp

from ..columns import Column
from ..connections import Result, fetch, is_function, reported_transaction
from ..syntax import Sql, Type
from .base import MAX_SCANNED_ROWS, TAG, CatalogEntry, Database

_COLUMNS = """
SELECT a.attname, CASE
    WHEN t.typcategory = 'A' THEN 'array'
    WHEN t.typcategory = 'C' THEN 'struct'
    WHEN t.typcategory IN ('E', 'S') THEN 'text'
    ELSE format_type(COALESCE(NULLIF(t.typbasetype, 0), t.oid), NULL)
END
FROM pg_catalog.pg_attribute AS a JOIN pg_catalog.pg_type AS t ON t.oid = a.atttypid
WHERE a.attrelid = to_regclass(the_table) AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
"""
# The running counts follow every insert and delete, but are lost in a crash and absent on a replica.
_ENTRY = """
SELECT
    BOOL_AND(relkind IN ('r', 'p', 'm')) AS is_stored,
    SUM(pg_relation_size(oid)) AS size,
    SUM(CASE
        WHEN relkind = 'p' THEN 0
        WHEN pg_stat_get_live_tuples(oid) + pg_stat_get_dead_tuples(oid) > 0 THEN pg_stat_get_live_tuples(oid)
        ELSE GREATEST(reltuples, 0)
    END) AS estimate
FROM pg_catalog.pg_class
WHERE oid = ANY(ARRAY(SELECT CAST(relid AS OID) FROM pg_partition_tree(to_regclass(the_table))))
    OR oid = to_regclass(the_table)
"""


class PostgresSessions(Database):
    """The transactions of Postgres and its descendants, where a failed statement aborts the one that it is in."""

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

    @contextmanager
    def own_transaction(self, connection: Any) -> Iterator[None]:
        """A transaction that is rolled back, and our settings with it. A function has its own ways."""
        with ExitStack() as stack:
            if getattr(connection, "autocommit", False):
                self.command(connection, "BEGIN")
                stack.callback(self.command, connection, "ROLLBACK")
            elif hasattr(connection, "rollback"):
                stack.callback(connection.rollback)
            if not is_function(connection):
                self.limit(connection)
            yield

    def limit(self, connection: Any) -> None:
        self.command(connection, f"SET LOCAL statement_timeout = {math.ceil(self.timeout * 1000)}")

    def command(self, connection: Any, sql: str) -> None:
        # A function that always fetches rows raises here, after the command has run.
        with suppress(*[Exception] * is_function(connection)):
            self.execute(connection, f"{sql} /* {TAG} */")


class Postgres(PostgresSessions):
    without_nan = "NULLIF(x, 'NaN')"
    as_text = "CAST(x AS TEXT)"
    epoch_seconds = dict.fromkeys(("zoned", "plain", "date"), "DATE_PART('epoch', {0})")
    transaction_id = "SELECT EXTRACT(EPOCH FROM transaction_timestamp())"

    def columns(self) -> list[Column]:
        return self.described(self.run(self.sql(_COLUMNS, the_table=self.name)))

    def catalog_entry(self) -> CatalogEntry:
        stored, size, rows = self.run(self.sql(_ENTRY, the_table=self.name))[0]
        if not stored:
            return CatalogEntry(is_view=True)
        self.random = "hashtid(ctid) / 4294967296.0 + 0.5"  # The same sample every time.
        return CatalogEntry(rows=int(rows) or None) if size else CatalogEntry(rows=0, exact=True)

    def is_small(self, entry: CatalogEntry, condition: Sql | None) -> bool:
        """Asks the planner, which sizes a table that was never analysed by its pages.

        Without an index or a partition to serve it, a condition saves nothing, and the plan's cost shows that.
        """
        whole = self._plan(None)
        share = 1 if condition is None else self._plan(condition)["Total Cost"] / max(whole["Total Cost"], 1)
        return bool(whole["Plan Rows"] * min(share, 1) <= MAX_SCANNED_ROWS)

    def skips_to(self, entry: CatalogEntry, column: Column, condition: Sql, is_declared: bool) -> bool:
        return self.is_small(entry, condition)  # The planner knows the indexes and partitions.

    def _plan(self, condition: Sql | None) -> Any:
        query = self.select("*", where=condition)
        plan = self.run(f"EXPLAIN (FORMAT JSON) {query.sql(self.dialect)}")[0][0]
        return (json.loads(plan) if isinstance(plan, str) else plan)[0]["Plan"]

    def may_be_nan(self, column: Column) -> bool:
        return column.is_float or column.sql_type == Type.DECIMAL

    def row_hash(self, values: Sequence[tuple[Column, Sql]]) -> Sql:
        # As text, 1.0 and 1.00 would differ.
        fields = [self.sql("trim_scale(x)" if c.sql_type == Type.DECIMAL else "x", x=value) for c, value in values]
        return self.sql("CAST(MD5(CAST(x AS TEXT)) AS UUID)", x=exp.Anonymous(this="ROW", expressions=fields))

    def sampled(self, column: Column, value: Sql) -> Sql:
        if column.type in ("date", "timestamp"):  # Python has no other years.
            return self.sql("CASE WHEN x BETWEEN '0001-01-02' AND '9999-12-30' THEN x END", x=value)
        return super().sampled(column, value)

    @contextmanager
    def protected(self, connection: Any) -> Iterator[None]:
        with self._savepoint(connection) if self.in_transaction(connection) else self.own_transaction(connection):
            yield

    @contextmanager
    def _savepoint(self, connection: Any) -> Iterator[None]:
        """Going back to it undoes a failure, our settings and our locks, and keeps the user's own work."""
        self.command(connection, f"SAVEPOINT {TAG}")
        try:
            self.limit(connection)
            yield
        finally:
            self.command(connection, f"ROLLBACK TO SAVEPOINT {TAG}")
            self.command(connection, f"RELEASE SAVEPOINT {TAG}")

    def limit(self, connection: Any) -> None:
        super().limit(connection)
        self.command(connection, "SET LOCAL transaction_read_only = on")
