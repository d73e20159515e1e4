"""Holds what differs between databases. Each has a subclass of `Database`, and a line here."""

from ..connections import dialect_of
from ..table import SqlTable
from .base import Database
from .bigquery import BigQuery
from .databricks import Databricks
from .duckdb import DuckDB
from .postgres import Postgres
from .redshift import Redshift
from .snowflake import Snowflake
from .sqlite import SQLite
from .trino import Trino

_DATABASES: dict[str, type[Database]] = {
    "bigquery": BigQuery,
    "databricks": Databricks,
    "duckdb": DuckDB,
    "postgres": Postgres,
    "redshift": Redshift,
    "snowflake": Snowflake,
    "sqlite": SQLite,
    "trino": Trino,
}
_OTHER_NAMES = {
    "postgresql": "postgres",
    "motherduck": "duckdb",
    "ducklake": "duckdb",
    "spark": "databricks",
    "mariadb": "mysql",
    "mssql": "tsql",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "awsathena": "athena",
}
"""The names that SQLAlchemy, dbt and dlt use for these dialects."""


def database_of(table: SqlTable, timeout: float) -> Database:
    """Gives the `Database` for a table's dialect, without running a query."""
    name = (table.dialect or dialect_of(table.connection)).lower()
    name = _OTHER_NAMES.get(name, name)
    return _DATABASES.get(name, Database)(table, name, timeout)
