"""The SQL for warehouses that can't be run here. It runs on their relatives, with catalogs made by hand."""

import math
from datetime import UTC, datetime

import pyarrow as pa
import pytest
import sqlglot

from sentinel_dagster import Policy, SqlTable, profile
from sentinel_dagster.profiling import profile_partitions
from sentinel_dagster.profiling.sql import dialects
from sentinel_dagster.profiling.sql.columns import Column
from tests.profiling.splits import DAYS
from tests.support.spark import local_session

COLUMNS = {
    "n": [1, 2, 2, 3],
    "x": [math.inf, math.nan, None, -0.5],
    "shop": ["o'x", "b", "b", None],
    "at": [datetime(2024, 3, 30, 12, tzinfo=UTC)] * 4,
}
POLICY = Policy(segment_by="shop", metrics={"total": "sum(n)"})


def agrees(table, columns=COLUMNS):
    found = profile_partitions(table, "at", DAYS, policy=POLICY)
    expected = profile_partitions(pa.table(columns), "at", DAYS, policy=POLICY)
    assert {key: each.model_copy(update={"notes": ()}) for key, each in found.items()} == expected
    return found["2024-03-30"].duplicates == 1


def test_databricks_sql_runs_on_spark():
    spark, columns = local_session(), COLUMNS | {"words": [["a, b"], ["a", "b"], ["a", "b"], None]}
    spark.createDataFrame(pa.table(columns)).createOrReplaceTempView("profiled")

    def run(sql):
        stored = [("", "", ""), ("Type", "MANAGED", "")] if sql.startswith("DESCRIBE") else []
        return spark.sql(sql).collect() + stored

    assert agrees(SqlTable("Profiled", run, dialect="databricks"), columns)


@pytest.mark.parametrize(
    ("provider", "probe"), [("parquet", "SELECT COUNT(*) AS n FROM `probed` /*"), ("csv", "EXPLAIN")]
)
def test_databricks_sizes_a_table_without_reading_or_shuffling_its_rows(provider, probe, tmp_path, monkeypatch):
    spark, statements = local_session(), []
    spark.range(5_000).write.format(provider).save(str(tmp_path / "t"))
    spark.sql(f"create or replace temporary view probed (id long) using {provider} options (path '{tmp_path}/t')")

    def run(sql):
        statements.append(sql)
        stored = [("", "", ""), ("Type", "EXTERNAL", ""), ("Provider", provider, "")]
        return spark.sql(sql).collect() + stored * sql.startswith("DESCRIBE")

    monkeypatch.setattr(dialects.base, "MAX_SCANNED_ROWS", 1_000)
    assert "too large" in profile(SqlTable("probed", run, dialect="databricks")).notes[0]
    assert len(statements) == 2 and statements[1].startswith(probe)


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_redshift_sql_runs_on_postgres(database, monkeypatch):
    database.load(COLUMNS)
    for view in ("columns", "tables"):
        names = "table_catalog as database_name, table_schema as schema_name"
        database.run(f"create view svv_all_{view} as select {names}, * from information_schema.{view}")
    [(schema,)] = database.run("select current_schema()")

    class Connection:
        autocommit, in_transaction = True, False

        def cursor(self):
            return database.connection.cursor(cursor_factory=Cursor)

    class Cursor(type(database.connection.cursor())):
        def execute(self, sql):
            super().execute(sql.replace("VARCHAR(MAX)", "TEXT"))

    assert agrees(SqlTable(f"{schema}.T", Connection(), dialect="redshift"))


CATALOGS = {
    "bigquery": {
        "INFORMATION_SCHEMA.COLUMNS": [
            (*column, "NO", "NO") for column in zip(COLUMNS, ["INT64", "FLOAT64", "STRING", "TIMESTAMP"], strict=True)
        ],
        "__TABLES__": [(1, 4, 100)],
    },
    "trino": {
        "DESCRIBE": list(zip(COLUMNS, ["bigint", "double", "varchar(9)", "timestamp(3) with time zone"], strict=True)),
        "information_schema.tables": [("BASE TABLE",)],
        "SHOW STATS": [("n", None, 3.0, 0.0, None, "1", "3"), (None, None, None, None, 4.0, None, None)],
    },
}


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
@pytest.mark.parametrize("dialect", CATALOGS)
def test_translated_to_duckdb_it_gives_the_same_profile(database, dialect):
    database.run("create macro at_timezone(moment, name) as moment")  # Trino's, which keeps the instant.
    database.load(COLUMNS)

    def run(sql):
        known = next((rows for word, rows in CATALOGS[dialect].items() if word in sql), None)
        return known or database.run(sqlglot.transpile(sql, read=dialect, write="duckdb")[0])

    assert agrees(SqlTable("main.t", run, dialect=dialect))


@pytest.mark.parametrize(
    ("declared", "dialect"), [("VARCHAR(10) COLLATE 'en-ci'", "snowflake"), ("string collate UTF8_LCASE", "databricks")]
)
def test_text_with_a_collation_is_text(declared, dialect):
    assert Column.of("name", declared, dialect).type == "text"
