"""How much of a table is read, and what the checks make of one that isn't scanned."""

import uuid
from datetime import date, timedelta
from types import SimpleNamespace

import pytest
from google.cloud import bigquery

from sentinel_dagster import Policy, Profile, Sentinel, SqlTable, profile
from sentinel_dagster.profiling import profile_partitions
from sentinel_dagster.profiling.sql import dialects
from tests.profiling.splits import DAYS
from tests.support.databases import DATABASES, TRINO, Spy

LIMIT = 5_000


def on(*dialects):
    return pytest.mark.parametrize("database", dialects, indirect=True)


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    for module in (
        dialects.base,
        dialects.duckdb,
    ):
        monkeypatch.setattr(module, "MAX_SCANNED_ROWS", LIMIT)


def fill(database, rows):
    """A hundredth of the rows are of 30 March."""
    numbers = f"with recursive r(n) as (select 1 union all select n + 1 from r where n < {rows}) select n from r"
    day = "case when n % 100 = 0 then '2024-03-30' else '2024-01-01' end"
    if database.dialect != "sqlite":
        numbers, day = f"select n from generate_series(1, {rows}) as g(n)", f"cast({day} as date)"
    select = f"select n, {day} as day, case when n % 10 > 0 then 'a' end as word from ({numbers}) as x"
    database.run("drop table if exists t", f"create table t as {select}")
    return SqlTable("t", database.connection)


@on(*DATABASES, "sqlite")
def test_only_the_schema_of_a_view_is_read_unless_the_policy_says_so(database):
    database.load({"n": [1, 2]})
    database.run("create view v as select * from t")
    spy = Spy(database)
    measured = profile(spy.table("v"))
    assert (measured.scan, measured.rows, [c.type for c in measured.columns.values()]) == ("schema", None, ["number"])
    assert spy.reads("v") == []
    assert "it is a view" in measured.notes[0] and 'scan="full"' in measured.notes[1]
    scanned = profile(spy.table("v"), policy=Policy(scan="full"))
    assert (scanned.scan, scanned.rows, scanned.notes) == ("full", 2, ("Every row was scanned in the database.",))


@on("duckdb", "snowflake")
@pytest.mark.parametrize("rows, scan", [(LIMIT + 1, "auto"), (10, "metadata")])
def test_a_table_that_is_not_scanned_has_rows_and_schema(database, rows, scan):
    database.load({"n": [1.5] * 10})
    if rows > 10:
        database.run(f"insert into t select 1 from {', '.join(f't as t{n}' for n in range(4))} limit {rows - 10}")
    spy = Spy(database)
    measured = profile(spy.table(), policy=Policy(scan=scan))
    [column] = measured.columns.values()
    assert (measured.scan, measured.rows, measured.duplicates, column.nulls) == ("counts", rows, None, None)
    assert not any('"n"' in sql.lower() for sql in spy.reads())


@on("duckdb")
def test_deleted_rows_do_not_make_a_table_large(database):
    table = fill(database, 2 * LIMIT)
    database.run("delete from t where n > 10")
    assert (profile(table).scan, profile(table).rows) == ("full", 10)


@on("postgres")
def test_postgres_sizes_a_table_that_was_never_analysed(database):
    spy = Spy(database)
    fill(database, 10 * LIMIT)
    assert profile(spy.table()).rows is None
    database.run("analyze t")
    measured = profile(spy.table())
    assert (measured.rows, spy.reads()) == (None, [])
    # A running count that is reported after the analysis is added to it, and then there is no estimate.
    assert measured.estimated_rows in (10 * LIMIT, None)
    database.run("truncate t")
    assert profile(spy.table(), policy=Policy(scan="metadata")).rows == 0
    assert profile(fill(database, 100)).scan == "full"


@on("postgres")
@pytest.mark.parametrize("then", ["select 1", "analyze t", "vacuum (truncate false) t"])
def test_a_catalog_that_counts_no_rows_after_a_delete_shows_an_empty_table(database, then):
    table, policy, flush = fill(database, 1_000), Policy(scan="metadata"), "select pg_stat_force_next_flush()"
    database.run("alter table t set (autovacuum_enabled = false)", flush, "delete from t", flush, then)
    assert profile(table, policy=policy).rows == 0
    role = f"reader_{uuid.uuid4().hex}"
    [(schema,)] = database.run("select current_schema()")
    database.run(f"create role {role}", f"grant usage on schema {schema} to {role}", f"set role {role}")
    assert profile(table, policy=policy).rows == 0
    database.run("reset role", "begin", "insert into t values (1)")  # The catalog hasn't counted this row yet.
    assert profile(table, policy=policy).rows is None


@on("postgres")
def test_the_rows_of_tables_that_inherit_count_towards_the_size(database):
    fill(database, 10 * LIMIT)
    database.run("create table hypertable (like t)", "alter table t inherit hypertable", "analyze t")
    measured = profile(SqlTable("hypertable", database.connection))
    assert measured.rows is None and "too large" in measured.notes[0]


@on(*TRINO)
def test_trinos_statistics_of_no_rows_show_an_empty_table(database):
    database.run("create table t as select 1 as n with no data")

    def run(sql):  # The memory connector keeps none.
        return [(None, None, None, None, 0.0)] if sql.startswith("SHOW STATS") else database.run(sql)

    table = SqlTable("t", run, dialect="trino")
    assert profile(table, policy=Policy(scan="metadata")).rows == 0
    database.run("insert into t values 1")
    assert profile(table, policy=Policy(scan="metadata")).rows is None


