"""Any connection serves, and is left as it was found."""

import sqlite3
from contextlib import closing

import psycopg2
import psycopg2.extras
import pytest
import sqlalchemy

from sentinel_dagster import Policy, SqlTable, profile
from tests.support.databases import TRINO, Spy

FAILING = Policy(metrics={"bad": "sum(cast(word as int))", "good": "count(*)"})
SETTINGS = "select current_setting('statement_timeout'), current_setting('transaction_read_only')"


def on(*dialects):
    return pytest.mark.parametrize("database", dialects, indirect=True)


def run_on(connection):
    def run(sql):
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall()

    return run


@on("postgres")
@pytest.mark.parametrize("as_function", [False, True])
def test_a_failed_query_leaves_the_users_transaction_whole(database, as_function):
    database.load({"word": ["a"]})
    with closing(psycopg2.connect(database.url)) as connection:
        run = run_on(connection)
        run("insert into t values ('uncommitted') returning 1")
        table = SqlTable("t", run if as_function else connection, dialect="postgres")
        measured = profile(table, policy=FAILING)
        assert (measured.metrics, list(measured.metric_problems)) == ({"good": 2}, ["bad"])
        assert run(SETTINGS) == [("0", "off")]
        assert database.run("select count(*) from t") == [(1,)]
        connection.commit()
    assert database.run("select count(*) from t") == [(2,)]


@on("postgres")
@pytest.mark.parametrize("autocommit", [False, True])
def test_an_idle_connection_is_idle_afterwards(database, autocommit):
    database.load({"word": ["a"]})
    with closing(psycopg2.connect(database.url, cursor_factory=psycopg2.extras.RealDictCursor)) as connection:
        connection.autocommit = autocommit
        assert profile(SqlTable("t", connection), policy=FAILING).metrics == {"good": 1}
        assert (connection.info.transaction_status, connection.autocommit) == (0, autocommit)
        assert run_on(connection)("show statement_timeout") == [{"statement_timeout": "0"}]


@on("postgres")
def test_postgres_refuses_a_write_that_a_view_or_a_condition_hides(database):
    database.run("create sequence ids")
    with pytest.raises(psycopg2.errors.ReadOnlySqlTransaction):
        profile(database.load({"n": [1]}, where="nextval('ids') > 0"))


@pytest.mark.parametrize("sql", ["sum(n); drop table t", "(select max(n) from t)", "sum(pg_sleep(9))", "n", "drop t"])
@on("duckdb", "postgres")
def test_a_metric_that_is_not_one_aggregate_never_runs(database, sql):
    database.load({"n": [1]})
    spy = Spy(database)
    measured = profile(spy.table(), policy=Policy(metrics={"m": sql}, skip="distribution"))
    assert (list(measured.metric_problems), len(spy.reads())) == (["m"], 1)


@on("duckdb")
def test_duckdb_is_not_measured_in_an_open_transaction(database):
    table = database.load({"word": ["a"]})
    database.run("begin", "insert into t values ('b')")
    with pytest.raises(ValueError, match="commit before the table is measured"):
        profile(table, policy=FAILING)
    database.run("commit")
    assert profile(table, policy=FAILING).metrics == {"good": 2}


@on("duckdb")
def test_duckdb_finds_temporary_attached_and_searched_tables(database):
    database.run("create temp table a as select 1 n", "attach ':memory:' as other", "create table other.b as from a")
    database.run("create schema other.s", "create table other.s.c as from a", "use other.s")
    for name in ("a", "other.main.b", "c", "other.c", "S.C"):
        assert profile(SqlTable(name, database.connection)).rows == 1, name


@on("duckdb", "postgres", "sqlite")
def test_a_slow_query_is_stopped_and_the_connection_still_works(database):
    endless = "with recursive r(n) as (select 1 union all select n + 1 from r where n < 2000000000) select n from r"
    database.run(f"create view v as {endless}")
    with pytest.raises(ValueError, match=r"was stopped after 0.2 s. Raise Policy\(query_timeout"):
        profile(SqlTable("v", database.connection), policy=Policy(scan="full", query_timeout=0.2))
    assert database.run("select 1") == [(1,)]


@on("snowflake")
@pytest.mark.parametrize("connector", [4, 5])
def test_snowflake_gets_the_tag_and_the_timeout_with_each_statement(database, connector, monkeypatch):
    table, cursor, given = database.load({"n": [1]}), type(database.connection.cursor()), []
    execute = cursor.execute

    def fourth(self, sql, timeout=None, _statement_params=None):
        given.append((timeout, _statement_params))
        return execute(self, sql)

    def fifth(self, sql, *, statement_parameters=None, _statement_params=None, timeout=None, **others):
        assert _statement_params is None, "It is deprecated."
        return fourth(self, sql, timeout, statement_parameters)

    monkeypatch.setattr(cursor, "execute", fifth if connector == 5 else fourth)
    profile(table, policy=Policy(query_timeout=7))
    assert given[-4:] == [(7, {"QUERY_TAG": "sentinel_dagster"})] * 4


@on(*TRINO)
def test_trino_stops_a_slow_query_and_the_connection_still_works(database):
    numbers = ", ".join(f"unnest(sequence(1, 9000)) as t{n}(n{n})" for n in range(3))
    database.run(f"create view v as select n0 + n1 + n2 as n from {numbers}")
    with pytest.raises(ValueError, match="was stopped after 5"):
        profile(SqlTable("v", database.connection), policy=Policy(scan="full", query_timeout=5))
    assert database.run("select count(*) from system.runtime.queries where state = 'RUNNING'") == [(1,)]


@on("postgres")
def test_sqlalchemy_engines_and_connections(database):
    database.load({"100%": ["a"], ":word": ["b"]})
    engine = sqlalchemy.create_engine(database.url.replace("postgresql:", "postgresql+psycopg2:"))
    assert profile(SqlTable("t", engine)).rows == 1
    assert engine.pool.checkedout() == 0
    with engine.begin() as connection:
        connection.execute(sqlalchemy.text("insert into t values ('c', 'd')"))
        assert profile(SqlTable("t", connection)).rows == 2
    database.run("create view v as select * from t")
    with closing(engine.raw_connection()) as raw:
        assert profile(SqlTable("v", raw)).columns["100%"].type == "text"  # Only Postgres' own catalog tells.
    engine.dispose()
    assert database.run("select count(*) from t") == [(2,)]


@pytest.mark.parametrize("dialect", [None, "some_new_database"])
def test_another_dialect_gets_counts_and_schema(dialect):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(
            "create table t (n int, word text); insert into t values (1, null), (1, null), (2, 'a')"
        )
        measured = profile(SqlTable("t", connection, dialect=dialect))
    assert (measured.rows, measured.duplicates) == (3, 1)
    assert {name: (c.type, c.nulls) for name, c in measured.columns.items()} == {
        "n": ("number", 0),
        "word": ("text", 2),
    }


@on("duckdb")
def test_another_dialects_view_is_known_from_the_standard_catalog(database):
    database.load({"n": [1]})
    database.run("create view v as select * from t")
    found = [profile(SqlTable(name, database.connection, dialect="some_new_database")) for name in ("v", "main.v", "t")]
    assert [each.scan for each in found] == ["schema", "schema", "full"]


@on("duckdb")
def test_a_function_without_a_dialect_is_told_what_is_missing(database):
    database.load({"n": [1]})
    with pytest.raises(ValueError, match="give SqlTable a dialect"):
        profile(SqlTable("t", Spy(database)))
