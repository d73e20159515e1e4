"""BigQuery, which bills for the bytes of the columns that a query reads, whatever its LIMIT."""

import math
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sqlglot import exp

from ....records.errors import Unmeasurable
from ..columns import Column
from ..connections import Result, result_of
from ..syntax import Sql
from .base import TAG, CatalogEntry, Database, Partition, Size

MAX_SCANNED_BYTES = 10 << 30
"""The most bytes that `scan="auto"` reads in one statement."""
MAX_COUNTED_BYTES = 1 << 30
"""The most bytes that are read to count the rows of a table that isn't scanned."""

# The one hidden column that makes partitions is _PARTITIONTIME.
_COLUMNS = """
SELECT column_name, data_type, is_hidden, is_partitioning_column FROM COLUMNS
WHERE table_name = the_table ORDER BY ordinal_position NULLS LAST
"""
_REQUIRES_FILTER = """
SELECT option_value FROM TABLE_OPTIONS WHERE table_name = the_table AND option_name = 'require_partition_filter'
"""
_PARTITIONS = """
SELECT partition_id, total_rows, total_logical_bytes FROM PARTITIONS WHERE table_name = the_table AND total_rows > 0
"""
_ENTRY = "SELECT type, row_count, size_bytes FROM __TABLES__ WHERE table_id = the_table"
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
        query = super().select(*values, where=where).from_(self.relation.as_(TAG))
        if self.required_filter:  # dbt's merges meet the requirement in this way. Our own limits bound the cost.
            name = self.required_filter.reference.sql(self.dialect)
            query = query.where(exp.paren(exp.var(f"{name} IS NULL OR {name} IS NOT NULL")), copy=False)
        return query

    def columns(self) -> list[Column]:
        rows = self._about_table(_COLUMNS)
        columns = self.described([row for row in rows if row[2] == "NO"])
        self._partitioned_by = next((Column.of(row[0], row[1], self.dialect) for row in rows if row[3] == "YES"), None)
        if self._partitioned_by and ("true",) in self._about_table(_REQUIRES_FILTER):
            self.required_filter = self._partitioned_by
            return list(dict.fromkeys([*columns, self._partitioned_by]))
        return columns

    def catalog_entry(self) -> CatalogEntry:
        kind, rows, size = self._about_table(_ENTRY)[0]
        # The count lacks the rows that were only just streamed in, and a new table may have no others.
        return CatalogEntry(kind != _STORED_TABLE, int(rows), exact=rows > 0, bytes=int(size))

    def partitions(self, column: Column) -> Sequence[Partition] | None:
        return self._partitions if column == self._partitioned_by else None

    @cached_property
    def _partitions(self) -> list[Partition]:
        rows = self._about_table(_PARTITIONS)
        return [Partition(*_days_of(name), Size(n, size or 0)) for name, n, size in rows if name != "__NULL__"]

    def _about_table(self, template: str) -> list[tuple[Any, ...]]:
        """Runs a query of a view in the catalog of the table's dataset."""
        if not self.relation.db:
            raise Unmeasurable(f"The BigQuery table {self.name} needs its dataset: give dataset.table.")
        query, source = self.sql(template, the_table=self.relation.name), self.relation.copy()
        view = next(query.find_all(exp.Table))
        name = view.name if view.name.startswith("__") else f"INFORMATION_SCHEMA.{view.name}"
        source.set("this", exp.to_identifier(name, quoted=False))
        view.replace(source)
        return self.run(query)

    def scan_size(self, entry: CatalogEntry, condition: Sql | None, columns: Iterable[Column]) -> Size:
        whole = entry.bytes or 0
        billed = self._dry_run(self.select("*", where=condition)) if condition or entry.is_view else None
        # Under row-level security a dry run always gives 0 bytes, even for the whole table.
        billed = whole if billed is None or not (billed or self._dry_run(self.select("*"))) else billed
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
        return int(job.total_bytes_processed or 0)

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


def _days_of(partition: str) -> tuple[int, int]:
    """Gives the days that a partition such as 2024, 202403 or 2024033012 spans. Streamed rows may be of any day."""
    if not partition.isdecimal():
        return 0, sys.maxsize
    start = np.datetime64("-".join(filter(None, (partition[:4], partition[4:6], partition[6:8]))))
    first, end = np.array([start, start + 1], "datetime64[D]").astype(int).tolist()
    return first, end


def _is_client(connection: Any) -> bool:
    return hasattr(connection, "default_query_job_config")
