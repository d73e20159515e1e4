"""Amazon Redshift."""

from functools import cached_property
from typing import Any

from ..columns import Column
from ..connections import Result
from ..syntax import Sql, Type
from .base import CatalogEntry
from .postgres import PostgresSessions

# Redshift lowers even quoted names, unless it is set not to.
_THE_TABLE = """
LOWER(database_name) = LOWER(the_catalog) AND LOWER(schema_name) = LOWER(the_schema)
AND LOWER(table_name) = LOWER(the_table)
"""
_COLUMNS = f"SELECT column_name, data_type FROM svv_all_columns WHERE {_THE_TABLE} ORDER BY ordinal_position"
_TYPE = f"SELECT table_type FROM svv_all_tables WHERE {_THE_TABLE}"
_SORT_KEY = f"SELECT column_name FROM svv_redshift_columns WHERE {_THE_TABLE} AND ABS(sortkey) = 1"
_AS_TEXT = {Type.SUPER: "JSON_SERIALIZE(x)", Type.GEOMETRY: "ST_AsEWKT(x)", Type.GEOGRAPHY: "ST_AsEWKT(x)"}
# EXTRACT(EPOCH …) gives four bytes, which overflow in 2038.
_SINCE_1970 = "DATEDIFF(second, CAST('1970-01-01' AS TIMESTAMP), {})"
_SECONDS = {
    "zoned": _SINCE_1970.format("{0} AT TIME ZONE 'UTC'"),
    **dict.fromkeys(("plain", "date"), _SINCE_1970.format("CAST({0} AS TIMESTAMP)")),
}


class Redshift(PostgresSessions):
    """A table in Redshift. Its rows are counted, since only superusers may read the catalog's sizes."""

    without_nan = "CASE WHEN CAST(x AS VARCHAR) <> 'NaN' THEN x END"
    epoch_seconds = _SECONDS
    columnar, limit_stops_scan = True, False
    transaction_id = "SELECT SYSDATE"

    def columns(self) -> list[Column]:
        return self.described(self.run(self.sql(_COLUMNS, **self._names)))

    def catalog_entry(self) -> CatalogEntry:
        kinds = [kind.upper() for (kind,) in self.run(self.sql(_TYPE, **self._names))]
        return CatalogEntry(is_view=not any("TABLE" in kind and "EXTERNAL" not in kind for kind in kinds))

    @cached_property
    def _names(self) -> dict[str, str]:
        catalog, schema = self.relation.catalog, self.relation.db
        if not catalog:
            # These run on the leader node alone, and so can't be part of a query of the catalog.
            catalog, current = self.run("SELECT current_database() AS d, current_schema() AS s")[0]
            schema = schema or current
        return {"the_catalog": catalog, "the_schema": schema, "the_table": self.relation.name}

    def may_skip_by(self, column: Column) -> bool:
        return column.name.lower() in (name.lower() for (name,) in self.run(self.sql(_SORT_KEY, **self._names)))

    def comparable(self, column: Column, value: Sql) -> Sql:
        return super().comparable(column, self.sql(_AS_TEXT.get(column.sql_type, "x"), x=value))

    def execute_safely(self, connection: Any, sql: str) -> Result:
        self.refuse_open_transaction(connection)  # It has no savepoints.
        return self.in_own_transaction(connection, sql)
