"""Histories from which the wrong thing is easily learned."""

import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.records.settings.public_holidays import holidays_of
from tests.detection.batches import Daily, about, counts, failures, finding


@pytest.mark.parametrize("days", [4, 8, 15, 30, 60])
@pytest.mark.parametrize("rows", [200, 10_000])
def test_a_fault_that_worsens_does_not_widen_its_own_band(days, rows):
    daily = Daily(counts(rows, x=int(nulls)) for nulls in np.random.default_rng(days).binomial(rows, 0.01, days))
    found = [finding(daily.record(counts(rows, x=int(share * rows))), "nulls") for share in (0.25, 0.4, 0.6)]
    assert all(each.failed and each.high < 1.5 * found[0].high for each in found)


@pytest.mark.parametrize("seed", range(4))
def test_a_feed_that_is_often_empty_passes_until_it_falls_silent(seed):
    filled = np.random.default_rng(seed).random(90) > 0.4
    daily = Daily([*(np.array(about(1000, 90)) * filled).tolist(), 1000])
    assert sum(bool(result.anomalies) for result in daily.results[21:]) <= 1
    silence = [bool(daily.record(0).anomalies) for _ in range(15)]
    assert not any(silence[:2])
    assert all(silence[11:])


def test_empty_weekends_and_rare_outages_excuse_no_empty_weekday():
    rows = [0 if n % 7 >= 5 or n in (15, 44, 73) else usual for n, usual in enumerate(about(1000, 92))]
    assert finding(Daily(rows).check(0), "volume").severity == "CRITICAL"


def summer(**policy):
    """A history that ends on 3 July."""
    watch = Sentinel(policy=Policy(**policy))
    for n, rows in enumerate(about(1000)):
        watch.record(counts(rows), at=JULY_4 - timedelta(days=30 - n))
    return watch


JULY_4 = datetime(2024, 7, 4, tzinfo=UTC)


@pytest.mark.parametrize("rows", [0, 100])
def test_a_holiday_may_be_quiet_and_teaches_nothing(rows):
    watch = summer(holidays="US")
    holiday = watch.record(counts(rows), at=JULY_4)
    assert not holiday.anomalies
    assert finding(holiday, "volume").message == "Not compared with history: it is a public holiday."
    assert failures(watch.check(counts(rows), at=JULY_4 + timedelta(days=1))) == {"volume"}
    assert failures(summer(holidays=["DE-BY", "fr"]).check(counts(rows), at=JULY_4)) == {"volume"}


def test_a_holiday_excuses_no_broken_column():
    assert failures(summer(holidays="US").check(counts(100, x=100, y=0), at=JULY_4)) == {"nulls", "schema"}


def test_a_month_that_starts_on_a_holiday_is_judged():
    watch = Sentinel(policy=Policy(holidays="US"))
    for month, rows in enumerate(about(1000, 12), 1):
        watch.record(counts(rows), at=datetime(2023, month, 1))
    assert failures(watch.check(counts(100), at=datetime(2024, 1, 1))) == {"volume"}


@pytest.mark.parametrize("place", ["Atlantis", "US-ZZ", ""])
def test_an_unknown_place_is_refused(place):
    with pytest.raises(ValueError, match="no holidays are known"):
        Policy(holidays=place)


def test_holidays_without_their_package_name_the_extra(monkeypatch):
    holidays_of.cache_clear()
    monkeypatch.setitem(sys.modules, "holidays", None)
    with pytest.raises(ValueError, match=r"sentinel-dagster\[holidays\]"):
        Policy(holidays="US")
