"""A table that holds its past is judged by its newest days, from the first build on."""

from datetime import date, datetime, timedelta

import duckdb
import polars as pl
import pytest

from sentinel_dagster import Policy, Sentinel, SqlTable, profile
from sentinel_dagster.detection.checks.volume.counts import skewed
from tests.detection.batches import failures, finding
from tests.detection.shop import ON, Builds, changed, day, messages, morning, orders, some, until, without


def faults(number):
    yesterday = ON.eq(day(number - 1))
    return {
        "cut": ("volume", without(yesterday & some(0.8))),
        "twice": ("volume", lambda table: pl.concat([table, table.filter(yesterday)])),
        "nulls": ("nulls", changed("country", None, yesterday & some(0.4))),
        "cents": ("distribution", changed("amount", pl.col("amount") * 100, yesterday)),
        "zeros": ("distribution", changed("amount", 0, yesterday & some(0.5))),
    }


def in_duckdb(table):
    connection = duckdb.connect()
    connection.from_arrow(table.to_arrow()).create("orders")
    return SqlTable("orders", connection)


@pytest.mark.parametrize("fault", faults(0))
def test_case_73_a_bad_yesterday_fails_on_the_first_build_and_names_the_days(fault):
    check, spoil = faults(0)[fault]
    [anomaly] = Builds().check(lambda table: in_duckdb(spoil(table))).anomalies
    assert (anomaly.check, anomaly.periods) == (check, (day(-1), day(-1)))
    assert "2024-05-20" in anomaly.message
    assert "to 2024-05-19" in anomaly.message
    assert anomaly.value == pytest.approx(anomaly.evidence["recent"]["values"][-2], rel=0.05)


def test_the_suspect_rows_are_those_of_the_flagged_day():
    spoiled = ON.eq(day(-1)) & pl.col("shop").eq("east")
    table = in_duckdb(changed("country", None, spoiled)(until(0)))
    [anomaly] = Builds().check(lambda _: table).anomalies
    assert anomaly.where == {"shop": "east"}
    selected = table.connection.sql(f"select count(*) from orders where {anomaly.predicate}").fetchall()
    assert selected == [(len(until(0).filter(spoiled)),)]


def test_a_quiet_sunday_and_a_fault_of_long_ago_pass_on_the_first_build():
    table = without(ON.eq(day(-12)) & some(0.8))(until(-1))
    result = Sentinel().check(changed("country", None, ON.eq(day(-8)))(table), at=morning(-1))
    assert not result.anomalies
    assert {each.status for each in result.findings if each.check == "volume"} == {"pass"}


def test_today_so_far_is_compared_with_the_same_hours_of_earlier_days():
    table = orders(1000).filter(pl.col("ordered_at") < morning(0, 15).replace(tzinfo=None))
    assert not Sentinel().check(table, at=morning(0, 15)).anomalies
    [anomaly] = Sentinel().check(without(ON.eq(day(0)) & some(0.8))(table), at=morning(0, 15)).anomalies
    assert anomaly.message.startswith("2024-05-21 has 1")
    assert "so far" in anomaly.message


def by_shop(table):
    return table.group_by(ON.alias("day"), "shop").agg(revenue=pl.col("amount").sum())


def test_case_74_a_summary_names_the_shop_that_is_missing():
    builds = Builds()
    assert not builds.check(by_shop).anomalies
    lacking = without(ON.eq(day(-1)) & pl.col("shop").eq("east"))
    [anomaly] = builds.check(lambda table: by_shop(lacking(table))).anomalies
    assert anomaly.message.startswith('2024-05-20 has no row for shop "east"')


def test_a_shop_that_closes_on_mondays_is_not_missed():
    closed = without(pl.col("shop").eq("east") & ON.dt.weekday().eq(1))
    Builds(lambda number: by_shop(closed(until(number))), count=2)


