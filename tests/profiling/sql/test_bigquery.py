"""BigQuery's tables that require a partition filter, on a stand-in that refuses what BigQuery would."""

from datetime import UTC, datetime, time, timedelta

import pytest

from sentinel_dagster import SqlTable
from sentinel_dagster.profiling import profile_partitions
from tests.profiling.periods.tables import NOW, by_day, measured
from tests.support.bigquery import BigQuery

DAYS = [NOW.date() - timedelta(days=ago) for ago in range(300, 0, -1) for _ in range(10)]
MIDNIGHTS = [datetime.combine(day, time(), UTC) for day in DAYS]
OTHERS = {"shop": ["a", "b"] * 1500, "amount": [n % 7 + 0.5 for n in range(3000)]}


@pytest.fixture
def client():
    yield (client := BigQuery())
    assert client.refused == []


@pytest.mark.parametrize(
    ("column", "values", "form"),
    [
        ("day", DAYS, "%Y%m%d"),
        ("day", DAYS, "%Y%m"),
        ("day", MIDNIGHTS, "%Y%m%d%H"),
        ("_PARTITIONTIME", MIDNIGHTS, "%Y%m%d"),
    ],
)
def test_only_the_recent_partitions_are_read(client, column, values, form):
    client.load("t", {"shipped": DAYS, column: values, **OTHERS}, column, form)
    found = measured(SqlTable("shop.t", client))
    assert (found.rows, found.periods.column) == (3000, column) and "requires a partition filter" in found.notes[0]
    assert by_day(found.periods).items() >= dict.fromkeys(DAYS[-350:], 10).items()
    assert max(client.reads) < 400


def test_the_catalog_shows_the_newest_partitions_of_a_table_that_stopped_loading(client):
    client.load("t", {"day": DAYS, **OTHERS}, "day")
    found = measured(SqlTable("shop.t", client), now=NOW + timedelta(days=60))
    assert found.periods.newest == MIDNIGHTS[-1].timestamp() and max(client.reads) < 400


@pytest.mark.parametrize("policy", [{"scan": "full"}, {"time_column": False}, {"time_column": "shipped"}])
def test_a_policy_that_needs_every_partition_gets_them_all(client, policy):
    client.load("t", {"shipped": DAYS, "day": [None, *DAYS[1:]], **OTHERS}, "day")
    found = measured(SqlTable("shop.t", client), metrics={"n": "count(*)"}, **policy)
    assert (found.scan, found.metrics, found.columns["day"].nulls, found.problems) == ("full", {"n": 3000}, 1, {})


def test_ranges_of_numbers_and_an_assets_own_partitions_are_read_too(client):
    client.load("t", {"batch": [1, 2, 3] * 1000, **OTHERS}, "batch", form=None)
    table = SqlTable("shop.t", client)
    assert measured(table).scan == "full"
    assert profile_partitions(table, "shop", {"a": "a"})["a"].rows == 1500


def test_rows_that_were_only_just_streamed_in_are_no_empty_table(client):
    client.load("t", OTHERS)
    client.database.execute("update catalog.__tables__ set row_count = 0, size_bytes = 0")
    assert measured(SqlTable("shop.t", client), scan="metadata").rows == 3000
