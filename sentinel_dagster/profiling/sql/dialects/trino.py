"""Trino."""

from sqlglot import exp

from ..columns import Column
from ..syntax import Sql
from .base import CatalogEntry, Database

_TYPE = """
SELECT table_type FROM information_schema.tables
WHERE table_schema = LOWER(the_schema) AND table_name = LOWER(the_table)
"""
_WITHOUT_ZONE = "DATE_DIFF('second', TIMESTAMP '1970-01-01 00:00:00', CAST({0} AS TIMESTAMP(6)))"
_SECONDS = {"zoned": "TO_UNIXTIME({0})", "plain": _WITHOUT_ZONE, "date": _WITHOUT_ZONE}


class Trino(Database):
    without_nan = "IF(IS_NAN(x), NULL, x)"
    instant_type, wall_clock_type = "TIMESTAMP(6) WITH TIME ZONE", "TIMESTAMP(6)"
    epoch_seconds = _SECONDS
    random = "RANDOM()"

    def columns(self) -> list[Column]:
        return self.described(self.run(f"DESCRIBE {self.name}"))

    def catalog_entry(self) -> CatalogEntry:
        table = self.relation
        query = self.sql(_TYPE, the_schema=table.db or exp.var("CURRENT_SCHEMA"), the_table=table.name)
        next(query.find_all(exp.Table)).set("catalog", table.args.get("catalog"))
        if self.run(query) != [("BASE TABLE",)]:
            return CatalogEntry(is_view=True)
        # The row that names no column has the table's estimate, which is null where the connector has none.
        rows = next((row[4] for row in self.run(f"SHOW STATS FOR {self.name}") if row[0] is None), None)
        return CatalogEntry(rows=None if rows is None else int(rows))

    def value(self, column: Column) -> Sql:
        # Each value has its own zone, in which the driver can't tell the two passes of an hour that repeats.
        return self.sql("x AT TIME ZONE 'UTC'", x=column.reference) if column.has_zone else super().value(column)

    def sampled(self, column: Column, value: Sql) -> Sql:
        if column.type in ("date", "timestamp"):  # Python has no other years.
            return self.sql("CASE WHEN x BETWEEN DATE '0001-01-02' AND DATE '9999-12-30' THEN x END", x=value)
        return super().sampled(column, value)
