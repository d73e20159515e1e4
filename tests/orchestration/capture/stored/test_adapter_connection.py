"""A stand-in for dbt-databricks, which closes its session to cancel a statement."""

from threading import Event
from types import SimpleNamespace

import duckdb
import pytest

from sentinel_dagster import Policy, SqlTable, profile
from sentinel_dagster.orchestration.capture.stored.dbt_adapter import AdapterConnection


class Connections:
    def __init__(self):
        self.database, self.connection = duckdb.connect(), SimpleNamespace(state="init")
        self.database.execute("create table slow as select 1 as n; create table quick as select '007' as code")
        self.open(self.connection)

    def get_thread_connection(self):
        return self.connection

    def open(self, connection):
        if connection.state != "open":
            connection.state, connection.handle = "open", SimpleNamespace(execute=self.database.execute, closed=Event())

    def close(self, connection):
        connection.state = "closed"

    def cancel(self, connection):
        connection.handle.closed.set()

    def add_query(self, sql, auto_begin=True):
        handle = self.connection.handle
        if handle.closed.wait(60 if "FROM slow" in sql else 0):
            raise RuntimeError("Attempting to execute on a closed connection")
        return self.connection, handle.execute(sql)


def test_after_a_timeout_the_next_table_is_read_and_from_the_cursor():
    connection = AdapterConnection(SimpleNamespace(connections=Connections()))  # It has no execute(), and so no agate.
    with pytest.raises(ValueError, match="A query was stopped after"):
        profile(SqlTable("slow", connection, dialect="some_new_database"), policy=Policy(query_timeout=1))
    found = profile(SqlTable("quick", connection, dialect="some_new_database"))
    assert (found.rows, found.columns["code"].type) == (1, "text")
