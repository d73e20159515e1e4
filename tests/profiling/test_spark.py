"""Spark is held to the same reference as the local engine."""

import math
from contextlib import contextmanager
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import is_table, profile_partitions
from sentinel_dagster.profiling.scope import SAMPLE_ROWS
from sentinel_dagster.profiling.spark import counting, sampling
from sentinel_dagster.profiling.spark.tagging import PROFILING_TAG
from tests.profiling.engines import KINDS, VARIED, assert_varied, cases, counts, reference
from tests.profiling.metrics import BAD, GOOD, ORDERS, assert_measured
from tests.profiling.splits import DAYS, SPLITS
from tests.support.machine import free_port
from tests.support.spark import from_arrow, local_session, need_spark_4, own_session

EVERY_KIND = pa.table(
    {
        name: pa.array([[None, *values][n % 12 % (len(values) + 1)] for n in range(20)], type)
        for name, (_, type, values) in KINDS.items()
    }
)


@pytest.fixture
def spark():
    return local_session()


def without_sums(local):
    """Spark takes no exact sums, which would cost it another scan."""
    columns = {name: each.model_copy(update={"zeros": None, "abs_sum": None}) for name, each in local.columns.items()}
    return local.model_copy(update={"columns": columns})


@contextmanager
def jobs_run(spark):
    tracker, jobs = spark.sparkContext._jsc.sc().statusTracker(), []
    before = set(tracker.getJobIdsForTag(PROFILING_TAG))
    yield jobs
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    jobs += set(tracker.getJobIdsForTag(PROFILING_TAG)) - before


@settings(max_examples=8)
@given(case=cases())
def test_spark_agrees_with_the_plain_reference(spark, case):
    table, policy = case
    assert counts(profile(from_arrow(spark, table), policy=policy)) == reference(table, policy)


def test_moving_to_spark_changes_nothing_in_the_profile(spark):
    policy = Policy(segment_by="moment", private="text", ignore="bytes")
    assert is_table(frame := from_arrow(spark, EVERY_KIND))
    assert profile(frame, policy=policy) == without_sums(profile(EVERY_KIND.to_pandas(), policy=policy))


def test_times_looks_and_fields_are_the_same_as_in_the_local_engines(spark):
    assert_varied(profile(from_arrow(spark, VARIED)))


def test_metrics_are_the_same_as_in_the_local_engines(spark):
    spark.conf.set("spark.sql.ansi.enabled", "true")  # The default from Spark 4 on.
    frame = from_arrow(spark, ORDERS)
    assert_measured(profile(frame, policy=Policy(metrics={sql: sql for sql in GOOD | BAD}, skip="distribution")))
    policy = Policy(metrics={"n": "count(*)", "sum": "sum(amount)"}, skip="distribution")
    parts = profile_partitions(frame, "SHOP", {"a": "a", "z": "z"}, policy=policy)
    assert [part.metrics for part in parts.values()] == [{"n": 2, "sum": 30}, {"n": 0, "sum": None}]


def test_nan_is_null_and_infinity_stays_out_of_the_mean(spark):
    measured = profile(from_arrow(spark, pa.table({"x": [1, None, math.nan, math.inf]}))).columns["x"]
    assert (measured.nulls, measured.infinite, measured.summary.magnitude) == (2, 1, 0)


@pytest.mark.parametrize(
    "rows, duplicates",
    [
        ("(null, 1), (1, null), (1, 2), (2, 1), (0, null), (null, 0)", 0),
        ("(array(1), array()), (array(), array(1)), (array(null, 1), null), (array(1, null), null)", 0),
        ("(map('a', 1, 'b', 2)), (map('b', 2, 'a', 1)), (map('a', 2, 'b', 1)), (map()), (null)", 1),
        ("(named_struct('a`b', array(map(1, 0.0d)))), (named_struct('a`b', array(map(1, -0.0d)))), (null)", 1),
    ],
)
def test_what_counts_as_equal(spark, rows, duplicates):
    assert (
        profile(spark.sql(f"select * from values {rows}"), policy=Policy(skip="distribution")).duplicates == duplicates
    )


def test_types_that_only_spark_has_are_counted(spark):
    need_spark_4()
    frame = spark.range(3).selectExpr(
        "parse_json(string(id % 2)) v", "make_interval(1) i", "interval 1 year y", "null n"
    )
    result = profile(frame)
    assert [column.type for column in result.columns.values()] == ["other", "duration", "duration", "unknown"]
    assert result.duplicates == 1


