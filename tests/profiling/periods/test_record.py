"""What is stored of the periods: their grain, their size, and no more of any row than is allowed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sentinel_dagster import Policy, Profile, Sentinel
from sentinel_dagster.profiling.privacy import without_private
from tests.profiling.periods.tables import NOW, TODAY, by_day, measured, orders, summary

DAY = pd.Timedelta(days=1)


@pytest.mark.parametrize(("frequency", "grain"), [("D", "day"), ("W-MON", "week"), ("MS", "month"), ("ME", "month")])
def test_the_grain_is_that_of_the_rows(frequency, grain):
    days = pd.date_range(end=TODAY, periods=40, freq=frequency)
    periods = measured(pd.DataFrame({"tag": days, "umsatz": 1234.5})).periods
    assert (periods.grain, periods.is_summary, periods.table.rows.tolist()) == (grain, True, [1] * 40)
    assert periods.table.sums["umsatz"].tolist() == [1230] * 40


@pytest.mark.parametrize("frequency", ["D", "W-THU", "MS"])
def test_batches_of_any_two_days_agree_on_the_bounds_that_they_share(frequency):
    table = pd.DataFrame({"tag": pd.date_range(end=TODAY, periods=3000 if frequency == "D" else 220, freq=frequency)})
    new = measured(table).periods.table
    assert new.rows.sum() == len(table) and len(new.rows) < 270
    for age in (1, 9, 45, 400):
        old = measured(table[table.tag <= TODAY - age * DAY], now=NOW - age * DAY).periods.table
        shared = np.intersect1d(old.bounds, new.bounds)
        assert old.on(shared).rows.tolist() == new.on(shared).rows.tolist()
        assert old.on(shared).rows.sum() > 0.9 * old.rows.sum()


def test_the_last_four_months_are_kept_by_day():
    table = orders(days=400, daily=10)
    days = table.zeit.dt.date.value_counts()
    assert by_day(measured(table).periods).items() >= days[days.index >= (TODAY - 120 * DAY).date()].to_dict().items()


def test_a_wide_old_table_is_stored_in_a_few_kilobytes_and_keeps_its_columns():
    table, random = orders(days=3000, daily=30), np.random.default_rng(0)
    holed = {f"spalte_{n}": table.betrag.where(random.random(len(table)) < 0.7) * (n + 1) for n in range(70)}
    table = table.assign(geladen=table.zeit + DAY / 24, **holed)
    found = measured(table)
    assert len(json.dumps(found.pack())) - len(json.dumps(measured(table, time_column=False).pack())) < 7_000
    assert Profile.unpack(found.pack()).periods == found.periods
    assert "betrag" in found.periods.table.sums
    again = measured(table[table.columns[::-1]], found).periods
    assert (
        "betrag" in again.table.sums
        and len(again.nulls.keys() & found.periods.nulls.keys()) > 0.8 * len(again.nulls) > 30
    )


def test_ids_and_private_columns_have_no_sums():
    table = orders().assign(salary=5000.5, bonus=1.5, menge=3)
    found = measured(table, private="bonus")
    assert list(found.periods.table.sums) == list(found.periods.details.magnitudes) == ["betrag", "menge"]
    assert {"salary", "bonus"} <= found.periods.table.nulls.keys()
    assert without_private(found, Policy(private="bonus")).periods == found.periods
    assert without_private(found, Policy(private="betrag")).periods is None


def test_measures_are_picked_by_their_values_whatever_their_names_and_order():
    table, random = orders(), np.random.default_rng(0)
    table = table.assign(**{f"amount_{n}": random.integers(0, 900, len(table)) for n in range(9)})
    table = table.assign(box_id=random.geometric(0.1, len(table)))
    summed, backwards = (list(measured(each).periods.table.sums) for each in (table, table[table.columns[::-1]]))
    assert summed == backwards and summed[:2] == ["betrag", "box_id"]


def test_a_thin_day_has_its_rows_but_no_sum():
    table = orders(days=30)
    table.loc[table.zeit > TODAY - DAY, "betrag"] = None
    table.loc[len(table) - 1, "betrag"] = 77_777
    periods = measured(table).periods
    assert (
        periods.table.rows[-1] > 20
        and np.isnan([periods.table.sums["betrag"][-1], periods.details.magnitudes["betrag"][-1]]).all()
    )
    expected = table[table.zeit.dt.date == (TODAY - 2 * DAY).date()].betrag
    assert periods.table.sums["betrag"][-2] == pytest.approx(float(f"{expected.sum():.3g}"))
    assert periods.details.magnitudes["betrag"][-2] == pytest.approx(np.log10(expected).mean(), abs=0.006)


def test_a_sparse_table_has_sums_only_for_longer_periods():
    table = orders(daily=2)
    details = measured(table).periods.details
    sums = details.pooled.sums["betrag"]
    assert (details.table.sums, details.magnitudes, details.pooled.days.min()) == ({}, {}, 7)
    assert (np.isnan(sums) == (details.pooled.rows < 5)).all()
    assert np.nansum(sums) == pytest.approx(table.betrag.sum(), rel=0.05)


def test_a_person_a_day_is_no_summary():
    days = pd.date_range(end=TODAY, periods=40)
    periods = measured(
        pd.DataFrame({"tag": days, "wer": [f"p{n}" for n in range(40)], "lohn": np.arange(40) + 0.5})
    ).periods
    assert not periods.is_summary and not periods.table.sums


def test_case_74_a_summary_knows_the_members_of_each_recent_day():
    periods = measured(pd.DataFrame(summary({(1, "web")}))).periods
    members = periods.details.members["shop"]
    assert (periods.is_summary, periods.dimensions) == (True, ("shop",))
    assert {shop: rows[-2:].tolist() for shop, rows in members.items()} == {
        "north": [1, 1],
        "south": [1, 1],
        "web": [1, 0],
    }


def test_members_that_look_personal_are_not_stored():
    table = pd.DataFrame(summary())
    periods = measured(table.assign(shop=table.shop + "@example.com")).periods
    assert (periods.is_summary, periods.details.members, periods.table.sums) == (False, {}, {})


def test_load_times_and_lateness_show_the_rhythm():
    table = orders()
    periods = measured(table.assign(geladen=table.zeit.dt.ceil("D") + 5 * DAY / 24)).periods
    assert set(np.diff(periods.details.loads)) == {86_400}
    assert periods.details.loads[-1] == periods.newest_load == NOW.replace(hour=5).timestamp()
    assert np.array(periods.lateness) / 3600 == pytest.approx([17, 26.6, 28.8], abs=1.5)


def test_stored_periods_still_open():
    stored = Profile.from_text((Path(__file__).parents[2] / "fixtures/profile_periods_v2.json").read_text()).periods
    fresh = measured(pd.DataFrame(summary({(1, "web")}))).periods
    assert by_day(stored) == by_day(fresh) and stored.details.members["shop"]["web"][-2:].tolist() == [1, 0]
    assert stored.table.sums["revenue"].tolist() == fresh.table.sums["revenue"].tolist()


def test_a_wide_table_keeps_each_columns_recent_nulls_and_names_what_it_leaves_out():
    table, random = orders(days=700, daily=100), np.random.default_rng(0)
    numbers = {f"m{n}": random.lognormal(3, 1, len(table)) for n in range(10)}
    table = table.assign(**numbers, **{f"c{n}": table.land.where(random.random(len(table)) < 0.8) for n in range(40)})
    table.loc[table.zeit >= TODAY - DAY, "c39"] = None
    batch = Sentinel().check(table, at=NOW)
    assert [(each.check, each.column) for each in batch.anomalies] == [("nulls", "c39")]
    [note] = batch.profile.notes
    assert "judged only as a whole: the older nulls of" in note and "the sums of" in note


@pytest.mark.parametrize(
    ("frequency", "shops"), [("D", [1, 2, 3]), ("MS", ["nord", "ost", "web"]), ("W-MON", [1, 2, 3])]
)
def test_case_74_a_missing_shop_is_named_at_any_grain_and_under_any_name(frequency, shops):
    days = pd.date_range(end=TODAY - {"D": 1, "MS": 31, "W-MON": 7}[frequency] * DAY, periods=30, freq=frequency)
    table = pd.DataFrame([(day, shop, 100.5) for day in days for shop in shops], columns=["tag", "filiale", "umsatz"])
    anomalies = Sentinel().check(table[:-1], at=NOW).anomalies
    assert ("filiale", str(shops[-1])) in [(each.column, each.segment) for each in anomalies]


def test_a_small_count_is_no_dimension():
    table = pd.DataFrame(
        {"tag": pd.date_range(end=TODAY, periods=40).repeat(2), "menge": np.arange(80) % 9, "preis": 1.5}
    )
    assert not measured(table).periods.is_summary


def test_a_month_that_is_restated_two_years_later_is_named():
    table, watch = orders(days=1230, daily=30), Sentinel()
    watch.record(table, at=NOW)
    table.loc[table.zeit.dt.to_period("M") == "2022-03", "betrag"] *= 1.2
    [anomaly] = watch.check(table, at=NOW + DAY / 24).anomalies
    assert (anomaly.check, *map(str, anomaly.periods)) == ("restatement", "2022-03-01", "2022-03-31")
