"""Databricks, and Spark SQL."""

from itertools import takewhile

from ...periods.grouped_sql import SPARK_SECONDS
from ..columns import Column
from ..syntax import Sql
from .base import CatalogEntry, Database


class Databricks(Database):
    without_nan = "NANVL(x, NULL)"
    as_text = "TO_JSON(x)"
    instant_type, wall_clock_type = "TIMESTAMP", "TIMESTAMP_NTZ"
    epoch_seconds = SPARK_SECONDS
    random = "RAND(0)"

    def columns(self) -> list[Column]:
        # The columns come first, then sections under headings. AS JSON would need runtime 16.2.
        rows = self.run(f"DESCRIBE TABLE EXTENDED {self.name}")
        columns = list(takewhile(lambda row: row[0] and row[1], rows))
        self._details = {name: str(value).upper() for name, value, *_ in rows[len(columns) :]}
        return self.described(columns)

    def catalog_entry(self) -> CatalogEntry:
        # Its row statistics date from the last ANALYZE, but Delta answers a count from its log.
        self.columnar = self._details.get("Provider") == "DELTA"
        return CatalogEntry(is_view=self._details.get("Type", "VIEW") in ("VIEW", "METRIC_VIEW", "FOREIGN"))

    def may_skip_by(self, column: Column) -> bool:
        # The description lists the partitioning and clustering columns once more, under headings of their own.
        return column.name in self._details

    def comparable(self, column: Column, value: Sql) -> Sql:
        return self.text(value) if column.type == "other" else super().comparable(column, value)
