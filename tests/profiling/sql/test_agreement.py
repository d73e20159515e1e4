"""A table in a database gives the profile that it gives in memory."""

import math
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings

from sentinel_dagster import Policy, Sentinel, SqlTable, profile
from sentinel_dagster.detection.checks.schema.diff import changes
from sentinel_dagster.profiling import is_table, profile_partitions
from sentinel_dagster.profiling.scope import SAMPLE_ROWS
from sentinel_dagster.profiling.sql import counting, sampling
from sentinel_dagster.profiling.sql.columns import Column
from tests.profiling.engines import VARIED, assert_varied, cases, counts, reference
from tests.profiling.splits import DAYS, SPLITS
from tests.support.databases import DATABASES, TRINO, Spy

UNLOADABLE = {"duckdb": [], "postgres": ["pair"], "snowflake": ["pair", "words", "bytes"], "trino": ["pair"]}


def on(*dialects):
    return pytest.mark.parametrize("database", dialects, indirect=True)


def without_notes(measured):
    return measured.model_copy(update={"notes": ()})


@settings(max_examples=25)
@given(case=cases())
def test_it_agrees_with_the_plain_reference(database, case):
    table, policy = case
    names = [name for name in table.column_names if name not in UNLOADABLE[database.dialect]]
    if "text" in names and database.dialect != "duckdb":  # Their text can't hold a NUL.
        text = pa.array([value and value.replace("\0", "") for value in table["text"].to_pylist()], pa.string())
        table = table.set_column(table.column_names.index("text"), "text", text)
    if names and set(policy.key) <= set(names):
        table = table.select(names)
        assert counts(profile(database.load(table), policy=policy)) == reference(table, policy)


def test_the_whole_profile_is_the_same(database):
    columns = {
        "n": list(range(60)),
        "x": [1, None, math.nan, math.inf, -2.5, 0] * 10,
        "text": ["a", "b", None] * 20,
        "flag": [True, False] * 30,
        "day": [date(2024, 1, 1 + n % 3) for n in range(60)],
        "at": [datetime(2024, 1, 1, n % 24, tzinfo=UTC) for n in range(60)],
    }
    policy = Policy(segment_by="TEXT", private="flag", metrics={"total": "sum(N)", "least": "min(x)"})
    table = database.load(columns)
    assert is_table(table)
    assert without_notes(profile(table, policy=policy)) == profile(pa.table(columns), policy=policy)


def test_times_and_the_look_of_values_are_the_same(database):
    table = VARIED.drop_columns("site")
    assert without_notes(profile(database.load(table))) == profile(table)


@on("duckdb")
def test_the_fields_of_a_struct_are_measured(database):
    assert_varied(profile(database.load(VARIED)))


@on(*DATABASES, "sqlite")
def test_quotes_reserved_words_and_mixed_case_are_plain_names(database):
    names = ["select", 'a"b', "it's", "Mixed Case", "a.b", "100%s", "x", "c0", "cell_no", "rowid", "ünï", "*/ --"]
    names = [name.lower() for name in names] if database.dialect == "trino" else names  # It keeps no letter case.
    columns = {name: [None] * n + [1] * (14 - n) for n, name in enumerate(names)}
    measured = profile(database.load(columns), policy=Policy(key='a"b', segment_by="it's"))
    assert {name: each.nulls for name, each in measured.columns.items()} == dict(zip(names, range(12), strict=True))
    assert (measured.duplicates, measured.segments["1"].rows, measured.columns["x"].mean) == (12, 12, 1)


@pytest.mark.parametrize(
    "name, created",
    [
        ("Sales.Orders", "sales.orders"),
        ("sales.order", 'sales."ORDER"'),
        ('sales."My ""T"".x"', 'sales."My ""T"".x"'),
        (("SALES", '"a.b"'), 'sales."a.b"'),
        (("sales", "a.b"), 'sales."a.b"'),
    ],
)
def test_a_bare_name_folds_as_in_the_database_and_a_quoted_one_stays(database, name, created):
    created = created.replace("ORDER", "order") if database.dialect == "postgres" else created
    database.run("create schema if not exists sales", f"drop table if exists {created}")
    database.run(f"create table {created} as select 1 as a")
    assert profile(SqlTable(name, database.connection)).rows == 1


@on("duckdb")
@pytest.mark.parametrize("name", ["t; drop table t", "t u", "range(5)", "(select 1)", "t, t", "", "a.b.c.d", "'"])
def test_a_name_is_never_run_as_sql(database, name):
    table = database.load({"n": [1]})
    with pytest.raises(Exception, match=r"is no table name|Table with name .* does not exist"):
        profile(SqlTable(name, database.connection))
    assert profile(table).rows == 1


def test_a_missing_table_is_named(database):
    with pytest.raises(Exception, match=r"(?i)nowhere"):
        profile(SqlTable("nowhere", database.connection))


