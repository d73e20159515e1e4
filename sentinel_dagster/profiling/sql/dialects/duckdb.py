"""DuckDB and MotherDuck."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from ..columns import Column
from ..connections import Result, cancelled_after, fetch, is_function
from ..syntax import Sql, Type
from .base import MAX_SCANNED_ROWS, CatalogEntry, Database

_ENTRY = """
SELECT estimated_size, database_name IN (SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb')
FROM duckdb_tables()
WHERE LOWER(table_name) = LOWER(the_table) AND CASE
    WHEN the_catalog <> '' THEN LOWER(database_name) = LOWER(the_catalog) AND LOWER(schema_name) = LOWER(the_schema)
    WHEN the_schema = '' THEN in_search_path(database_name, schema_name)
    WHEN LOWER(schema_name) = LOWER(the_schema) THEN database_name IN (current_database(), 'temp')
    ELSE LOWER(database_name) = LOWER(the_schema) AND schema_name IN ('main', current_schema())
END
"""
_HASHED_IN_HALVES = {Type.INT128, Type.UINT128, Type.DECIMAL, Type.UUID, Type.INTERVAL}
"""The types that are hashed as text, since DuckDB gives the 128-bit numbers 0 and -1 the same hash."""


class DuckDB(Database):
    without_nan = "NULLIF(x, 'NaN')"
    as_text = "CAST(x AS TEXT)"
    instant_type, wall_clock_type = "TIMESTAMPTZ", "TIMESTAMP"
    random = "RANDOM()"
    columnar = gives_dicts = True
    transaction_id = "SELECT txid_current()"

    def columns(self) -> list[Column]:
        rows = self.run(f"DESCRIBE {self.name}")
        # A pandas column with a zone gets this type, which sqlglot doesn't know.
        columns = self.described([(name, type.replace("TIMESTAMPTZ_NS", "TIMESTAMPTZ")) for name, type, *_ in rows])
        self._hides_rowid = any(column.name.lower() == "rowid" for column in columns)
        return columns

    def catalog_entry(self) -> CatalogEntry:
        table = self.relation
        found = self.run(self.sql(_ENTRY, the_table=table.name, the_schema=table.db, the_catalog=table.catalog))
        if not found:
            return CatalogEntry(is_view=True)
        size, native = found[0]
        if native and not self._hides_rowid:
            self.random = "HASH(rowid) / 18446744073709551616.0"  # The same sample, on any number of threads.
        # The size includes deleted rows, so it only proves that a table is small.
        return CatalogEntry(rows=size if native and size <= MAX_SCANNED_ROWS else None)

    def row_hash(self, values: Sequence[tuple[Column, Sql]]) -> Sql:
        hashed = [self.text(value) if column.sql_type in _HASHED_IN_HALVES else value for column, value in values]
        return exp.Anonymous(this="HASH", expressions=hashed)

    def execute(self, connection: Any, sql: str) -> Result:
        if is_function(connection):
            return super().execute(connection, sql)
        # DuckDB's own cursor is another session, which sees no temporary table. dbt's is shared, and must stay open.
        cursor = connection if hasattr(connection, "fetchall") else connection.cursor()
        with cancelled_after(self.timeout, cursor):
            return fetch(cursor, sql)
