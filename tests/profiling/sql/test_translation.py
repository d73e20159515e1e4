"""A metric gives the same number in a database that lacks its function, or rounds its result."""

import pyarrow as pa
import pytest

from sentinel_dagster import Policy, SqlTable, profile
from sentinel_dagster.profiling import translation
from tests.support.bigquery import BigQuery
from tests.support.databases import TRINO

COLUMNS = {"n": [1, 2, 3, 5, 5, 40, None, None], "x": pa.nulls(8, pa.float64())}
METRICS = {
    "median(n)": 4,
    "median(x)": None,
    "2 * median(n) filter (where n < 4)": 4,
    "quantile_cont(n, 0.9)": 22.5,
    "quantile_disc(n, 0.5)": 3,
    "percentile(n, 0.25)": 2.25,
    "percentile_cont(0.1) within group (order by n desc)": 22.5,
    "percentile_disc(0.5) within group (order by n desc)": 5,
    "percentile_disc(0) within group (order by n)": 1,
    "mean(n)": 56 / 6,
    "avg(case when n = 5 then 1.0 else 0.0 end)": 0.25,
    "std(n) filter (where n < 4)": 1,
}


def assert_metrics(table, expected):
    found = profile(table, policy=Policy(metrics={sql: sql for sql in expected}))
    assert (found.metric_problems, found.metrics) == ({}, pytest.approx(expected))


@pytest.mark.parametrize("database", ["duckdb", "postgres", *TRINO], indirect=True)
def test_percentiles_and_averages_agree(database):
    assert_metrics(database.load(COLUMNS), METRICS | {"mode(n)": 5})


@pytest.mark.parametrize("database", TRINO, indirect=True)
def test_trino_approximates_a_percentile_of_many_values(database):
    database.run(
        "create table t as select 200 * a + b as n from unnest(sequence(0, 199)) x(a), unnest(sequence(1, 200)) y(b)"
    )
    found = profile(SqlTable("t", database.connection), policy=Policy(metrics={"m": "quantile_cont(n, 0.9)"}))
    assert found.metrics == {"m": pytest.approx(36_000, rel=0.01)}


def test_bigquery_gets_only_the_aggregates_that_it_has():
    written = translation.translated(translation.exp.maybe_parse("median(n) + mode(n)", dialect="duckdb"), "bigquery")
    assert "APPROX_QUANTILES(" in written and not any(name in written for name in ("PERCENTILE", "MEDIAN", "MODE"))
    (client := BigQuery()).load("t", COLUMNS)
    assert_metrics(SqlTable("shop.t", client), METRICS)


@pytest.mark.parametrize(
    ("sql", "dialect", "advice"), [("mode(n)", "redshift", "Write the share"), ("median(distinct n)", "trino", "Leave")]
)
def test_what_cannot_be_translated_is_refused_with_what_to_write(sql, dialect, advice):
    with pytest.raises(ValueError, match=advice):
        translation.translated(translation.exp.maybe_parse(sql, dialect="duckdb"), dialect)