@on("postgres")
def test_postgres_scans_a_partition_only_where_it_can_skip_the_rest(database):
    table = fill(database, 10 * LIMIT)
    database.run("analyze t")
    assert profile_partitions(table, "day", DAYS)["2024-03-30"].scan == "schema"
    database.run(
        "create table parted (like t) partition by range (day)",
        "create table early partition of parted for values from (minvalue) to ('2024-03-01')",
        "create table late partition of parted for values from ('2024-03-01') to (maxvalue)",
        "insert into parted select * from t",
        "select pg_stat_force_next_flush()",  # Rows that are reported after the analysis are counted twice.
        "analyze parted",
    )
    parted = SqlTable("parted", database.connection)
    assert profile_partitions(parted, "day", DAYS)["2024-03-30"].rows == LIMIT / 10
    assert profile(parted).estimated_rows >= 10 * LIMIT


@on("duckdb", "sqlite")
def test_a_small_partition_of_a_large_table_is_scanned(database):
    table = fill(database, 2 * LIMIT)
    assert profile(table).scan != "full"
    measured = profile_partitions(table, "day", DAYS)["2024-03-30"]
    assert (measured.scan, measured.rows) == ("full", LIMIT / 50)


@on("duckdb")
def test_a_large_partition_is_only_counted(database):
    table, parts = fill(database, 2 * LIMIT), {"a": "a", "b": "b"}
    found = profile_partitions(table, "word", parts)
    assert [(each.scan, each.rows) for each in found.values()] == [("counts", 1.8 * LIMIT), ("counts", 0)]
    assert profile_partitions(table, "word", parts, policy=Policy(scan="metadata"))["a"].scan == "schema"


@on("duckdb", "postgres")
def test_crossing_the_limit_raises_no_alarm_and_a_loss_beyond_it_does(database):
    watch = Sentinel(policy=Policy(key="n", segment_by="word", metrics={"words": "count(word)"}))

    def batch(day, rows):
        table = fill(database, rows)
        database.run(*["select pg_stat_force_next_flush()"] * (database.dialect == "postgres"), "analyze t")
        return watch.record(table, at=date(2024, 1, 1) + timedelta(day))

    batches = [batch(day, LIMIT - 500 + 50 * day) for day in range(16)]
    assert [each.profile.scan for each in batches] == ["full"] * 11 + ["counts"] * 5
    assert [finding.message for each in batches for finding in each.anomalies] == []
    assert {f.check for f in batches[-1].findings if f.rule == "skipped"} == {
        "nulls",
        "duplicates",
        "distribution",
        "metrics",
        "duration",
        "restatement",
    }
    assert [finding.check for finding in batch(16, 3 * LIMIT).anomalies] == ["volume"]


def test_an_estimate_may_wander_but_not_halve():
    watch = Sentinel(history=[], policy=Policy(skip="schema"))
    for day, error in enumerate([0] * 10 + [0.08, 0.08, -0.05, 0.1]):
        rows = round(1e8 * (1 + day / 1000) * (1 + error))
        measured = Profile(estimated_rows=rows, scan="counts") if error else Profile(rows=rows)
        assert watch.record(measured, at=date(2024, 1, 1) + timedelta(day)).anomalies == []
    [anomaly] = watch.check(Profile(estimated_rows=50_000_000, scan="counts"), at=date(2024, 1, 15)).anomalies
    assert anomaly.rule == "drop" and anomaly.message.endswith("The count is the database's estimate.")


class BigQueryClient:
    """Answers the catalog's queries and dry runs, with the client's own classes."""

    default_query_job_config = bigquery.QueryJobConfig(labels={"team": "data"})

    def __init__(self, size, partition_size):
        self.size, self.partition_size, self.jobs = size, partition_size, []

    def query(self, sql, job_config):
        self.jobs.append((sql, job_config))
        rows = []
        if "INFORMATION_SCHEMA" in sql:
            rows = [("day", "DATE", "NO", "NO"), ("orders", "STRING", "NO", "NO")]
        elif "__TABLES__" in sql:
            rows = [(1, LIMIT, self.size)]
        rows = [bigquery.Row(row, {f"f{n}": n for n in range(len(row))}) for row in rows]
        billed = self.partition_size if "`orders` AS" in sql else 0
        return SimpleNamespace(
            result=lambda: rows, total_bytes_processed=self.partition_size, total_bytes_billed=billed
        )

    def billed(self):
        return [sql for sql, config in self.jobs if "`orders` AS" in sql and not config.dry_run]


def test_bigquery_is_not_scanned_past_a_limit_in_bytes():
    client = BigQueryClient(size=11 << 30, partition_size=1 << 30)
    table = SqlTable("`my-project.shop.orders`", client)
    whole = profile(table, policy=Policy(time_column=False))
    assert (whole.scan, whole.rows, client.billed()) == ("counts", LIMIT, [])
    assert profile_partitions(table, "day", DAYS)["2024-03-30"].scan == "full"
    assert all("`day` >= CAST('2024-03-28' AS DATE)" in sql for sql in client.billed())
    for _, config in client.jobs:
        assert (config.labels, int(config.job_timeout_ms)) == ({"team": "data", "tool": "sentinel_dagster"}, 300_000)

    client.jobs.clear()
    assert profile(table).scan == "counts"
    assert client.billed() and all("`day` >= CAST(" in sql for sql in client.billed())

    client = BigQueryClient(size=50 << 30, partition_size=11 << 30)
    assert profile(SqlTable("shop.orders", client)).periods is None
    assert profile_partitions(SqlTable("shop.orders", client), "day", DAYS)["2024-03-30"].scan == "schema"
    assert client.billed() == []


def test_bigquerys_dry_run_of_no_bytes_under_row_level_security_is_not_believed():
    client = BigQueryClient(size=50 << 30, partition_size=0)
    profile_partitions(SqlTable("shop.orders", client), "day", DAYS)
    assert not any("`orders` AS c" in sql for sql in client.billed())
