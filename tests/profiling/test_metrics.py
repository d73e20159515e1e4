"""A policy's metrics are exact, the same in every engine, and fail one at a time."""

from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pydantic import ValidationError

from sentinel_dagster import Policy, profile
from sentinel_dagster.profiling import profile_partitions
from sentinel_dagster.profiling.local import column
from tests.profiling.engines import ENGINES
from tests.profiling.metrics import BAD, GOOD, ORDERS, assert_measured


@pytest.mark.parametrize("engine", ENGINES)
def test_metrics_are_exact_and_bad_sql_spoils_only_itself(engine, tmp_path):
    policy = Policy(metrics={sql: sql for sql in GOOD | BAD}, ignore="price")
    assert_measured(profile(ENGINES[engine](ORDERS, tmp_path), policy=policy))


@pytest.mark.parametrize("engine", ["pandas", "polars lazy", "arrow stream", "delta"])
def test_each_partition_has_its_own_metrics_even_with_no_rows(engine, tmp_path):
    policy = Policy(metrics={"n": "count(*)", "sum": "sum(amount)"}, skip=["duplicates", "distribution"])
    parts = profile_partitions(ENGINES[engine](ORDERS, tmp_path), "shop", {k: k for k in "abz"}, policy=policy)
    assert [part.metrics for part in parts.values()] == [
        {"n": 2, "sum": 30},
        {"n": 1, "sum": 60},
        {"n": 0, "sum": None},
    ]


@pytest.mark.parametrize("engine", ["pandas", "polars", "polars lazy", "arrow", "parquet"])
def test_an_empty_table_has_metrics(engine, tmp_path):
    policy = Policy(metrics={"n": "count(*)", "sum": "sum(amount)", "text": "max(length(shop))"})
    empty = profile(ENGINES[engine](ORDERS.slice(0, 0), tmp_path), policy=policy)
    assert (empty.metrics, empty.metric_problems) == ({"n": 0, "sum": None, "text": None}, {})


def test_objects_that_change_type_between_slices_make_one_column(monkeypatch):
    monkeypatch.setattr(column, "SLICE_CELLS", 1)
    table = pd.DataFrame({"x": pd.Series([None] * 2_000 + [1] * 2_000 + [Decimal("0.25")] * 2_000, dtype=object)})
    assert profile(table, policy=Policy(metrics={"m": "sum(x)"})).metrics == {"m": 2_500}


def test_metrics_cover_all_rows_and_not_the_sample():
    policy = Policy(metrics={"distinct": "count(distinct n)", "median": "median(n)"})
    measured = profile(pa.table({"n": np.arange(300_001)}).to_reader(), policy=policy)
    assert measured.metrics == {"distinct": 300_001, "median": 150_000}
    assert measured.metric_sql == {"distinct": "count(distinct n)", "median": "median(n)"}


def test_an_interval_counts_in_seconds():
    table = pd.DataFrame({"ordered": [date(2024, 1, 1)], "shipped": [datetime(2024, 1, 1, 2)]})
    assert profile(table, policy=Policy(metrics={"wait": "max(shipped - ordered)"})).metrics == {"wait": 7_200}


def test_a_metric_reads_no_file(tmp_path):
    (file := tmp_path / "numbers.csv").write_text("n\n7\n")
    attempts = [
        f"(select max(n) from '{file}')",
        f"max(amount) + (from read_csv('{file}'))",
        f"max(read_text('{file}'))",
    ]
    measured = profile(ORDERS, policy=Policy(metrics=dict(zip("abc", attempts, strict=True))))
    assert (measured.metrics, list(measured.metric_problems)) == ({}, list("abc"))


def test_a_private_column_may_be_counted_and_tested_but_not_shown():
    allowed = {"count(distinct shop)": 3, "sum(case when shop like 'a%' then amount end)": 30}
    refused = ["max(price)", "max(ascii(SHOP))", "arg_max(price, amount)", "max(price) filter (where amount > 1)"]
    metrics = {sql: sql for sql in [*allowed, *refused]}
    measured = profile(ORDERS, policy=Policy(metrics=metrics, private=["shop", "Price"]))
    assert measured.metrics == allowed
    assert all("is private" in measured.metric_problems[sql] for sql in refused)


def test_the_error_of_a_metric_quotes_no_private_value():
    metrics = {"cast": "count(cast(email as int))", "types": "sum(shop)"}
    table = pd.DataFrame({"email": ["ann@example.com"], "shop": ["a"]})
    assert "convert string … to INT32" in profile(table, policy=Policy(metrics=metrics)).metric_problems["cast"]
    problems = profile(table, policy=Policy(metrics=metrics, private="email")).metric_problems
    assert "ConversionException" in problems["cast"] and "ann@" not in problems["cast"]
    assert "sum(VARCHAR)" in problems["types"]


@pytest.mark.parametrize(
    "metric, cause",
    [
        (" ", "at least 1 character"),
        ({"sql": "sum(x)", "maximum": 1}, "no field 'maximum'"),
        ({"sql": "sum(x)", "min": 2, "max": 1}, "is above max"),
        ({"sql": "sum(x)", "direction": "higher"}, "'up' or 'down'"),
        ({"max": 1}, "sql"),
    ],
)
def test_a_wrong_definition_is_refused_at_once(metric, cause):
    with pytest.raises(ValidationError, match=cause):
        Policy(metrics={"m": metric})
