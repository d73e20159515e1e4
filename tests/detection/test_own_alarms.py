"""What a table keeps doing, and then stops by itself, becomes usual."""

import numpy as np
import polars as pl
import pytest

from sentinel_dagster import profile
from sentinel_dagster.detection.clusters import clusters_of
from tests.detection.batches import Daily, about, counts, day, failures
from tests.detection.shop import ON, Builds, some, until, without
from tests.detection.shop import day as build_day


def dipping(depths):
    rows = about(1000, 60)
    for position, depth in zip((20, 29, 39, 47), depths, strict=False):
        rows[position] = depth
    return Daily(rows, skip="distribution")


def test_dips_that_keep_coming_widen_only_their_own_side_and_a_gross_one_still_fails():
    daily = dipping([620, 660, 640, 700])
    assert [n for n, result in enumerate(daily.results) if result.anomalies] == [20, 29, 39]
    assert [bool(daily.check(rows).anomalies) for rows in (690, 450, 1400)] == [False, True, True]


@pytest.mark.parametrize("depths", [[640, 640], [100, 200, 150, 100]], ids=["twice", "outages"])
def test_two_dips_or_many_outages_excuse_no_dip(depths):
    assert failures(dipping(depths).check(700)) == {"volume"}


def test_nulls_that_begin_to_rise_each_weekend_are_learned_in_two_weeks():
    weekends = [n for n in range(56, 84) if day(n).weekday() >= 5]
    daily = Daily(counts(x=nulls + 90 * (n in weekends)) for n, nulls in enumerate(about(10, 84, noise=0.2)))
    assert [n for n, result in enumerate(daily.results) if result.anomalies] == weekends[:4]
    assert failures(daily.check(counts(x=250))) == {"nulls"}


def lines(seed, per_order):
    random = np.random.default_rng(seed)
    order = np.arange(600) // per_order
    return pl.DataFrame({"order": (1000 * seed + order).astype(str), "item": random.integers(40, size=600).astype(str)})


@pytest.mark.parametrize("per_order", [1, 20])
def test_the_size_of_a_tables_clusters_is_learned(per_order):
    found = clusters_of([profile(lines(seed, per_order)) for seed in range(10)])
    assert per_order / 2 < found.size < 2 * per_order


@pytest.mark.parametrize("has_holidays", [False, True])
def test_a_day_that_stays_short_goes_on_failing_unless_the_table_has_had_such_days(has_holidays):
    short = without(ON.is_in([build_day(1), *[build_day(-100)] * has_holidays]) & some(0.9))
    builds = Builds(lambda number: short(until(number)), count=2)
    assert failures(builds.record()) == {"volume"}
    assert failures(builds.record()) == (set() if has_holidays else {"volume"})
