from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.records.batch import Batch
from tests.detection.batches import Daily, about, counts, day, failures, finding

VOLUME = Policy(skip=["nulls", "duplicates", "distribution", "duration"])


def test_a_count_that_never_moved_fails_when_it_collapses():
    assert finding(Daily([1000] * 30).check(10), "volume").severity == "CRITICAL"


def test_a_tiny_change_in_a_steady_count_passes():
    assert not Daily([1000, 1001] * 15).check(1002).anomalies


def test_three_batches_catch_a_gross_change_and_two_are_learning():
    assert failures(Daily(about(1000, 3)).check(100)) == {"volume"}
    young = finding(Daily(about(1000, 2)).check(100), "volume")
    assert young.status == "learning"
    assert "learning: 2 of 3 batches" in young.message


def test_an_empty_table_is_critical_from_the_first_batch_unless_allowed():
    result = Daily().check(0)
    assert [(anomaly.check, anomaly.severity) for anomaly in result.anomalies] == [("volume", "CRITICAL")]
    assert not Daily(allow_empty=True).check(0).anomalies


def test_an_outage_is_never_adopted_and_teaches_nothing():
    daily = Daily([*about(1000), *[0] * 40])
    assert all(failures(result) == {"volume"} for result in daily.results[30:])
    assert not daily.check(1000).anomalies
    assert failures(daily.check(300)) == {"volume"}


@pytest.mark.parametrize("quiet", [0, 150])
def test_quiet_saturdays_are_learned_and_a_quiet_monday_fails(quiet):
    daily = Daily(quiet if day(n).weekday() == 5 else rows for n, rows in enumerate(about(1000, 33)))
    assert not daily.record(quiet).anomalies
    assert not daily.record(1000).anomalies
    assert failures(daily.check(quiet)) == {"volume"}


def test_a_flagged_batch_hides_no_later_one_and_makes_no_usual_one_odd():
    rows = about(1000)
    rows[20] = rows[25] = 100
    assert [n for n, result in enumerate(Daily(rows).results) if result.anomalies] == [20, 25]
    assert not Daily([*about(1000), 400]).check(1000).anomalies


def test_the_hour_of_the_day_is_learned():
    watch = Sentinel()
    for n, (night, evening) in enumerate(zip(about(100), about(10_000), strict=True)):
        watch.record(counts(night), at=day(n) + timedelta(hours=4))
        watch.record(counts(evening), at=day(n) + timedelta(hours=20))
    assert not watch.record(counts(100), at=day(30) + timedelta(hours=4)).anomalies
    assert not watch.check(counts(10_000), at=day(30) + timedelta(hours=20)).anomalies
    assert failures(watch.check(counts(100), at=day(30) + timedelta(hours=20))) == {"volume"}


def test_hourly_batches_learn_nights_and_weekends_together():
    def rows(hour):
        at = day(hour / 24)
        return int((5000 if 8 <= at.hour < 20 else 400) * (0.3 if at.weekday() >= 5 else 1) * random.normal(1, 0.04))

    random = np.random.default_rng(0)
    watch = Sentinel(policy=VOLUME, history=[Batch(at=day(h / 24), profile=counts(rows(h))) for h in range(18 * 24)])
    assert not any(watch.record(counts(rows(h)), at=day(h / 24)).anomalies for h in range(18 * 24, 21 * 24))
    assert failures(watch.check(counts(3000), at=day(21.55))) == {"volume"}


def test_month_ends_are_learned():
    watch, start = Sentinel(policy=VOLUME), datetime(2024, 8, 1, tzinfo=UTC)
    for n, rows in enumerate(about(1000, 211)):
        at = start + timedelta(days=n)
        watch.record(counts(rows * (5 if (at + timedelta(days=1)).day == 1 else 1)), at=at)
    assert not watch.check(counts(5000), at=datetime(2025, 2, 28, tzinfo=UTC)).anomalies
    assert failures(watch.check(counts(5000), at=datetime(2025, 2, 14, tzinfo=UTC))) == {"volume"}


def test_a_full_refresh_table_is_judged_by_its_growth_in_the_time_that_passed():
    sizes = (100_000 + np.cumsum(about(500, noise=0.1))).tolist()
    daily, last = Daily(sizes), sizes[-1]
    assert not any(result.anomalies for result in daily.results)
    assert not daily.check(last + 510).anomalies
    assert finding(daily.check(last), "volume").rule == "stall"
    assert finding(daily.check(int(last * 0.97)), "volume").rule == "shrink"
    daily.days += 9
    assert not daily.check(last + 5000).anomalies
    assert failures(daily.check(last + 500)) == {"volume"}