AWKWARD = {
    "duckdb": {
        "map {'k': %d}": "struct",
        "[{'a': %d}]": "list",
        "(%d - 2)::hugeint": "number",
        "to_days(%d)": "duration",
        "'a%d'::enum('a1', 'a2')": "text",
        "'[%d]'::json": "other",
        "(%d - 2)::tinyint * 127 + (%d - 2)::tinyint": "number",
    },
    "postgres": {
        "'[%d]'::json": "other",
        "point(1, %d)": "other",
        "'<a>%d</a>'::xml": "other",
        "array['[%d]'::json]": "list",
        "%d::money": "number",
        "'%d days'::interval": "duration",
        "md5('%d')::uuid": "text",
        "'%d'::char(3)": "text",
        "%d::information_schema.cardinal_number": "number",
        "(%d * 1.5e307)::float8": "number",
        "(array['infinity', '2024-01-01'])[%d]::date": "date",
    },
    "snowflake": {"parse_json('[%d]')": "other", "to_binary('0%d', 'hex')": "binary", "'10:0%d'::time": "time"},
    "trino": {
        "json '[%d]'": "other",
        "map(array['k'], array[%d])": "struct",
        "cast(row(%d, null) as row(a int, b int))": "struct",
        "array[%d, null]": "list",
        "interval '%d' day": "duration",
        "uuid '00000000-0000-0000-0000-00000000000%d'": "text",
        "cast('%d' as char(3))": "text",
        "ipaddress '10.0.0.%d'": "other",
        "cast(%d as real)": "number",
        "timestamp '2024-01-0%d 00:00:00.123456789 Asia/Tokyo'": "timestamp",
    },
}


@on("duckdb", "postgres")
@pytest.mark.parametrize("type", ["date", "timestamp", "timestamptz"])
def test_case_97_infinite_and_placeholder_dates_are_counted_apart_from_real_ones(database, type):
    values = ["infinity", "-infinity", "9999-12-31", "1970-01-01", "2024-01-02", "2024-01-03"]
    database.run(f"create table t (x {type})", f"insert into t values {', '.join(f'({each!r})' for each in values)}")
    times = profile(SqlTable("t", database.connection)).columns["x"].times
    assert (times.placeholders, times.sampled, times.seconds[-1] - times.seconds[0]) == (4, 6, 86_400)


def test_types_that_cannot_be_compared_still_give_duplicates(database):
    for value, type in AWKWARD[database.dialect].items():
        rows = " union all ".join(f"select {value.replace('%d', n)} as c" for n in "112")
        database.run("drop table if exists t", f"create table t as {rows}")
        for policy in (Policy(), Policy(key="c", segment_by="c")):
            measured = profile(SqlTable("t", database.connection), policy=policy)
            [column] = measured.columns.values()
            assert (column.type, column.nulls, measured.duplicates, measured.problems) == (type, 0, 1, {}), value


@on("postgres")
def test_a_numeric_may_be_nan_or_infinite_and_has_no_scale(database):
    database.run("create table t (x numeric)", "insert into t values (1.0), (1.00), ('NaN'), (null), ('Infinity')")
    measured = profile(SqlTable("t", database.connection))
    column = measured.columns["x"]
    assert (measured.duplicates, column.nulls, column.infinite, column.summary.magnitude) == (2, 2, 1, 0)


@on("postgres")
def test_money_that_is_multiplied_by_100_fails_as_a_numeric_does(database):
    watch = Sentinel()
    for day, factor in enumerate([1] * 8 + [100]):
        values = f"((20 + (n * 37 + {day}) % 50) * {factor})::numeric as plain from generate_series(1, 300) as g(n)"
        database.run(
            "drop table if exists t", f"create table t as select plain, plain::money as price from (select {values}) s"
        )
        batch = watch.record(SqlTable("t", database.connection), at=date(2024, 1, 1 + day))
        assert batch.profile.columns["price"] == batch.profile.columns["plain"]
        assert {each.column for each in batch.anomalies} == ({"plain", "price"} if factor > 1 else set())
    assert not changes({"price": "other"}, {"price": "number"})  # As it was stored before money was measured.


@on(*TRINO)
def test_a_column_that_mixes_named_zones_is_measured(database):
    """The first two are the same time on Berlin's clocks, which went back in between."""
    moments = [datetime(2024, 10, 27, hour, 30, tzinfo=UTC) for hour in range(6)]
    zones = ["Europe/Berlin", "Europe/Berlin", "Asia/Tokyo", "UTC", "+05:30", "America/New_York"]
    rows = ", ".join(f"at_timezone(timestamp '{m}', '{zone}')" for m, zone in zip(moments, zones, strict=True))
    database.run(f"create table t as select * from (values {rows}) as v(moment)")
    assert without_notes(profile(SqlTable("t", database.connection))) == profile(pa.table({"moment": moments}))


