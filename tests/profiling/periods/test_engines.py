"""Every engine gives the same periods, whatever the form of the time and the session's zone."""

import pyarrow as pa
import pytest
import sqlglot

from sentinel_dagster import SqlTable
from tests.profiling.engines import ENGINES
from tests.profiling.periods.tables import FORMS, assert_awkward, awkward, measured, orders, summary
from tests.support.databases import DATABASES, Spy
from tests.support.spark import local_session


def on(*dialects):
    return pytest.mark.parametrize("database", dialects, indirect=True)


def assert_agrees(table, form):
    """The second batch knows its time column beforehand, and so takes another path."""
    first = measured(table())
    assert_awkward(first.periods, form)
    assert first.periods == measured(table(), first).periods == measured(pa.table(awkward(form))).periods


@pytest.mark.parametrize("engine", ENGINES)
def test_local_engines_agree(engine, tmp_path):
    for form in FORMS:
        assert_agrees(lambda form=form: ENGINES[engine](pa.table(awkward(form)), tmp_path), form)
    table = pa.table(summary({(1, "web")}))
    assert measured(ENGINES[engine](table, tmp_path)).periods == measured(table).periods


def test_a_zoned_time_falls_into_its_utc_day_whatever_zone_it_is_shown_in():
    table = pa.table(awkward("zoned"))
    shown = table.set_column(0, "at", table["at"].cast(pa.timestamp("us", "Europe/Berlin")))
    assert measured(shown.to_pandas()).periods == measured(table).periods


def test_a_stream_of_many_slices_agrees_with_a_frame():
    table = pa.Table.from_pandas(orders(daily=3_000))
    assert measured(table.to_reader(10_000)).periods == measured(table.to_pandas()).periods


@on(*DATABASES)
def test_databases_agree(database):
    if database.dialect in ("duckdb", "postgres"):
        database.run("set timezone = 'America/New_York'")
    for form in FORMS:
        table = database.load(awkward(form))
        assert_agrees(lambda table=table: table, form)
    columns = summary({(1, "web")})
    assert measured(database.load(columns)).periods == measured(pa.table(columns)).periods


@on("sqlite")
def test_sqlite_agrees(database):
    columns = awkward("plain")
    columns["amount"] = [None if each != each or each == float("inf") else each for each in columns["amount"]]
    assert measured(database.load(columns)).periods == measured(pa.table(columns)).periods


@pytest.fixture
def spark():
    session = local_session()
    zone = session.conf.get("spark.sql.session.timeZone")
    session.conf.set("spark.sql.session.timeZone", "Europe/Berlin")
    yield session
    session.conf.set("spark.sql.session.timeZone", zone)


@pytest.mark.parametrize("form", ["plain", "zoned", "date", "text"])
def test_spark_and_databricks_agree(spark, form, tmp_path):
    frame, expected = (
        spark.read.parquet(ENGINES["parquet"](pa.table(awkward(form)), tmp_path)),
        measured(pa.table(awkward(form))),
    )
    assert measured(frame).periods == expected.periods
    frame.createOrReplaceTempView("by_period")

    def run(sql):
        if sql.startswith("DESCRIBE"):
            return [*spark.sql(sql).collect(), ("", "", ""), ("Type", "MANAGED", "")]
        return spark.sql(sql).toArrow().to_pylist()

    assert measured(SqlTable("by_period", run, dialect="databricks"), expected).periods == expected.periods


TYPES = {
    "bigquery": {"plain": "DATETIME", "zoned": "TIMESTAMP", "date": "DATE"},
    "trino": {"plain": "timestamp(6)", "zoned": "timestamp(6) with time zone", "date": "date"},
    "redshift": {"plain": "timestamp without time zone", "zoned": "timestamp with time zone", "date": "date"},
}


