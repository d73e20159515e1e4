"""Databricks, and Spark SQL."""

import math
import re
from collections.abc import Iterable
from itertools import takewhile

from ...periods.grouped_sql import SPARK_SECONDS
from ..columns import Column
from ..syntax import Sql
from .base import CatalogEntry, Database, Size

_COUNTED_FROM_LOG = ("DELTA", "ICEBERG")
_COUNTED_FROM_FOOTERS = ("PARQUET", "ORC")
_PLANNED_SIZE = re.compile(r"sizeInBytes=([\d.]+) ([KMGTP]?)i?B")
"""Spark plans a table of unknown size as 8 EiB, which this doesn't match."""
_BYTES_OF_VALUE = 8


class Databricks(Database):
    without_nan = "NANVL(x, NULL)"
    as_text = "TO_JSON(x)"
    instant_type, wall_clock_type = "TIMESTAMP", "TIMESTAMP_NTZ"
    epoch_seconds = SPARK_SECONDS
    random = "RAND(0)"
    limit_stops_scan = False

    def columns(self) -> list[Column]:
        # The columns come first, then sections under headings. AS JSON would need runtime 16.2.
        rows = self.run(f"DESCRIBE TABLE EXTENDED {self.name}")
        columns = list(takewhile(lambda row: row[0] and row[1], rows))
        self._details = {name: str(value).upper() for name, value, *_ in rows[len(columns) :]}
        return self.described(columns)

    def catalog_entry(self) -> CatalogEntry:
        # Its row statistics date from the last ANALYZE, but Delta answers a count from its log.
        self.columnar = self._details.get("Provider") in _COUNTED_FROM_LOG
        return CatalogEntry(is_view=self._details.get("Type", "VIEW") in ("VIEW", "METRIC_VIEW", "FOREIGN"))

    def scan_size(self, entry: CatalogEntry, condition: Sql | None, columns: Iterable[Column]) -> Size:
        """Asks the planner for the size of files such as CSV, whose rows can only be counted by reading them all."""
        if self._details.get("Provider") not in (*_COUNTED_FROM_LOG, *_COUNTED_FROM_FOOTERS):
            plan = self.run(f"EXPLAIN COST {self.select('*', where=condition).sql(self.dialect)}")
            if sizes := _PLANNED_SIZE.findall(str(plan)):
                size = int(float(sizes[-1][0]) * 1024 ** " KMGTP".index(sizes[-1][1] or " "))
                return Size(math.ceil(size / _BYTES_OF_VALUE / len(list(columns))), size)
        return super().scan_size(entry, condition, columns)

    def may_skip_by(self, column: Column) -> bool:
        # The description lists the partitioning and clustering columns once more, under headings of their own.
        return column.name in self._details

    def comparable(self, column: Column, value: Sql) -> Sql:
        return self.text(value) if column.type == "other" else super().comparable(column, value)
