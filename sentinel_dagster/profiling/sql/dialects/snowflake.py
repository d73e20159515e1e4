"""Snowflake."""

import inspect
import json
import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

from sqlglot import exp

from ..columns import Column
from ..connections import Result, fetch, is_function
from ..syntax import Sql, Type
from .base import TAG, CatalogEntry, Database, Size

_ENTRY = """
SELECT table_type, row_count, bytes FROM information_schema.tables
WHERE table_schema = the_schema AND table_name = the_table
"""
_AS_TEXT = {Type.GEOGRAPHY: "ST_ASWKT(x)", Type.GEOMETRY: "ST_ASWKT(x)", Type.VECTOR: "CAST(x AS ARRAY)"}
_SECONDS = {
    **dict.fromkeys(("zoned", "plain"), "DATE_PART(EPOCH_SECOND, {0})"),
    "date": "DATE_PART(EPOCH_SECOND, CAST({0} AS TIMESTAMP_NTZ))",
}


class Snowflake(Database):
    without_nan = "NULLIF(x, CAST('NaN' AS DOUBLE))"
    instant_type, wall_clock_type = "TIMESTAMP_TZ", "TIMESTAMP_NTZ"
    random = "UNIFORM(CAST(0 AS DOUBLE), CAST(1 AS DOUBLE), RANDOM(0))"
    epoch_seconds = _SECONDS
    columnar = plans_pruning = True

    def columns(self) -> list[Column]:
        return self.described(self.run(f"DESCRIBE TABLE {self.name}"))  # This describes a view too.

    def catalog_entry(self) -> CatalogEntry:
        table = self.relation
        query = self.sql(_ENTRY, the_schema=table.db or self.sql("CURRENT_SCHEMA()"), the_table=table.name)
        next(query.find_all(exp.Table)).set("catalog", table.args.get("catalog"))
        kind, *numbers = next(iter(self.run(query)), ("VIEW", None, None))
        rows, size = (None if number is None else int(number) for number in numbers)
        return CatalogEntry(kind in ("VIEW", "EXTERNAL TABLE"), rows, exact=True, bytes=size)

    def pruned_size(self, entry: CatalogEntry, condition: Sql, columns: Iterable[Column]) -> Size:
        plan = self.run(f"EXPLAIN USING JSON {self.select('*', where=condition).sql(self.dialect)}")[0][0]
        sizes = json.loads(plan)["GlobalStats"]
        share = sizes["partitionsAssigned"] / max(sizes["partitionsTotal"], 1)
        return Size(math.ceil((entry.rows or 0) * share), sizes["bytesAssigned"])

    def comparable(self, column: Column, value: Sql) -> Sql:
        return super().comparable(column, self.sql(_AS_TEXT.get(column.sql_type, "x"), x=value))

    def row_hash(self, values: Sequence[tuple[Column, Sql]]) -> Sql:
        return exp.Anonymous(this="HASH", expressions=[value for _, value in values])

    def execute(self, connection: Any, sql: str) -> Result:
        if not is_function(connection):
            with closing(connection.cursor()) as cursor:
                if hasattr(cursor, "sfqid"):  # Snowflake's own driver, which sets these for one statement alone.
                    # Connector 4 has only the second name, and connector 5 warns of it.
                    is_public = "statement_parameters" in inspect.signature(cursor.execute).parameters
                    tag = {"statement_parameters" if is_public else "_statement_params": {"QUERY_TAG": TAG}}
                    return fetch(cursor, sql, timeout=math.ceil(self.timeout), **tag)
        return super().execute(connection, sql)
