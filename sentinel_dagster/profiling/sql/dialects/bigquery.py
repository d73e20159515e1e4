"""BigQuery, which bills for the bytes of the columns that a query reads, whatever its LIMIT."""

import math
from typing import Any

from sqlglot import exp

from ....records.errors import Unmeasurable
from ..columns import Column
from ..connections import Result, result_of
from ..syntax import Sql
from .base import MAX_SCANNED_ROWS, TAG, CatalogEntry, Database

MAX_SCANNED_BYTES = 10 << 30
"""The most that `scan="auto"` reads in one statement."""

_COLUMNS = """
SELECT column_name, data_type FROM source WHERE table_name = the_table AND is_hidden = 'NO' ORDER BY ordinal_position
"""
_ENTRY = "SELECT type, row_count, size_bytes FROM source WHERE table_id = the_table"
_STORED_TABLE = 1
_SECONDS = {"zoned": "UNIX_SECONDS({0})", **dict.fromkeys(("plain", "date"), "UNIX_SECONDS(TIMESTAMP({0}))")}


class BigQuery(Database):
    without_nan = "IF(IS_NAN(x), NULL, x)"
    as_text = "TO_JSON_STRING(x)"
    instant_type, wall_clock_type = "TIMESTAMP", "DATETIME"
    epoch_seconds = _SECONDS
    random = "RAND()"  # TABLESAMPLE would cost less, but takes whole blocks, whose rows resemble each other.
    gives_dicts = True
    _bytes = 0

    def select(self, *values: Sql | str, where: Sql | None = None) -> exp.Select:
        # Without an alias, a column that is named like its table would stand for the whole row.
        return super().select(*values, where=where).from_(self.relation.as_(TAG))

    def columns(self) -> list[Column]:
        return self.described(self._about_table(_COLUMNS, "INFORMATION_SCHEMA.COLUMNS"))

    def catalog_entry(self) -> CatalogEntry:
        kind, rows, size = self._about_table(_ENTRY, "__TABLES__")[0]
        self._bytes = int(size)
        return CatalogEntry(kind != _STORED_TABLE, int(rows), exact=True)

    def _about_table(self, template: str, view: str) -> list[tuple[Any, ...]]:
        if not self.relation.db:
            raise Unmeasurable(f"The BigQuery table {self.name} needs its dataset: give dataset.table.")
        source = self.relation.copy()
        source.set("this", exp.to_identifier(view, quoted=False))
        query = self.sql(template, the_table=self.relation.name)
        next(query.find_all(exp.Table)).replace(source)
        return self.run(query)

    def is_small(self, entry: CatalogEntry, condition: Sql | None) -> bool:
        billed = None if condition is None else self._billed(self.select("*", where=condition))
        billed = self._bytes if billed is None else billed
        return billed <= MAX_SCANNED_BYTES and (entry.rows or 0) * billed <= MAX_SCANNED_ROWS * self._bytes

    def skips_to(self, entry: CatalogEntry, column: Column, condition: Sql, is_declared: bool) -> bool:
        return self.is_small(entry, condition)  # A dry run knows the partitions.

    def counts_cheaply(self, query: exp.Select) -> bool:
        return (billed := self._billed(query)) is not None and billed <= MAX_SCANNED_BYTES

    def _billed(self, query: exp.Select) -> int | None:
        """The bytes that a query would read, from a dry run, which is free. Only a client can make one."""
        client = self.table.connection
        if not _is_client(client):
            return None
        job = client.query(query.sql(self.dialect), job_config=self._job_config(client, dry_run=True))
        return int(job.total_bytes_processed)

    def execute(self, connection: Any, sql: str) -> Result:
        if not _is_client(connection):
            return super().execute(connection, sql)
        return result_of(connection.query(sql, job_config=self._job_config(connection)).result())

    def _job_config(self, client: Any, *, dry_run: bool = False) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        labels = getattr(client.default_query_job_config, "labels", {}) | {"tool": TAG}
        timeout = math.ceil(self.timeout * 1000)
        return QueryJobConfig(labels=labels, job_timeout_ms=timeout, dry_run=dry_run, use_query_cache=not dry_run)


def _is_client(connection: Any) -> bool:
    return hasattr(connection, "default_query_job_config")