@on(*TRINO)
def test_a_year_that_python_lacks_stays_out_of_the_sample(database):
    database.run("create table t as select * from (values date '10001-01-01', date '2024-01-01') as v(day)")
    measured = profile(SqlTable("t", database.connection))
    assert (measured.rows, measured.columns["day"].nulls, measured.problems) == (2, 0, {})


def test_values_that_a_driver_gives_in_several_zones_make_one_sample():
    moments = [datetime(2024, 1, 1, tzinfo=UTC).astimezone(ZoneInfo(zone)) for zone in ("Asia/Tokyo", "Europe/Paris")]
    for column in (Column.of("at", "timestamp with time zone", "trino"), Column("at", "timestamp")):
        assert sampling._series(column, moments).dt.epoch("s").to_list() == [1704067200] * 2


@on("postgres")
def test_a_table_with_more_aggregates_than_a_statement_takes(database):
    measured = profile(database.load({f"x{n}": [1.5, None, 1.5] for n in range(450)}))
    assert (measured.rows, measured.duplicates, {c.nulls for c in measured.columns.values()}) == (3, 1, {1})


@on(*DATABASES, "sqlite")
@pytest.mark.parametrize("columns, column, parts, expected", SPLITS.values(), ids=SPLITS)
def test_each_row_goes_to_its_partition(database, columns, column, parts, expected):
    profiles = profile_partitions(database.load(columns), column, parts)
    assert {key: each.rows for key, each in profiles.items()} == expected


def test_a_part_is_profiled_as_if_it_came_alone(database):
    columns = {"shop": ["a", "b", "c"] * 20, "id": [1, 1, 2, 3] * 15, "x": [1.5, None, 2, 3, 4] * 12}
    policy = Policy(key="id", segment_by="id", metrics={"total": "sum(x)", "n": "count(*)"})
    parts = {shop: shop for shop in "abz"}
    found = profile_partitions(database.load(columns), "SHOP", parts, policy=policy)
    expected = profile_partitions(pa.table(columns), "shop", parts, policy=policy)
    assert {key: without_notes(each) for key, each in found.items()} == expected


@on("duckdb")
def test_the_partitions_and_a_ready_condition_are_in_every_query(database):
    database.load({"day": [date(2024, 3, 30)] * 3 + [date(2024, 5, 1)], "n": [1, 2, 3, 4]})
    spy = Spy(database)
    assert profile_partitions(spy.table(where="n > 1 or n = 0"), "day", DAYS)["2024-03-30"].rows == 2
    pushed = """(n > 1 OR n = 0) AND ("day" >= CAST('2024-03-28' AS DATE) AND "day" < CAST('2024-04-01' AS DATE))"""
    assert [sql.count(pushed) for sql in spy.reads()] == [2, 1]
    with pytest.raises(ValueError, match="is no SQL condition"):
        profile(spy.table(where="true; drop table t"))


@on("duckdb", "postgres")
def test_the_sample_is_bounded_repeatable_and_from_the_whole_table(database):
    database.run("create table t as select n from generate_series(1, 200000) as g(n)")
    spy, policy = Spy(database), Policy(metrics={"total": "sum(n)"}, segment_by="n", skip="duplicates")
    first, second = (profile(spy.table()).columns["n"] for _ in range(2))
    assert first == second
    assert first.summary.sampled == pytest.approx(SAMPLE_ROWS, rel=0.02)
    assert first.mean == pytest.approx(100_000, rel=0.01)
    assert "more than 100,000 values" in profile(spy.table(), policy=policy).problems["volume"]


@on("duckdb")
def test_long_text_makes_the_sample_smaller(database, monkeypatch):
    monkeypatch.setattr(sampling, "SAMPLE_TEXT_BYTES", 500_000)
    summary = profile(database.load({"text": ["x" * 3000] * 2000})).columns["text"].summary
    assert (summary.sampled, summary.length) == (pytest.approx(500, rel=0.15), 1000)


def test_everything_takes_three_statements_that_carry_our_tag(database):
    database.load({"shop": ["a", "b"], "x": np.array([1.5, 2])})
    spy = Spy(database)
    measured = profile(spy.table(), policy=Policy(segment_by="shop", metrics={"a": "sum(x)", "b": "max(x)"}))
    assert (measured.metrics, len(spy.reads())) == ({"a": 3.5, "b": 2}, 3)
    assert all(sql.endswith("/* sentinel_dagster */") for sql in spy.statements)


@on("duckdb")
def test_a_failed_comparison_or_sample_spoils_no_count(database, monkeypatch):
    monkeypatch.setattr(counting, "_distinct_rows", lambda _: counting.exp.select("no_such_thing"))
    monkeypatch.setattr(sampling, "_series", None)
    measured = profile(database.load({"x": [1, None]}))
    assert (measured.rows, measured.columns["x"].nulls, measured.duplicates) == (2, 1, None)
    assert set(measured.problems) == {"duplicates", "distribution"}
