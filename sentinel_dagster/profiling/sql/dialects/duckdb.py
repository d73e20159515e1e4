"""DuckDB and MotherDuck."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import exp

from ..columns import Column
from ..connections import Result, cancelled_after, fetch, is_function
from ..syntax import Sql, Type
from .base import MAX_SCANNED_ROWS, CatalogEntry, Database, Size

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
_SECONDS = {
    "zoned": "(EPOCH_US(CAST({0} AS TIMESTAMPTZ)) // 1000000)",  # The function takes no zoned nanoseconds.
    **dict.fromkeys(("plain", "date"), "(EPOCH_US({0}) // 1000000)"),
}
_ROW_GROUP = 122_880
_WITHIN_YEARS = """
CASE WHEN x > '9999-12-31' THEN CAST('9999-12-31' AS {0}) WHEN x < '0001-01-02' THEN CAST('0001-01-02' AS {0})
ELSE x END
"""
_HASHED_IN_HALVES = {Type.INT128, Type.UINT128, Type.DECIMAL, Type.UUID, Type.INTERVAL}
"""The types that are hashed as text, since DuckDB gives the 128-bit numbers 0 and -1 the same hash."""


class DuckDB(Database):
    without_nan = "NULLIF(x, 'NaN')"
    as_text = "CAST(x AS TEXT)"
    instant_type, wall_clock_type = "TIMESTAMPTZ", "TIMESTAMP"
    epoch_seconds = _SECONDS
    random = "RANDOM()"
    columnar = gives_dicts = True
    transaction_id = "SELECT txid_current()"
    _as_arrow = False

    def columns(self) -> list[Column]:
        rows = self.run(f"DESCRIBE {self.name}")
        # A pandas column with a zone gets this type, which sqlglot doesn't know.
        columns = self.described([(name, type.replace("TIMESTAMPTZ_NS", "TIMESTAMPTZ")) for name, type, *_ in rows])
        self._hides_rowid = any(column.name.lower() == "rowid" for column in columns)
        self._has_structs = any(map(self.has_fields, columns))
        return columns

    def catalog_entry(self) -> CatalogEntry:
        table = self.relation
        found = self.run(self.sql(_ENTRY, the_table=table.name, the_schema=table.db, the_catalog=table.catalog))
        if not found:
            return CatalogEntry(is_view=True)
        size, native = found[0]
        if native and not self._hides_rowid:
            self.plans_pruning = True
            self.random = "HASH(rowid) / 18446744073709551616.0"  # The same sample, on any number of threads.
        # The size includes deleted rows, so it only proves that a table is small.
        return CatalogEntry(rows=size if native and size <= MAX_SCANNED_ROWS else None)

    def pruned_size(self, entry: CatalogEntry, condition: Sql, columns: Iterable[Column]) -> Size:
        if not self.plans_pruning:
            return super().pruned_size(entry, condition, columns)
        # Zone maps skip whole row groups, so a table that isn't in the order of this column has all of them read.
        groups = self.run(self.select(exp.var(f"COUNT(DISTINCT rowid // {_ROW_GROUP})"), where=condition))[0][0]
        return self.scan_size(CatalogEntry(rows=groups * _ROW_GROUP, exact=True), None, columns)

    def sampled(self, column: Column, value: Sql) -> Sql:
        if column.type in ("date", "timestamp"):  # Python has no other years, and no infinity.
            type = "DATE" if column.type == "date" else "TIMESTAMPTZ" if column.has_zone else "TIMESTAMP"
            return self.sql(_WITHIN_YEARS.format(type), x=self.sql(f"CAST(x AS {type})", x=value))
        return super().sampled(column, value)

    def run_by_column(self, query: exp.Select) -> Sequence[Any]:
        """Fetches Arrow arrays, which is several times as fast as making rows of Python objects."""
        if is_function(self.table.connection) or self._has_structs:
            return super().run_by_column(query)
        self._as_arrow = True
        try:
            return self.run(query)[0]
        finally:
            self._as_arrow = False

    def row_hash(self, values: Sequence[tuple[Column, Sql]]) -> Sql:
        hashed = [self.text(value) if column.sql_type in _HASHED_IN_HALVES else value for column, value in values]
        return exp.Anonymous(this="HASH", expressions=hashed)

    def execute(self, connection: Any, sql: str) -> Result:
        if is_function(connection):
            return super().execute(connection, sql)
        # DuckDB's own cursor is another session, which sees no temporary table. dbt's is shared, and must stay open.
        cursor = connection if hasattr(connection, "fetchall") else connection.cursor()
        with cancelled_after(self.timeout, cursor):
            if not self._as_arrow:
                return fetch(cursor, sql)
            table = cursor.sql(sql).to_arrow_table()
            return Result([tuple(table.columns)], table.column_names)
