"""A replay says what the checks and the sensor would have said."""

from datetime import UTC, datetime, timedelta

import pytest

import sentinel_dagster as sentinel
from sentinel_dagster.backtest.replay import replay, with_slices
from sentinel_dagster.records.backtest import Step
from sentinel_dagster.records.batch import Acceptance, Batch
from sentinel_dagster.records.finding import Severity
from sentinel_dagster.records.profile import Profile
from tests.support.projects import orders

START = datetime(2024, 3, 1, tzinfo=UTC)


def steps(counts, every=timedelta(days=1)):
    return [Step(Batch(at=START + n * every, profile=Profile(rows=rows))) for n, rows in enumerate(counts)]


def alerts(history, **options):
    trial = replay(history, sentinel.Policy(), **options).own
    return {n: step.alert for n, step in enumerate(trial.steps) if step.alert}


def test_the_policys_own_sensitivity_gives_exactly_the_findings_of_the_checks():
    tables = [orders(300 if n in (12, 13) else 1000, seed=n) for n in range(25)]
    tables[18]["amount"] *= 100
    tables[22].loc[tables[22]["country"] == "FR", "amount"] = None
    watch = sentinel.Sentinel(policy=sentinel.Policy(sensitivity="low"))
    live = [watch.record(table, at=START + timedelta(days=n)) for n, table in enumerate(tables)]
    replayed = replay([Step(Batch(at=batch.at, profile=batch.profile)) for batch in live], watch.policy)
    trial = with_slices(replayed, tables, watch.policy, pytest.fail).own
    assert [step.batch.findings for step in trial.steps] == [batch.findings for batch in live]
    assert len(trial.flagged) == 4
    assert trial.steps[22].batch.anomalies[0].where == {"country": "FR"}


def test_a_metric_that_older_batches_lack_raises_no_alert():
    assert replay(steps([1000] * 5), sentinel.Policy(metrics={"revenue": "sum(amount)"})).own.flagged == []


def test_a_higher_sensitivity_flags_smaller_changes():
    history = steps([count for drop in (60, 120, 180, 240, 500) for count in [1000] * 10 + [1000 - drop]])
    low, medium, high = (len(trial.flagged) for trial in replay(history, sentinel.Policy()).trials.values())
    assert 0 < low <= medium <= high
    assert low < high


@pytest.mark.parametrize("max_steps", [0, 1000], ids=["in several processes", "in one"])
def test_each_sensitivitys_findings_are_those_of_a_run_with_it(monkeypatch, max_steps):
    """A drop that only the high one flags teaches the others, and not it."""
    history = steps([rows for drop in (60, 120, 120, 180, 180, 240) for rows in [1000] * 4 + [1000 - drop]])
    runs = {name: replay(history, sentinel.Policy(sensitivity=name)).own for name in ("low", "medium", "high")}
    monkeypatch.setattr("sentinel_dagster.backtest.replay.MAX_STEPS_IN_ONE_PROCESS", max_steps)
    assert replay(history, sentinel.Policy(source=lambda: None)).trials == runs
    assert len(runs["low"].flagged) < len(runs["high"].flagged)


def test_hourly_failures_in_a_row_are_one_alert_and_a_reminder_a_day_later():
    history = steps([1000] * 10 + [0] * 26 + [1000, 0], every=timedelta(hours=1))
    assert alerts(history) == {10: "opened", 34: "reminder", 37: "opened"}
    assert alerts(history, remind_after=None) == {10: "opened", 37: "opened"}


def test_an_anomaly_under_the_least_severity_is_flagged_but_sends_nothing():
    trial = replay(steps([1000] * 10 + [700]), sentinel.Policy(), min_severity=Severity.CRITICAL).own
    assert (len(trial.flagged), len(trial.alerts)) == (1, 0)


def test_a_change_that_was_accepted_alerts_once():
    history = steps([1000] * 10 + [400] * 3)
    assert list(alerts(history)) == [10, 11, 12]
    history[10] = Step(history[10].batch.accepted(Acceptance(by="ana", reason="", at=START)))
    assert list(alerts(history)) == [10]