def lively(number):
    """Some rows arrive up to five days late, orders close after a week, and a few are refunded or erased each day."""
    age = (pl.lit(day(number)) - ON).dt.total_days()
    late = pl.when(some(0.04, 1)).then(1 + pl.col("order_id") % 5).otherwise(0)
    return (
        until(number)
        .filter((age > late) & ~some(0.001 * number, 2))
        .with_columns(
            status=pl.when(age > 7).then(pl.lit("closed")).otherwise(pl.lit("open")),
            courier=pl.when(age > 1 + pl.col("order_id") % 3).then(pl.lit("post")),
            amount=pl.when(some(0.001 * number, 3)).then(0).otherwise("amount"),
        )
    )


def test_case_76_late_rows_closing_orders_and_refunds_pass_and_hide_no_fault():
    builds = Builds(lively, count=10)
    for check, spoil in faults(10).values():
        assert check in failures(builds.check(spoil))


def test_case_78_a_full_refresh_and_a_second_build_are_no_news():
    builds = Builds(count=8)
    for hour in (7, 9):
        result = builds.watch.record(until(7).reverse(), at=morning(7, hour))
        assert not [each for each in result.findings if each.failed or each.resolution]
    assert not builds.record().anomalies


def test_a_missing_load_fails_until_it_comes():
    builds = Builds(count=2)
    for number in (1, 2):
        [anomaly] = builds.record(without(ON.ge(day(1)))).anomalies
        assert (anomaly.rule, anomaly.periods) == ("missing", (day(1), day(number)))
    assert not [each for each in builds.record().findings if each.failed or each.resolution]


@pytest.mark.parametrize("lag", [1, 3])
def test_a_table_that_always_lags_passes_until_it_stops(lag):
    builds = Builds(lambda number: until(number - lag), count=7)
    assert finding(builds.check(lambda _: until(6 - lag)), "volume").rule == "missing"


def test_weekends_without_loads_are_learned_from_the_load_times():
    arrives = ON + pl.duration(days=ON.dt.weekday().replace_strict({5: 3, 6: 2}, default=1))
    loaded = orders().with_columns(loaded_at=arrives.cast(pl.Datetime) + timedelta(hours=5))
    builds = Builds(lambda number: loaded.filter(pl.col("loaded_at").dt.date() <= day(number)), count=8)
    assert finding(builds.check(lambda _: builds.table(7)), "volume").rule == "missing"


def on_weekdays(number):
    return until(number - max(day(number).weekday() - 4, 0), a_day=60)


def on_mondays(number):
    return until(number - day(number).weekday(), a_day=60)


@pytest.mark.parametrize(("table", "hours"), [(on_weekdays, [6]), (on_weekdays, range(1, 24, 3)), (on_mondays, [6])])
def test_days_without_loads_are_learned_in_a_week_and_a_missing_load_still_fails(table, hours):
    watch = Sentinel()
    profiles = [profile(table(number), policy=Policy().as_of(morning(number))) for number in range(20)]
    failing = {n for n in range(20) for hour in hours if watch.record(profiles[n], at=morning(n, hour)).anomalies}
    assert failing <= ({4, 5} if table is on_weekdays else set())
    assert finding(watch.check(table(19), at=morning(20)), "volume").rule == "missing"


def test_the_pauses_in_history_without_periods_count_after_an_upgrade():
    builds = Builds(lambda number: profile(on_weekdays(number), policy=Policy(time_column=False)))
    for _ in range(15):
        builds.record()
    builds.table = on_weekdays
    assert [messages(builds.record()) for _ in range(7)] == [[]] * 7


def test_a_table_that_never_grew_misses_no_load():
    Builds(lambda _: until(0), count=5)


