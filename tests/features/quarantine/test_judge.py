"""The rate of rejected rows, batch after batch, against a limit of 5%."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from sentinel_dagster.features.quarantine.counts import RowCounts, counts_of
from sentinel_dagster.features.quarantine.judge import judge_quarantine
from sentinel_dagster.records.batch import Acceptance, Batch
from sentinel_dagster.records.profile import Profile
from sentinel_dagster.records.settings.policy import Policy

START = datetime(2025, 1, 6, tzinfo=UTC)
POLICY = Policy(max_quarantine_rate=0.05)


def tally(rows, rejected, **rules):
    return RowCounts(rows=rows, rejected=rejected, rules=rules or ({"positive": rejected} if rejected else {}))


def replay(batches, history=(), every=timedelta(days=1), policy=POLICY):
    """Each batch is a tally, or a tally for each source."""
    history = list(history)
    for batch in batches:
        at = START + len(history) * every
        counts = counts_of(batch if isinstance(batch, dict) else {None: batch})
        history.append(
            Batch(at=at, profile=Profile(), findings=judge_quarantine(counts, history[-100:], policy, at=at))
        )
    return history


def drawn(rates, rows=2000, seed=0):
    return [tally(rows, int(count)) for count in np.random.default_rng(seed).binomial(rows, rates)]


def failures(batch):
    return [(finding.rule, finding.segment, finding.severity) for finding in batch.anomalies]


def test_the_limit_holds_from_the_first_batch_and_is_never_adopted():
    history = replay([tally(1000, 60)] * 30 + [tally(1000, 50)])

    assert all(failures(batch) == [("limit", None, "HIGH")] for batch in history[:-1])
    assert failures(history[-1]) == []


def test_a_breach_names_the_source_and_the_rule_most_to_blame():
    (batch,) = replay([{"web": tally(9000, 400), "app": tally(1000, 300, positive=20, email=290)}])

    assert [finding.message for finding in batch.anomalies] == [
        "7% of rows were rejected (700 of 10,000); the limit is 5%. "
        "Most to blame: source app (30% rejected) and, there, rule email (290 rows).",
    ]


def test_where_all_sources_are_alike_none_is_blamed():
    (batch,) = replay([{"EWR": tally(340, 177), "JFK": tally(300, 150), "LGA": tally(290, 145)}])

    assert [finding.message for finding in batch.anomalies] == [
        "51% of rows were rejected (472 of 930); the limit is 5%. "
        "Most to blame: rule positive (472 rows). No source stands out, though EWR adds the most."
    ]


def test_two_sources_that_are_equally_bad_share_the_blame():
    (batch,) = replay([{"app": tally(1000, 300), "shop": tally(1000, 310), "web": tally(1000, 5)}])

    assert batch.anomalies[0].message.endswith(
        "Most to blame: sources shop (31% rejected) and app (30% rejected) and, there, rule positive (610 rows)."
    )


def test_of_many_equal_sources_one_is_seldom_blamed_for_its_luck():
    batches = [dict(zip("abcdefghijklmnopqrst", drawn([0.08] * 20, 50, seed), strict=True)) for seed in range(40)]

    assert sum("No source stands out" in batch.anomalies[0].message for batch in replay(batches)) >= 36


def test_a_rise_is_blamed_on_the_source_that_rose_and_not_on_one_that_was_always_worse():
    usual = {"web": tally(2000, 80), "app": tally(8000, 8)}
    *_, last = replay([usual] * 14 + [{**usual, "app": tally(8000, 240)}])

    assert "Most to blame: source app (3% rejected) and" in last.anomalies[0].message


def test_a_narrow_breach_is_not_rounded_to_the_limit():
    assert replay([tally(100_000, 5003)])[0].anomalies[0].message.startswith("5.003% of rows")


@pytest.mark.parametrize(
    ("rows", "rejected", "trips"),
    [(3, 1, False), (4, 4, False), (12, 2, False), (40, 4, False), (12, 9, True), (200, 12, True), (1000, 51, True)],
)
def test_a_source_trips_the_limit_by_itself_but_not_by_chance(rows, rejected, trips):
    (batch,) = replay([{"big": tally(100_000, 1000), "small": tally(rows, rejected)}])

    assert failures(batch) == ([("limit", "small", "HIGH")] if trips else [])


def test_the_worst_of_thousands_of_sources_is_still_judged():
    sources = {f"shop {n}": tally(5000, 50) for n in range(3000)}

    assert failures(replay([{**sources, "kiosk": tally(30, 20)}])[0]) == [("limit", "kiosk", "HIGH")]


def test_an_empty_batch_passes_and_teaches_nothing():
    history = replay([tally(0, 0)] * 5 + [tally(1000, 10)])

    assert not any(batch.anomalies for batch in history)
    assert "learning: 0 of 3 batches" in history[-1].findings[-1].message


def test_a_doubled_rate_warns_again_after_a_spike_and_blames_what_rose():
    usual = {"web": tally(5000, 100), "app": tally(5000, 0)}
    worse = {"web": tally(5000, 100), "app": tally(5000, 200, email=90, positive=110)}
    history = replay([usual] * 14 + [worse, usual, worse])

    assert failures(history[14]) == failures(history[16]) == [("jump", None, "MEDIUM")]
    assert failures(history[15]) == []
    assert history[16].anomalies[0].message == (
        "3% of rows were rejected (300 of 10,000), more than twice the mean of 1% in 13 recent batches. "
        "Most to blame: source app (4% rejected) and, there, rule email (90 rows)."
    )


def test_a_rate_that_doubles_far_below_the_limit_alerts_nobody():
    assert failures(replay([tally(10**6, 10)] * 14 + [tally(10**6, 90)])[-1]) == [("jump", None, "LOW")]


def test_a_lasting_step_is_adopted_and_is_no_creep():
    history = replay(drawn([0.01] * 30 + [0.03] * 40, rows=20_000))

    assert [n for n, batch in enumerate(history) if batch.anomalies] == [30, 31, 32, 33]
    assert history[34].findings[-1].resolution == "adopted"


def test_reruns_of_a_doubled_rate_are_never_adopted():
    history, counts = replay([tally(1000, 10)] * 14), counts_of({None: tally(1000, 40)})
    for minutes in range(12):
        at = START + timedelta(days=14, minutes=minutes)
        history.append(Batch(at=at, profile=Profile(), findings=judge_quarantine(counts, history, POLICY, at=at)))
        assert failures(history[-1]) == [("jump", None, "MEDIUM")]


def test_an_accepted_rate_is_the_new_normal_at_once():
    history = replay([tally(1000, 10)] * 14 + [tally(1000, 30)])
    history[-1] = history[-1].accepted(Acceptance(by="ana", reason="", at=START))

    assert not any(batch.anomalies for batch in replay([tally(1000, 30)] * 10, history))


def test_weekends_that_are_always_worse_are_learned():
    history = replay(drawn([0.03 if day % 7 >= 5 else 0.01 for day in range(70)], rows=20_000))

    assert not any(batch.anomalies for batch in history[14:])


def test_ignored_dates_teach_nothing():
    policy = Policy(max_quarantine_rate=0.05, ignore_dates=START.date())

    assert "learning: 2 of 3" in replay([tally(1000, 10)] * 4, policy=policy)[-1].findings[-1].message


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("steady_days", [0, 30])
def test_a_creep_from_1_to_4_percent_in_three_weeks_warns_before_4_percent(seed, steady_days):
    history = replay(drawn([*[0.01] * steady_days, *np.linspace(0.01, 0.04, 22)], seed=seed))[steady_days:]
    warned = [day for day, batch in enumerate(history) if ("creep", None, "MEDIUM") in failures(batch)]

    assert warned[0] <= 17
    assert warned == list(range(warned[0], 22)), "once it warns it keeps on, or each gap would be a new alert"
    forecast = next(finding for finding in history[-1].anomalies if finding.rule == "creep")
    true_date = history[-1].at.date() + timedelta(days=7)
    assert abs(date.fromisoformat(forecast.evidence["reaches_limit"]) - true_date) <= timedelta(days=7)


def test_a_creep_gives_its_date_and_ends_when_the_rate_is_fixed_or_levels_off():
    creeping = replay([tally(10_000, 100 + 10 * day) for day in range(21)])

    assert (
        creeping[-1]
        .anomalies[0]
        .message.startswith(
            "3% of rows were rejected (300 of 10,000), rising steadily from 1% over 20 days: "
            "at this pace it reaches the limit of 5% on 2025-02-15."
        )
    )
    assert failures(replay([tally(10_000, 100)], creeping)[-1]) == []
    assert failures(replay([tally(10_000, 300)] * 14, creeping)[-1]) == []


def test_one_small_source_that_decays_is_seen_though_the_whole_is_flat():
    whole, small = drawn([0.01] * 22, rows=500_000), drawn(np.linspace(0.01, 0.04, 22), rows=3000)
    history = replay({"big": big, "small": each} for big, each in zip(whole, small, strict=True))

    assert failures(history[-1]) == [("creep", "small", "MEDIUM")]


@pytest.mark.parametrize("hours", [6, 24 * 7])
def test_a_creep_is_seen_at_other_rhythms(hours):
    history = replay(drawn(np.linspace(0.01, 0.04, 84 if hours < 24 else 12), 20_000), every=timedelta(hours=hours))

    assert failures(history[-1]) == [("creep", None, "MEDIUM")]


@pytest.mark.parametrize(("rows", "swing"), [(300, 0), (1000, 0), (10_000, 0.2), (1_000_000, 0.3)])
def test_a_steady_noisy_1_percent_is_quiet_for_a_year_on_all_but_a_few_days(rows, swing):
    rates = 0.01 * np.random.default_rng(rows).lognormal(0, swing, 365)

    assert sum(bool(batch.anomalies) for batch in replay(drawn(rates, rows))) <= 5
