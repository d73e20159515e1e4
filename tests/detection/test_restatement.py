"""Settled periods that change fail until they are mended or accepted."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.detection import judge
from sentinel_dagster.profiling.periods import building
from sentinel_dagster.records.batch import Window
from tests.detection.batches import failures, finding
from tests.detection.shop import ON, Builds, changed, day, morning, some, until, without
from tests.detection.test_periods import lively

MARCH = (date(2024, 3, 1), date(2024, 3, 31))
WEEK = (date(2024, 4, 8), date(2024, 4, 14))
LOSS = without(ON.is_between(*WEEK) & some(0.1, 9))


def again(rows):
    return rows.with_columns(pl.col("order_id") + 1_000_000)


CHANGES = {
    "sum_moved": (MARCH, changed("amount", pl.col("amount") * 1.2, ON.is_between(*MARCH))),
    "rows_lost": (WEEK, LOSS),
    "rows_added": (WEEK, lambda table: pl.concat([table, again(table.filter(ON.is_between(*WEEK) & some(0.3, 9)))])),
    "emptied": (WEEK, changed("country", None, ON.is_between(*WEEK))),
}


@pytest.fixture(scope="module", params=[(until, 1), (until, 3), (lively, 3)], ids=["second", "fourth", "lively"])
def builds(request):
    return Builds(*request.param)


@pytest.mark.parametrize("rule", CHANGES)
def test_case_75_a_change_to_old_days_names_those_days(builds, rule):
    days, spoil = CHANGES[rule]
    result = builds.check(spoil)
    [anomaly] = [each for each in result.anomalies if each.periods]
    assert (anomaly.check, anomaly.rule, anomaly.periods) == ("restatement", rule, days)
    assert f"{days[0]} to {days[1]}" in anomaly.message
    picture = anomaly.evidence["restated"]
    assert len(picture["bounds"]) - 1 == len(picture["before"]) == len(picture["after"]) <= 24


def test_a_filter_or_a_formula_that_moves_every_day_fails(builds):
    assert finding(builds.check(without(some(0.05, 9))), "restatement").rule == "rows_lost"
    assert "10% lower" in finding(builds.check(changed("amount", pl.col("amount") * 0.9, True)), "restatement").message


def test_a_loss_is_never_adopted_even_after_the_sound_batches_have_left_the_history():
    builds = Builds(count=3, max_history=5)
    for _ in range(12):
        assert [(each.check, each.periods) for each in builds.record(LOSS).anomalies] == [("restatement", WEEK)]
    assert not builds.record().anomalies


def test_an_accepted_loss_passes_and_does_not_excuse_the_next():
    builds = Builds(count=3)
    builds.record(LOSS)
    builds.watch.accept()
    assert not builds.record(LOSS).anomalies
    more = without(ON.is_between(*MARCH) & some(0.05, 9))
    assert failures(builds.record(lambda table: more(LOSS(table)))) == {"restatement"}


def test_retention_passes_at_its_pace_and_not_beyond():
    builds = Builds(lambda number: until(number).filter(ON.ge(day(number - 90))), count=8)
    result = builds.check(without(ON.lt(day(-40))))
    assert finding(result, "restatement").periods == (day(-83), day(-41))
    assert "volume" in failures(result)


def years(number):
    """Gives eight years of ten orders a day, of which the oldest are pooled by year and the next by month."""
    days = pl.date_range(date(2016, 1, 1), day(number - 1), eager=True).alias("ordered_at").to_frame()
    table = days.join(pl.DataFrame({"line": range(10)}), how="cross").with_row_index("order_id")
    return table.select("order_id", pl.col("ordered_at").cast(pl.Datetime), amount=pl.col("order_id").hash() % 99 / 2)


@pytest.mark.parametrize("kept_from", [date(2016, 7, 1), date(2017, 1, 1)])
def test_the_loss_of_a_pooled_year_or_of_half_of_it_is_no_retention(kept_from):
    found = finding(Builds(years, count=2).check(without(ON.lt(kept_from))), "restatement")
    assert (found.rule, found.periods) == ("rows_lost", (date(2016, 1, 1), date(2016, 12, 31)))


@pytest.mark.parametrize("days", [731, 2698])
def test_a_window_that_rolls_out_of_a_pooled_month_or_year_passes(days):
    assert Builds(lambda number: years(number).filter(ON.ge(day(number - days))), count=4).number == 4


def test_a_change_to_one_month_of_two_years_ago_names_that_month():
    month = (date(2022, 3, 1), date(2022, 3, 31))
    result = Builds(years, count=2).check(changed("amount", pl.col("amount") * 1.2, ON.is_between(*month)))
    assert finding(result, "restatement").periods == month


@pytest.mark.parametrize("is_accepted", [False, True])
def test_a_day_that_was_once_flagged_is_still_guarded(is_accepted):
    builds = Builds(count=3)
    assert "nulls" in failures(builds.record(changed("country", None, ON.eq(day(2)) & some(0.5))))
    if is_accepted:
        builds.watch.accept()
    assert not builds.record().anomalies
    assert finding(builds.check(without(ON.eq(day(2)))), "restatement").periods == (day(2), day(2))


@pytest.mark.parametrize(("column", "value", "age"), [("country", None, 90), ("amount", pl.col("amount") * 5, 30)])
def test_a_change_at_a_fixed_age_passes_from_the_second_build(column, value, age):
    builds = Builds(lambda number: changed(column, value, ON.lt(day(number - age)))(until(number)), count=2)
    assert "restatement" in failures(builds.check(changed(column, value, ON.lt(day(22 - age)))))


def purged(number):
    return until(number).filter(ON.ge(day(number - 33)) | some(0.7))


def test_a_purge_at_a_fixed_age_stops_failing_once_it_is_learned():
    builds = Builds(purged)
    assert not any([builds.record().anomalies for _ in range(16)][4:])


def test_a_daily_loss_that_begins_later_goes_on_failing():
    builds = Builds(count=6, max_history=8)
    for number in range(6, 16):
        assert "restatement" in failures(builds.record(without(ON.is_between(day(-30), day(number - 36)))))


def test_a_failing_column_that_has_no_room_in_the_record_goes_on_failing(monkeypatch):
    builds, (_, spoil) = Builds(count=2), CHANGES["emptied"]
    builds.record(spoil)
    pack = building.packed_within_limit
    monkeypatch.setattr(
        building, "packed_within_limit", lambda details: pack(replace(details, table=replace(details.table, nulls={})))
    )
    for _ in range(2):
        assert finding(builds.record(spoil), "restatement").rule == "emptied"


def test_a_month_that_is_dropped_at_the_start_of_a_month_passes():
    Builds(lambda number: until(number).filter(ON.ge((day(number) - timedelta(days=92)).replace(day=1))), count=13)


def test_a_dimension_whose_rows_are_updated_passes_and_still_misses_its_rows():
    def customers(number):
        customer = (pl.col("order_id").hash(1) % (pl.col("order_id") // 10 + 50)).alias("customer_id")
        times = pl.col("ordered_at")
        idle = (pl.lit(day(number)) - times.max().dt.date()).dt.total_days()
        return until(number).group_by(customer).agg(since=times.min(), spent=pl.col("amount").sum(), days_idle=idle)

    builds = Builds(customers, count=9)
    assert finding(builds.check(without(pl.col("customer_id") % 20 == 0)), "restatement").rule == "rows_lost"


def by_last_change(number):
    days = pl.min_horizontal(pl.col("order_id") % 9, (day(number - 1) - ON).dt.total_days())
    return until(number).with_columns(updated_at=pl.col("ordered_at") + pl.duration(days=days)).drop("ordered_at")


OTHERS = {
    "a new sample each time": lambda number: until(number).sample(1500 + 100 * (number % 3), seed=number),
    "a queue": lambda number: until(number).filter(ON.ge(day(number - 2) - pl.duration(days=pl.col("order_id") % 37))),
    "dated by the last change": by_last_change,
}


@pytest.mark.parametrize("shape", OTHERS)
def test_a_table_whose_old_days_always_change_passes_from_the_second_build(shape):
    assert Builds(OTHERS[shape], count=5).number == 5


def test_a_table_without_periods_says_why_it_is_not_checked():
    for table, policy, reason in (
        (until(0), Policy(time_column=False), "time_column=False"),
        (until(0).drop("ordered_at"), Policy(), "no time column"),
    ):
        found = finding(Sentinel(policy=policy).check(table, at=morning(0)), "restatement")
        assert (found.rule, reason in found.message) == ("skipped", True)


def test_a_partition_is_not_compared_with_another():
    first = Builds().record()
    second = Sentinel().check(LOSS(until(1)), at=morning(1))
    findings = judge(second.profile, [first], Policy(), at=second.at, window=Window())
    assert [each.rule for each in findings if each.check == "restatement"] == ["skipped"]


def test_blocking_everything_does_not_cover_it():
    assert not Policy(blocking=True).blocks("restatement")


@pytest.mark.parametrize("gap", [1, 3, 7])
def test_lost_rows_are_not_taken_for_moved_ones_in_a_table_that_is_built_every_few_days(gap):
    def table(days):
        ids = np.arange(100 * days)
        return pd.DataFrame({"id": ids, "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(ids // 100, "D")})

    watch, first = Sentinel(), pd.Timestamp("2025-02-10 06:00", tz="UTC").to_pydatetime()
    watch.record(table(41), at=first)
    assert "restatement" in failures(watch.check(table(41 + gap).query("id % 20 > 0"), at=first + timedelta(gap)))