def test_a_calendar_and_a_running_total_restart_at_new_year_but_not_in_mid_month():
    days = pl.DataFrame({"day": pl.date_range(date(2023, 1, 1), date(2026, 12, 31), eager=True)})
    on = pl.col("day").dt
    calendar = days.with_columns(month=on.month(), week=on.week(), day_of_year=on.ordinal_day())
    totals = days.with_columns(year_to_date=on.ordinal_day() * 1000.5)
    for table in (lambda _: calendar, lambda number: totals.filter(pl.col("day") < day(number))):
        watch = Sentinel()
        assert not [each for n in range(221, 231) for each in messages(watch.record(table(n), at=morning(n)))]
    fallen = changed("year_to_date", 1000.5, pl.col("day") == day(205))(table(206))
    assert failures(Sentinel().check(fallen, at=morning(206))) == {"distribution"}


def test_a_day_that_stopped_early_is_judged_again():
    builds, cut = Builds(), without(ON.eq(day(-1)) & (pl.col("ordered_at").dt.hour() >= 10))
    builds.watch.record(cut(until(0)), at=morning(0, 2))
    [anomaly] = builds.watch.check(cut(until(1)), at=morning(1, 2)).anomalies
    assert (anomaly.rule, anomaly.periods) == ("drop", (day(-1), day(-1)))


@pytest.mark.parametrize(("zone", "hour"), [("Australia/Sydney", 20), ("Pacific/Auckland", 25)])
def test_an_office_whose_days_straddle_midnight_in_utc_passes(zone, hour):
    watch, local = Sentinel(), pl.col("ordered_at").dt
    for number in range(8):
        table = until(number).filter(local.weekday() < 6, local.hour().is_between(8, 17))
        table = table.with_columns(local.replace_time_zone(zone).dt.convert_time_zone("UTC"))
        assert not messages(watch.record(table, at=morning(number - 1, 0) + timedelta(hours=hour)))


@pytest.mark.parametrize("every", ["1d", "1w", "1mo"])
@pytest.mark.parametrize("shops", [["north", "south"], [1, 2]])
def test_a_summary_of_any_grain_names_a_missing_member(every, shops):
    starts = pl.date_range(date(2021, 2, 1), date(2024, 6, 30), every, eager=True)
    table = pl.DataFrame({"tag": starts}).join(pl.DataFrame({"filiale": shops}), how="cross")
    table = table.with_columns(umsatz=1000.5 + pl.int_range(pl.len()).hash() % 100)
    at = datetime(2024, 7, 1, 6)
    assert not Sentinel().check(table, at=at).anomalies
    [anomaly] = Sentinel().check(table.head(-1), at=at).anomalies
    assert (anomaly.rule, anomaly.column, anomaly.segment) == ("missing_member", "filiale", str(shops[-1]))


def test_a_day_whose_rows_all_have_one_time_is_whole_once_it_has_any():
    def stamped(number):
        return until(number + 1).with_columns(ordered_at=ON.cast(pl.Datetime) + timedelta(hours=17))

    anomaly = finding(Builds(stamped, count=3).check(without(ON.eq(day(3)) & some(0.5))), "volume")
    assert (anomaly.rule, anomaly.periods) == ("drop", (day(3), day(3)))


def test_a_table_with_no_nulls_is_not_said_to_be_learning():
    assert {each.status for each in Builds().check().findings if each.check == "nulls"} == {"pass"}


@pytest.mark.parametrize("fault", ["cut", "twice", "nulls", "cents"])
def test_a_bad_day_fails_until_it_is_mended_and_its_repair_is_no_restatement(fault):
    builds, spoil = Builds(count=2), faults(2)[fault][1]
    for _ in range(6):
        assert {each.periods for each in builds.record(spoil).anomalies if each.periods} == {(day(1), day(1))}
    assert faults(8)[fault][0] in failures(builds.check(lambda table: faults(8)[fault][1](spoil(table))))
    assert not builds.record().anomalies


def test_a_moderate_dip_is_adopted_and_never_recovered():
    builds, dip = Builds(lambda number: until(number, a_day=1000), count=2), without(ON.eq(day(1)) & some(0.35))
    assert failures(builds.record(dip)) == {"volume"}
    assert [each.resolution for each in builds.record(dip).findings if each.periods == (day(1), day(1))] == ["adopted"]