def test_a_trend_is_followed_across_a_gap():
    daily = Daily(round(rows * 1.03**n) for n, rows in enumerate(about(1000, 60, noise=0.04)))
    assert sum(bool(result.anomalies) for result in daily.results) <= 1
    daily.days += 10
    assert not daily.check(round(1000 * 1.03**70)).anomalies


def test_an_irregular_schedule_raises_no_alarm():
    watch, times = Sentinel(), np.cumsum(np.random.default_rng(0).exponential(1, 60))
    assert not any(watch.record(counts(n), at=day(t)).anomalies for n, t in zip(about(1000, 60), times, strict=True))
    assert failures(watch.check(counts(500), at=day(times[-1] + 1))) == {"volume"}


def test_a_lasting_step_fails_and_is_adopted_within_a_week():
    outcomes = [finding(result, "volume") for result in Daily(about(1000) + about(1400, 12)).results[30:]]
    adoption = next(n for n, outcome in enumerate(outcomes) if not outcome.failed)
    assert 1 <= adoption < 7
    assert "adopted" in outcomes[adoption].message
    assert not any(outcome.failed for outcome in outcomes[adoption:])


def test_an_accepted_step_passes_at_once_and_the_old_level_then_fails():
    daily = Daily([*about(1000), 1400])
    accepted = daily.watch.accept(by="team:sales", reason="A new shop.")
    assert (accepted.anomalies, accepted.acceptance.by) == ([], "team:sales")
    assert not daily.check(1410).anomalies
    assert failures(daily.check(1000)) == {"volume"}


def test_a_breached_budget_fails_from_the_first_batch_and_is_never_adopted():
    assert all(failures(result) == {"volume"} for result in Daily([400] * 40, min_rows=500).results)


def test_an_ignored_date_is_neither_judged_nor_learned():
    daily = Daily([*about(1000), 100], ignore_dates=[day(30).date()])
    assert not daily.results[-1].anomalies
    assert failures(daily.check(100)) == {"volume"}


def test_sensitivity_and_a_fixed_z_score_move_the_band():
    def width(**policy):
        found = finding(Daily(about(10_000, noise=0.1), **policy).check(10_000), "volume")
        return found.high - found.low

    assert width(sensitivity="high") < width() < width(sensitivity="low")
    assert width(z_threshold=2) < width() < width(z_threshold=8)


def test_severity_follows_the_harm():
    daily = Daily(about(1000))
    assert [finding(daily.check(rows), "volume").severity for rows in (700, 300, 20)] == ["MEDIUM", "HIGH", "CRITICAL"]


@pytest.mark.parametrize("pace", [0, 100, 3000])
def test_a_growing_table_adopts_a_new_pace_once(pace):
    sizes = 100_000 + np.cumsum(about(500, noise=0.1) + about(pace, 20, noise=0.1))
    failing = [bool(result.anomalies) for result in Daily(sizes.tolist()).results]
    assert failing[30]
    assert not any(failing[36:])


@pytest.mark.parametrize(
    "rows", [lambda n: 1000 + 10 * (n % 7), lambda n: 1000 + 5 * (n % 10), lambda n: 1000 + n % 15]
)
def test_daily_batches_that_happen_to_rise_are_no_growing_table(rows):
    assert not any(result.anomalies for result in Daily(map(rows, range(60))).results)


@pytest.mark.parametrize("ending", ["the rows come back", "it is accepted"])
@pytest.mark.parametrize("weekend", [1, 0.2], ids=["steady", "quiet weekends"])
def test_rows_that_a_growing_table_lost_stay_a_failure_however_long_it_grows_on(weekend, ending):
    gains = [gain * (weekend if n % 7 > 4 else 1) for n, gain in enumerate(about(1000, length=75, noise=0.05))]
    sizes = [round(10_000 + sum(gains[:n])) for n in range(75)]
    daily, lost = Daily(sizes[:30]), sizes[29] // 7
    assert {finding(daily.record(rows - lost), "volume").status for rows in sizes[30:70]} == {"fail"}
    if ending == "it is accepted":
        daily.watch.accept()
    after = [daily.record(rows - lost * (ending == "it is accepted")) for rows in sizes[70:]]
    assert not any(result.anomalies for result in after)
