"""Real databases to put tables into. Snowflake is fakesnow, which runs its SQL on DuckDB."""

import sqlite3
import uuid
from contextlib import closing, contextmanager

import duckdb
import pyarrow as pa
import pytest
from sqlglot import exp

from sentinel_dagster import SqlTable

TRINO = [pytest.param("trino", marks=pytest.mark.trino)]
"""Its tests are left out unless `.ci/trino` runs them."""
DATABASES = ["duckdb", "postgres", "snowflake", *TRINO]

_TRINO_TYPES = {
    "text": "varchar",
    "text[]": "array(varchar)",
    "bytea": "varbinary",
    "timestamp": "timestamp(6)",
    "timestamptz": "timestamp(6) with time zone",
}


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def run(self, *statements):
        """The rows of the last statement."""
        cursor = self.connection if self.dialect == "duckdb" else self.connection.cursor()
        for statement in statements:
            cursor.execute(statement)
            # Trino's statement ends only once it is fetched, and its rows are lists.
            rows = list(map(tuple, cursor.fetchall())) if cursor.description else None
        return rows

    def load(self, columns, name="t", **options):
        """A new table with these Arrow columns."""
        table = pa.table(columns)
        if self.dialect == "duckdb":
            self.run(f"drop table if exists {name}")
            self.connection.from_arrow(table).create(name)
        else:
            types = ", ".join(f"{self.quoted(f.name)} {self._type(f.type)}" for f in table.schema)
            self.run(f"drop table if exists {name}", f"create table {name} ({types})")
            rows = [tuple(map(self._literal, row.values(), table.schema.types)) for row in table.to_pylist()]
            if rows:
                self.run(f"insert into {name} values " + ", ".join(f"({', '.join(row)})" for row in rows))
        return SqlTable(name, self.connection, **options)

    def quoted(self, name):
        return exp.to_identifier(name, quoted=True).sql(self.dialect)

    def _type(self, type):
        name = self._postgres_type(type)
        return _TRINO_TYPES.get(name, name) if self.dialect == "trino" else name

    def _postgres_type(self, type):
        if pa.types.is_timestamp(type):
            return "timestamptz" if type.tz else "timestamp"
        if pa.types.is_list(type):
            return "text[]"
        types = {"int64": "bigint", "double": "double precision", "bool": "boolean", "date32[day]": "date"}
        return (types | {"binary": "bytea", "decimal128(9, 2)": "decimal(9, 2)"}).get(str(type), "text")

    def _literal(self, value, type):
        if value is None:
            return "null"
        if self.dialect == "trino" and isinstance(value, bytes):
            return f"x'{value.hex()}'"
        if self.dialect == "trino" and isinstance(value, list):
            return f"array[{', '.join(self._literal(each, type.value_type) for each in value)}]"
        if isinstance(value, float):
            value = {"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN"}.get(str(value), value)
        if isinstance(value, list | bytes):
            return self.connection.cursor().mogrify(f"%s::{self._type(type)}", [value]).decode()
        text = exp.Literal.string(value).sql(self.dialect)
        return text if self.dialect == "sqlite" else f"cast({text} as {self._type(type)})"


@contextmanager
def connected(dialect, request):
    """An empty database. Postgres' connection commits each statement."""
    if dialect == "postgres":
        import psycopg2

        schema = f"test_{uuid.uuid4().hex}"
        url = f"{request.getfixturevalue('postgres_server')}/postgres?options=-csearch_path%3D{schema}"
        with closing(psycopg2.connect(url)) as connection:
            connection.autocommit = True
            database = Database(dialect, connection)
            database.url = url
            database.run(f"create schema {schema}")
            yield database
    elif dialect == "trino":
        import trino

        where = {"port": request.getfixturevalue("trino_port"), "schema": f"test_{uuid.uuid4().hex}"}
        session = {"user": "test", "catalog": "memory", "timezone": "America/New_York"}
        with closing(trino.dbapi.connect(host="127.0.0.1", **where, **session)) as connection:
            database = Database(dialect, connection)
            database.run(f"create schema {where['schema']}")
            yield database
    elif dialect == "snowflake":
        import fakesnow
        import snowflake.connector

        with fakesnow.patch(), snowflake.connector.connect(database="db", schema="public") as connection:
            yield Database(dialect, connection)
    else:
        with closing({"duckdb": duckdb, "sqlite": sqlite3}[dialect].connect(":memory:")) as connection:
            yield Database(dialect, connection)


class Spy:
    """A database as a plain function, which keeps the statements that it ran."""

    def __init__(self, database):
        self.database, self.statements = database, []

    def __call__(self, sql):
        self.statements.append(sql)
        return self.database.run(sql)

    def table(self, name="t", **options):
        return SqlTable(name, self, dialect=self.database.dialect, **options)

    def reads(self, name="t"):
        """The statements that read rows of the table."""
        source = f'from "{name}"'
        return [sql for sql in self.statements if source in sql.lower() and not sql.startswith("EXPLAIN")]
