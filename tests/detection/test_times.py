"""The time inside the data: stale, shifted, cut short, or without its zone."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from sentinel_dagster import Policy, Profile, Sentinel, profile
from tests.detection.batches import Daily, day, failures, finding


def events(number, rows=200):
    seconds = np.random.default_rng(number).uniform(0, 86_400, rows)
    return pd.DataFrame({"at": day(number) + pd.to_timedelta(seconds, "s")})


def rules(daily):
    return [anomaly.rule for result in daily.results for anomaly in result.anomalies]


@pytest.fixture(scope="module")
def daily():
    daily = Daily(events(n) for n in range(30))
    assert not rules(daily)
    return daily


TODAY = events(30)["at"]


@pytest.mark.parametrize(
    ("times", "sentence"),
    [
        (events(29)["at"], "is no newer than in the batch of 24 h before, so the same batch may have been delivered"),
        (day(30) + (TODAY - day(30)) * 14 / 24, "at ends at 2024-01-31 13:5"),
        (TODAY - timedelta(hours=5), "at is shifted: its times are about 5 h early"),
        (TODAY.dt.tz_localize(None), "at has lost its time zone"),
    ],
)
def test_a_fault_in_the_times_fails_and_says_which(daily, times, sentence):
    (anomaly,) = daily.check(times.to_frame()).anomalies
    assert sentence in anomaly.message


def test_daylight_saving_time_and_one_stray_time_pass(daily):
    assert not failures(daily.check((TODAY + timedelta(hours=1)).to_frame()))
    assert not failures(daily.check(TODAY.mask(TODAY.index == 0, day(9_000)).to_frame()))


def test_a_late_run_and_a_rerun_pass(daily):
    assert not failures(daily.watch.check(events(30), at=day(30) + timedelta(hours=9)))
    assert not failures(daily.watch.check(events(29), at=day(29) + timedelta(hours=2)))


def test_a_lookup_table_never_changes_and_passes():
    assert not rules(Daily([events(0)] * 30))


def test_dates_written_as_text_go_stale_too():
    feed = [pd.DataFrame({"on": f"{day(n):%Y-%m-%d}", "n": range(20)}) for n in range(15)]
    assert finding(Daily(feed).check(feed[-1]), "distribution").rule == "stale"


def test_quiet_weekends_pass_and_end_no_failure():
    def delivered(number):
        return events(number - max(0, number % 7 - 4))

    daily = Daily(delivered(n) for n in range(32))
    assert not rules(daily)
    thursday = delivered(31)
    assert [failures(daily.record(thursday)) for _ in ("Friday", "Saturday", "Sunday")] == [{"distribution"}] * 3
    assert not failures(daily.record(delivered(35)))


def test_a_feed_that_often_pauses_passes_until_it_stops():
    advanced = np.random.default_rng(0).random(60) < 0.7
    feed = [events(int(n)) for n in np.maximum.accumulate(np.arange(60) * advanced)]
    daily = Daily(feed)
    assert not any(result.anomalies for result in daily.results[30:])
    assert any(failures(daily.record(feed[-1])) for _ in range(10))


def test_times_that_do_not_follow_the_batches_pass():
    random = np.random.default_rng(0)
    births = (pd.DataFrame({"born": pd.to_datetime(random.integers(0, 10**9, 50), unit="s")}) for _ in range(80))
    assert not rules(Daily(births))


def test_a_private_columns_times_are_in_no_finding():
    watch = Sentinel(policy=Policy(private="at"))
    for n in range(10):
        watch.record(events(n), at=day(n))
    (anomaly,) = watch.check(events(9)["at"].dt.tz_localize(None).to_frame(), at=day(10)).anomalies
    assert anomaly.message == "at has lost its time zone."


def test_a_history_without_times_is_learned_on_top_of():
    old = profile(events(0)).model_dump(exclude={"columns": {"at": {"times"}}})
    daily = Daily([Profile.model_validate(old)] * 20 + [events(n) for n in range(20, 29)])
    assert not rules(daily)
    assert finding(daily.check(events(28)), "distribution").rule == "stale"
