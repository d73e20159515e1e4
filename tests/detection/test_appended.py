"""Appended tables are judged by what was added."""

import json
from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest

from sentinel_dagster import Policy, Sentinel, SqlTable, profile
from sentinel_dagster.records.profile import Profile
from tests.detection.batches import Daily, about, day, failures, finding
from tests.support.projects import Source, checks, failed, monitored, run

DAYS = 10


def load(number, rows=2000):
    random = np.random.default_rng(number + 1)
    rows = round(rows * random.normal(1, 0.04))
    return pl.DataFrame(
        {
            "day": np.full(rows, np.datetime64("2024-01-01") + number),
            "token": random.random(rows),
            "amount": random.lognormal(3, 0.5, rows),
            "shop": pl.Series(["north", "south", "east"])[random.integers(3, size=rows)],
        }
    )


FAULTS = {
    "missing": (lambda rows: rows.clear(), {"volume"}),
    "twice": (lambda rows: pl.concat([rows, rows]), {"volume", "duplicates"}),
    "null column": (lambda rows: rows.with_columns(amount=pl.lit(None, pl.Float64)), {"nulls"}),
    "cents": (lambda rows: rows.with_columns(pl.col("amount") * 100), {"distribution"}),
    "hundreds": (lambda rows: rows.with_columns(pl.col("amount") / 100), {"distribution"}),
    "zeros": (lambda rows: rows.with_columns(pl.col("amount") * (pl.col("shop") != "east")), {"distribution"}),
}


class Table:
    """A table, and a Sentinel that has seen its last ten loads."""

    def __init__(self, measured=lambda table: table, first=15_000, **policy):
        self.rows, self.watch, self.measured = load(-1, first), Sentinel(policy=Policy(**policy)), measured
        for n in range(DAYS):
            self.rows = pl.concat([self.rows, load(n)])
            assert not self.watch.record(measured(self.rows), at=day(n)).anomalies

    def check(self, added):
        return self.watch.check(self.measured(pl.concat([self.rows, added])), at=day(DAYS))


def in_duckdb(table):
    connection = duckdb.connect()
    connection.from_arrow(table.to_arrow()).create("loaded")
    return SqlTable("loaded", connection)


@pytest.fixture(scope="module", params=["with a date", "with no date", "in SQL"])
def table(request):
    if request.param == "in SQL":
        return Table(in_duckdb)
    return Table(first=500_000) if request.param == "with a date" else Table(lambda table: table.drop("day"))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_load_fails(table, fault):
    spoil, expected = FAULTS[fault]
    assert failures(table.check(spoil(load(DAYS)))) >= expected


def test_a_young_tables_load_in_cents_fails_before_three_loads_have_summaries():
    watch, loads = Sentinel(), [load(n, 600) for n in range(5)]
    for n in range(4):
        assert not watch.record(pl.concat(loads[: n + 1]), at=day(n)).anomalies
    assert not watch.check(pl.concat(loads), at=day(4)).anomalies
    assert failures(watch.check(pl.concat([*loads[:4], FAULTS["cents"][0](loads[4])]), at=day(4))) == {"distribution"}


def test_a_usual_load_passes_and_so_does_a_full_refresh(table):
    assert not table.check(load(DAYS)).anomalies
    refreshed = table.measured(table.rows.reverse())
    assert not table.watch.check(refreshed, at=day(DAYS - 0.7)).anomalies


def test_a_finding_speaks_of_the_added_rows(table):
    added = FAULTS["null column"][0](load(DAYS))
    result = table.check(added)
    by_day, by_load = "amount is 100% null in 2024-01-11", f"In the {len(added):,} rows added: amount is 100%"
    assert finding(result, "nulls").message.startswith(by_day if result.profile.periods else by_load)


def test_respelt_text_fails_however_often_it_is_rerun_and_the_next_good_load_passes():
    table = Table()
    rows = pl.concat([table.rows, load(DAYS).with_columns(pl.col("shop").str.to_uppercase())])
    for minutes in range(3):
        result = table.watch.record(rows, at=day(DAYS) + timedelta(minutes=10 * minutes))
        assert (result.anomalies[0].rule, result.anomalies[0].column) == ("respelt", "shop")
    after = table.watch.check(pl.concat([rows, load(DAYS + 1)]), at=day(DAYS + 1))
    assert not [each for each in after.anomalies if "added" in each.message]


def test_a_segment_that_stops_loading_fails():
    result = Table(segment_by="shop").check(load(DAYS).with_columns(pl.col("shop").replace("east", "south")))
    assert ("vanished", "east") in {(each.rule, each.segment) for each in result.anomalies}


def test_older_rows_that_are_updated_raise_nothing():
    random, rows, watch = np.random.default_rng(0), load(-1, 5000), Sentinel()
    for n in range(20):
        rows = pl.concat([rows, load(n, 200)])
        unshipped = np.arange(len(rows)) > len(rows) - random.integers(300, 900)
        updated = rows.with_columns(
            shipped=np.where(unshipped, np.nan, 1), balance=pl.Series(random.lognormal(5, 1, len(rows)))
        )
        assert not watch.record(updated, at=day(n)).anomalies


def test_profiles_without_sums_or_a_watermark_are_still_history():
    def older(table):
        fields = {"columns": {"__all__": {"zeros", "abs_sum", "times"}}}
        return Profile.model_validate(profile(table).model_dump(exclude=fields))

    table = Table(older)
    table.measured = lambda table: table
    assert not table.check(load(DAYS)).anomalies
    assert failures(table.check(FAULTS["null column"][0](load(DAYS)))) == {"nulls"}


def test_a_private_column_shows_nothing_of_a_load():
    table = Table(private=["amount", "shop"])
    stored = table.check(load(DAYS)).profile
    assert stored.watermark
    assert "north" not in stored.as_json()
    assert (stored.columns["amount"].abs_sum, stored.columns["amount"].added.quantiles) == (None, ())


def test_a_profile_of_twenty_columns_of_long_categories_stays_under_20_kb():
    def wide(rows):
        labels = pl.Series([f"a category with the number {n}" for n in range(50)])[np.arange(len(rows)) % 50]
        return rows.select("day", **{f"text_column_{n}": labels for n in range(19)})

    first = load(-1, 20_000)
    measured = profile(wide(pl.concat([first, load(0)])), policy=Policy().after(profile(wide(first))))
    assert measured.watermark
    assert len(json.dumps(measured.pack())) < 20_000


def test_a_load_that_came_twice_or_a_holiday_does_not_fail_the_next():
    sizes = (100_000 + np.cumsum(about(500))).tolist()
    daily = Daily([*sizes, sizes[-1] + 1000, sizes[-1] + 1500])
    assert [failures(result) for result in daily.results[-2:]] == [{"volume"}, set()]
    daily = Daily([*sizes, sizes[-1], sizes[-1] + 500], ignore_dates=[date(2024, 1, 31)])
    assert not any(result.anomalies for result in daily.results)


def test_a_bad_load_fails_in_dagster(memory):
    source = Source()
    defs, source.table = monitored(source.asset), load(-1, 15_000)
    for n in range(6):
        source.table = pl.concat([source.table, load(n)])
        assert "distribution" not in failed(run(defs, memory))
    source.table = pl.concat([source.table, load(6).with_columns(pl.col("shop").replace("east", "eastt"))])
    assert '"east" is now "eastt"' in checks(run(defs, memory))["distribution"].description