@on("duckdb")
@pytest.mark.parametrize("dialect", TYPES)
def test_translated_to_duckdb_the_other_dialects_agree(database, dialect):
    database.run("set timezone = 'UTC'", "create macro at_timezone(moment, name) as moment")
    for form, type in TYPES[dialect].items():
        columns = awkward(form) | {"amount": [n % 7 - 2.5 for n in range(len(awkward(form)["at"]))]}
        database.load(columns)
        described = list(
            zip(columns, [type, type, "FLOAT64" if dialect == "bigquery" else "float", "text"], strict=True)
        )
        catalog = {
            **dict.fromkeys(["DESCRIBE", "svv_all_columns"], described),
            "INFORMATION_SCHEMA.COLUMNS": [(*column, "NO", "NO") for column in described],
            **dict.fromkeys(["information_schema.tables", "svv_all_tables"], (("BASE TABLE",),)),
            "__TABLES__": [(1, 706, 100)],
            "SHOW STATS": [(None, None, None, None, 706.0, None, None)],
        }

        def run(sql, catalog=catalog):
            if "SYSDATE" in sql or "GETDATE" in sql:
                return database.run("select random()")
            known = next((rows for word, rows in catalog.items() if word in sql), None)
            return known or database.run(sqlglot.transpile(sql.replace("(MAX)", ""), read=dialect, write="duckdb")[0])

        found = measured(SqlTable("memory.main.t", run, dialect=dialect))
        assert found.periods == measured(pa.table(columns)).periods, found.notes


@on("duckdb", "postgres")
def test_the_counting_statement_is_the_grouped_one(database):
    """Only a first batch whose time column takes the sample to choose is read a third time."""
    database.load(awkward("plain"))
    first = measured((spy := Spy(database)).table())
    assert len(spy.reads()) == 3
    second = measured((spy := Spy(database)).table(), first)
    assert len(spy.reads()) == 2
    whole = measured(Spy(database).table(), time_column=False)
    assert second.periods and second.model_copy(update={"periods": None}) == whole


@on("duckdb")
def test_segments_and_wide_tables_are_grouped_apart(database):
    columns = orders(days=20).to_dict("list")
    table = database.load(pa.Table.from_pandas(orders(days=20)))
    assert measured(table, segment_by="land").periods == measured(table).periods
    wide = pa.Table.from_pandas(orders(days=20).assign(**{f"x{n}": columns["betrag"] for n in range(90)}))
    assert measured(database.load(wide)).periods == measured(wide).periods


@on("duckdb")
def test_a_grouping_that_fails_costs_only_the_periods(database):
    database.load(pa.Table.from_pandas(orders(days=20)))

    def run(sql):
        return database.run(sql.replace("EPOCH_US", "no_such_function"))

    found = measured(SqlTable("t", run, dialect="duckdb"))
    assert (found.rows, found.duplicates, found.periods, found.problems) == (800, 0, None, {})
    assert [note for note in found.notes if "'zeit' can't be used, so the table is judged whole" in note]


@on("duckdb", "postgres")
def test_infinite_times_are_in_no_period(database):
    table = database.load({"day": summary()["day"]})
    database.run("insert into t values ('infinity'), ('-infinity'), ('9999-12-31')")
    periods = measured(table).periods
    assert (periods.table.rows.sum(), periods.undated_rows + periods.future_rows) == (180, 3)


@on("duckdb")
@pytest.mark.parametrize("step", [7, 0], ids=["by period", "judged whole"])
def test_case_80_the_newest_time_is_found_in_one_row_of_many(database, step):
    new, old = "timestamp '2024-04-09 23:59:58'", f"timestamp '2024-04-01' - to_seconds(n * {step})"
    database.run(f"create table t as select if(n = 500123, {new}, {old}) as zeit from range(1000000) r(n)")
    rows = database.connection.table("t")
    for table in (SqlTable("t", database.connection), rows, rows.pl()):
        found = measured(table)
        assert found.columns["zeit"].times.seconds[-1] == 1712707198
        assert (found.periods and found.periods.newest) == (1712707198 if step else None)


@on("duckdb")
@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_duckdb_groups_timestamps_of_any_precision(database, unit, zone):
    columns = {"zeit": pa.array(orders(days=20).zeit).cast(pa.timestamp(unit, zone))}
    found = measured(database.load(columns))
    assert found.periods and found.periods == measured(pa.table(columns)).periods