@pytest.mark.parametrize("accept", [False, True])
def test_a_lasting_step_is_adopted_or_accepted(accept):
    builds = Builds(lambda number: without(ON.ge(day(1)) & some(0.4))(until(number, a_day=1000)), count=2)
    assert failures(builds.record()) == {"volume"}
    if accept:
        builds.watch.accept()
    assert [bool(builds.record().anomalies) for _ in range(8)] == [not accept] * 2 + [False] * 6


@pytest.mark.parametrize("has_holidays", [False, True])
def test_a_day_that_stays_empty_goes_on_failing_unless_the_table_has_had_holidays(has_holidays):
    builds = Builds(lambda number: without(ON.is_in([day(1), *[day(-100)] * has_holidays]))(until(number)), count=2)
    assert failures(builds.record()) == {"volume"}
    [after] = [each for each in builds.record().findings if each.rule == "missing"]
    assert (after.failed, after.resolution) == ((False, "adopted") if has_holidays else (True, None))


def test_segments_are_as_quiet_as_their_weekend():
    closed = without(ON.dt.weekday().eq(6))
    assert Builds(lambda number: closed(until(number)), count=14, segment_by="shop").number == 14


def test_an_ignored_date_may_be_empty():
    builds = Builds(lambda number: without(ON.eq(day(1)))(until(number)), count=4, ignore_dates=[day(1)])
    assert builds.number == 4


def test_history_without_periods_raises_nothing_after_an_upgrade():
    builds = Builds(lambda number: profile(lively(number), policy=Policy(time_column=False)))
    for _ in range(4):
        builds.record()
    builds.table = lively
    assert [messages(builds.record()) for _ in range(4)] == [[]] * 4


def test_a_declared_age_replaces_the_learned_rhythm():
    builds = Builds(count=2, max_age_hours=48)
    assert not builds.record(lambda _: until(1)).anomalies
    anomaly = finding(builds.record(lambda _: until(1)), "volume")
    assert anomaly.message.startswith("The newest ordered_at is 2024-05-21 21:")
    assert anomaly.message.endswith("the policy allows at most 48 h.")


def test_a_declared_age_that_cannot_be_checked_leaves_the_learned_rhythm_on():
    builds = Builds(max_age_hours=48, loaded_at="absent")
    builds.record(), builds.record()
    assert "missing" in {each.rule for each in builds.check(lambda _: until(1)).anomalies}


def test_a_declared_age_with_no_time_to_check_warns():
    result = Sentinel(policy=Policy(max_age_hours=1)).check(until(0).drop("ordered_at"))
    assert [(each.check, each.status) for each in result.anomalies] == [("volume", "unknown")]


def test_case_80_one_new_row_in_millions_keeps_a_table_fresh():
    connection = duckdb.connect()
    connection.execute(
        "create table events as select timestamp '2024-01-01' + to_seconds(i * 4) as seen_at from range(2000000) t(i);"
        "insert into events values ('2024-05-21 05:00')"
    )
    result = Sentinel(policy=Policy(max_age_hours=2)).check(SqlTable("events", connection), at=datetime(2024, 5, 21, 6))
    assert [(each.status, each.value) for each in result.findings if each.rule == "max_age"] == [("pass", 1)]


def test_near_empty_weekends_excuse_no_empty_monday():
    builds = Builds(lambda number: without((ON.dt.weekday() > 5) & some(0.95))(until(number)), count=14)
    [anomaly] = builds.check(without(ON.eq(day(13)))).anomalies
    assert anomaly.message.startswith("2024-06-03 has no rows")


def test_a_very_noisy_count_still_has_a_low_end():
    assert skewed(3.2)[0] == 3.2 and skewed(0.3)[0] > 0.3
