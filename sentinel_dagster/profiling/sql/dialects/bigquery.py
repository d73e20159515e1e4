"""BigQuery, which bills for the bytes of the columns that a query reads, whatever its LIMIT."""

import math
from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from ....records.errors import Unmeasurable
from ..columns import Column
from ..connections import Result, result_of
from ..syntax import Sql
from .base import TAG, CatalogEntry, Database, Size

MAX_SCANNED_BYTES = 10 << 30
"""The most bytes that `scan="auto"` reads in one statement."""
MAX_COUNTED_BYTES = 1 << 30
"""The most bytes that are read to count the rows of a table that isn't scanned."""

_COLUMNS = """
SELECT column_name, data_type FROM source WHERE table_name = the_table AND is_hidden = 'NO' ORDER BY ordinal_position
"""
_ENTRY = "SELECT type, row_count, size_bytes FROM source WHERE table_id = the_table"
_STORED_TABLE = 1
_SECONDS = {"zoned": "UNIX_SECONDS({0})", **dict.fromkeys(("plain", "date"), "UNIX_SECONDS(TIMESTAMP({0}, 'UTC'))")}


class BigQuery(Database):
    without_nan = "IF(IS_NAN(x), NULL, x)"
    as_text = "TO_JSON_STRING(x)"
    instant_type, wall_clock_type = "TIMESTAMP", "DATETIME"
    epoch_seconds = _SECONDS
    random = "RAND()"  # TABLESAMPLE would cost less, but takes whole blocks, whose rows resemble each other.
    gives_dicts = plans_pruning = sizes_views = True

    def select(self, *values: Sql | str, where: Sql | None = None) -> exp.Select:
        # Without an alias, a column that is named like its table would stand for the whole row.
        return super().select(*values, where=where).from_(self.relation.as_(TAG))

    def columns(self) -> list[Column]:
        return self.described(self._about_table(_COLUMNS, "INFORMATION_SCHEMA.COLUMNS"))

    def catalog_entry(self) -> CatalogEntry:
        kind, rows, size = self._about_table(_ENTRY, "__TABLES__")[0]
        return CatalogEntry(kind != _STORED_TABLE, int(rows), exact=True, bytes=int(size))

    def _about_table(self, template: str, view: str) -> list[tuple[Any, ...]]:
        if not self.relation.db:
            raise Unmeasurable(f"The BigQuery table {self.name} needs its dataset: give dataset.table.")
        source = self.relation.copy()
        source.set("this", exp.to_identifier(view, quoted=False))
        query = self.sql(template, the_table=self.relation.name)
        next(query.find_all(exp.Table)).replace(source)
        return self.run(query)

    def scan_size(self, entry: CatalogEntry, condition: Sql | None, columns: Iterable[Column]) -> Size:
        whole = entry.bytes or 0
        billed = self._dry_run(self.select("*", where=condition)) if condition or entry.is_view else None
        billed = whole if billed is None else billed
        return Size((entry.rows or 0) * billed // max(whole, 1), billed)

    def is_too_large(self, size: Size) -> bool:
        return super().is_too_large(size) or size.bytes > self._within_users_limit(MAX_SCANNED_BYTES)

    def counts_cheaply(self, query: exp.Select) -> bool:
        return (billed := self._dry_run(query)) is not None and billed <= self._within_users_limit(MAX_COUNTED_BYTES)

    def _within_users_limit(self, size: int) -> int:
        """Gives the size, or the client's `maximum_bytes_billed` if that is lower: a larger query would only fail."""
        defaults = getattr(self.table.connection, "default_query_job_config", None)
        return min(size, getattr(defaults, "maximum_bytes_billed", None) or size)

    def _dry_run(self, query: exp.Select) -> int | None:
        """Gives the bytes that a query would read, which costs nothing. Only a client can ask that."""
        if not _is_client(self.table.connection):
            return None
        with self.watched() as client:
            job = client.query(query.sql(self.dialect), job_config=self._job_config(client, dry_run=True))
        return int(job.total_bytes_processed)

    def execute(self, connection: Any, sql: str) -> Result:
        if not _is_client(connection):
            return super().execute(connection, sql)
        job = connection.query(sql, job_config=self._job_config(connection))
        return result_of(job.result())._replace(billed=job.total_bytes_billed)

    def _job_config(self, client: Any, *, dry_run: bool = False) -> Any:
        from google.cloud.bigquery import QueryJobConfig

        labels = getattr(client.default_query_job_config, "labels", {}) | {"tool": TAG}
        timeout = math.ceil(self.timeout * 1000)
        return QueryJobConfig(labels=labels, job_timeout_ms=timeout, dry_run=dry_run, use_query_cache=not dry_run)


def _is_client(connection: Any) -> bool:
    return hasattr(connection, "default_query_job_config")
