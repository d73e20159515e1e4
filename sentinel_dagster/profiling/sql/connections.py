"""Runs one statement through whatever kind of connection the user has."""

import os
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

Row = tuple[Any, ...]

_DRIVERS = {
    "duckdb": "duckdb",
    "snowflake": "snowflake",
    "bigquery": "bigquery",
    "databricks": "databricks",
    "redshift": "redshift",
    "trino": "trino",
    "postgres": "postgres",
    "psycopg": "postgres",
    "pg8000": "postgres",
    "sqlite": "sqlite",
    "mysql": "mysql",
    "oracle": "oracle",
    "mssql": "tsql",
    "clickhouse": "clickhouse",
}
"""A word in the full name of a connection's class, with the dialect that it stands for."""


class Result(NamedTuple):
    rows: list[Row]
    names: list[str]
    """The names of the columns. There are none where a function's rows don't carry them."""
    billed: int | None = None
    """The bytes that the database bills for, where it says."""


def dialect_of(connection: Any) -> str:
    """Gives the SQL dialect of a connection, or "" where its class doesn't tell."""
    if _is_sqlalchemy(connection, "Engine") or _is_sqlalchemy(connection, "Connection"):
        return str(connection.dialect.name)
    connection = _unwrapped(connection)
    classes = " ".join(f"{cls.__module__}.{cls.__name__}" for cls in type(connection).__mro__).lower()
    dialect = next((dialect for word, dialect in _DRIVERS.items() if word in classes), "")
    # Through Postgres' drivers, Redshift says that it is Postgres 8.
    version = getattr(getattr(connection, "info", None), "server_version", None) if dialect == "postgres" else None
    return "redshift" if version and version < 90_000 else dialect


def is_function(connection: Any) -> bool:
    return callable(connection) and not hasattr(connection, "cursor")


def belongs_to_its_thread(connection: Any) -> bool:
    """Says whether another thread may be refused the connection, or get another session through it."""
    return is_function(connection) or dialect_of(connection) in ("sqlite", "duckdb", "")


def abort(connection: Any) -> None:
    """Ends, from another thread, the wait for a statement: it shuts the socket, or interrupts a local database."""
    with suppress(Exception):  # The connection may have closed meanwhile.
        # The drivers that are written in Python keep their socket under one of these names.
        holder = getattr(connection, "_usock", None) or getattr(connection, "_sock", None) or connection
        if hasattr(holder, "fileno"):
            with socket.socket(fileno=os.dup(holder.fileno())) as duplicate:
                duplicate.shutdown(socket.SHUT_RDWR)
        else:
            (connection if hasattr(connection, "interrupt") else connection.cursor()).interrupt()


@contextmanager
def driver_connection(connection: Any) -> Iterator[Any]:
    """Gives the driver's own connection for a block. An SQLAlchemy engine lends one from its pool."""
    if _is_sqlalchemy(connection, "Engine"):
        with connection.connect() as lent:
            yield _unwrapped(lent)
    else:
        yield _unwrapped(connection)


def _unwrapped(connection: Any) -> Any:
    """Takes SQLAlchemy's wrappers off a connection. Even its "raw" connection is one."""
    raw = connection.connection if _is_sqlalchemy(connection, "Connection") else connection
    return getattr(raw, "dbapi_connection", raw)


def reported_transaction(connection: Any) -> bool | None:
    """Says whether the driver reports an open transaction. Gives None for a driver that doesn't tell."""
    status = getattr(getattr(connection, "info", None), "transaction_status", None)
    status = getattr(connection, "in_transaction", status)
    return None if status is None else bool(status)


def fetch(cursor: Any, sql: str, **options: Any) -> Result:
    cursor.execute(sql, **options)
    if not cursor.description:
        return Result([], [])
    return Result(result_of(cursor.fetchall()).rows, [column[0] for column in cursor.description])


def result_of(found: Any) -> Result:
    """Turns rows into plain tuples, whether they came as sequences or as mappings."""
    rows = list(found or ())
    first = rows[0] if rows else ()
    names = list(first.keys() if hasattr(first, "keys") else getattr(first, "_fields", ()))
    return Result(
        [tuple(row.values()) for row in rows] if isinstance(first, Mapping) else list(map(tuple, rows)), names
    )


@contextmanager
def cancelled_after(seconds: float, *handles: Any) -> Iterator[None]:
    """Cancels the statement that is still running by then, through the first cursor or connection that can."""
    ways = (getattr(handle, name, None) for handle in handles for name in ("interrupt", "cancel"))
    timer = threading.Timer(seconds, next(filter(None, ways), lambda: None))
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()  # A late cancellation must not hit the user's next statement.


def _is_sqlalchemy(connection: Any, cls: str) -> bool:
    return isinstance(connection, getattr(sys.modules.get("sqlalchemy"), cls, ()))