def test_each_of_many_odd_names_keeps_its_own_counts(spark):
    names = ["a", "a", "A", "a.b", "*", "^a$", "`", "part", "c0", "1) --", *map(str, range(60))]
    frame = spark.range(70).selectExpr(*(f"if(id < {n}, null, 1)" for n in range(70))).toDF(*names)
    result = profile(frame, policy=Policy(key="a.b", skip="distribution"))
    assert [(name, each.nulls) for name, each in result.columns.items()] == [
        *zip(["a", "a (2)", *names[2:]], range(70), strict=True)
    ]
    assert result.duplicates == 68


@pytest.mark.parametrize(
    "split", ["instants", "wall clock", "instants as text", "static", "none at all", "two dimensions"]
)
def test_each_row_goes_to_its_partition(spark, split):
    columns, column, parts, expected = SPLITS[split]
    profiles = profile_partitions(
        from_arrow(spark, pa.table(columns)), column, parts, policy=Policy(skip="distribution")
    )
    assert {key: each.rows for key, each in profiles.items()} == expected


def test_parts_get_their_own_duplicates_segments_and_samples(spark):
    table = pa.table({"day": [date(2024, 3, 30), date(2024, 3, 31)] * 6, "id": [1, 1, 2, None] * 3})
    policy = Policy(key="id", segment_by="id")
    assert profile_partitions(from_arrow(spark, table), "day", DAYS, policy=policy) == profile_partitions(
        table, "day", DAYS, policy=policy
    )


def test_too_many_segments_leave_the_counts_whole(spark, monkeypatch):
    monkeypatch.setattr(counting, "MAX_SEGMENTS_COUNTED", 10)
    result = profile(spark.range(50), policy=Policy(segment_by="id", skip="distribution"))
    assert (result.rows, result.duplicates, result.segments, list(result.problems)) == (50, 0, {}, ["volume"])


def test_the_table_is_scanned_twice_in_tagged_jobs_and_only_a_sample_reaches_the_driver(spark):
    with jobs_run(spark) as jobs:
        result = profile(spark.range(300_000).selectExpr("id", "id % 3 as shop"), policy=Policy(segment_by="shop"))
    assert 2 <= len(jobs) <= 4  # The three stages of the aggregation, and the sample.
    assert PROFILING_TAG not in spark.sparkContext.getJobTags()
    assert result.columns["id"].summary.sampled == pytest.approx(SAMPLE_ROWS, rel=0.03)
    assert result.columns["id"].mean == pytest.approx(150_000, rel=0.02)


def test_long_text_makes_the_sample_shorter(spark, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_TEXT_BYTES", 500_000)
    result = profile(spark.range(5000).selectExpr("repeat(md5(string(id)), 100) as page"))
    assert (result.rows, result.columns["page"].summary.sampled) == (5000, pytest.approx(500, rel=0.15))


def test_text_that_is_not_utf8_keeps_its_counts_and_spoils_no_other_column(spark):
    columns = profile(spark.sql("select string(x'ff41') as broken, 1 as n")).columns
    assert (columns["broken"].nulls, columns["broken"].summary, columns["n"].summary.magnitude) == (0, None, 0)
    assert columns["broken"].problem


def test_rows_with_no_column_to_compare_are_no_duplicates_in_any_engine(spark):
    policy = Policy(ignore="id")
    assert profile(spark.range(3), policy=policy) == profile(pa.table({"id": [0, 1, 2]}), policy=policy)


def test_a_streaming_frame_is_refused(spark):
    with pytest.raises(ValueError, match="streaming frame"):
        profile(spark.readStream.format("rate").load())


def test_executors_in_their_own_processes_give_the_same_counts():
    cluster = {"spark.master": "local-cluster[2,1,1024]", "spark.scheduler.minRegisteredResourcesRatio": "1"}
    with own_session(cluster) as spark:
        frame = spark.range(0, 1000, 1, 4).selectExpr("id % 900 as id", "if(id % 10 = 0, double('nan'), 1) as x")
        result = profile(frame)
        executors = spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1
    assert (executors, result.rows, result.duplicates, result.columns["x"].nulls) == (2, 1000, 100, 100)


def test_a_connect_session_gives_the_same_profiles(monkeypatch):
    need_spark_4()
    from pyspark.sql.connect.session import SparkSession

    port, policy = free_port(), Policy(segment_by="flag")
    server = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
    }
    columns, column, parts, expected = SPLITS["two dimensions"]
    with own_session(server):
        monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
        remote = SparkSession(f"sc://127.0.0.1:{port}")
        try:
            assert profile(from_arrow(remote, EVERY_KIND), policy=policy) == without_sums(
                profile(EVERY_KIND, policy=policy)
            )
            profiles = profile_partitions(from_arrow(remote, pa.table(columns)), column, parts)
            assert {key: each.rows for key, each in profiles.items()} == expected
            assert not remote.getTags()
        finally:
            remote.stop()
