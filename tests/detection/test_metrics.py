import numpy as np
import pytest

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.records.batch import Batch
from tests.detection.batches import Daily, counts, day, failures, finding

SQL = "sum(amount)"


def measured(value, rows=1000, sql=SQL):
    return counts(rows).model_copy(update={"metrics": {"m": value}, "metric_sql": {"m": sql}})


def watching(values, **metric):
    return Daily(map(measured, values), metrics={"m": {"sql": SQL, **metric}})


def around(level, spread, length=30):
    return np.random.default_rng(0).normal(level, spread, length).tolist()


@pytest.mark.parametrize("level", [2e9, 50_000, 0.02, -0.3, -700])
def test_a_metric_of_any_size_and_sign_is_learned(level):
    daily = watching(around(level, abs(level) * 0.03))
    assert not any(result.anomalies for result in daily.results)
    assert not daily.check(measured(level * 1.1)).anomalies
    for factor in (0, 0.6, 1.6, -1):
        assert failures(daily.check(measured(level * factor))) == {"metrics"}


def test_a_metric_that_swings_about_zero_is_judged_by_its_swings():
    daily = watching(around(0, 100, 100))
    assert sum(bool(result.anomalies) for result in daily.results) <= 1
    assert not any(daily.check(measured(value)).anomalies for value in (-200, 0, 0.01, 200))
    assert [finding(daily.check(measured(value)), "metrics").rule for value in (-1500, 1500)] == ["drop", "spike"]


def test_a_count_that_was_always_zero_fails_at_one_and_a_rare_count_does_not():
    assert failures(watching([0] * 30).check(measured(1))) == {"metrics"}
    rare = watching(np.random.default_rng(0).poisson(0.4, 90).tolist())
    assert not any(result.anomalies for result in rare.results[20:])
    assert failures(rare.check(measured(20))) == {"metrics"}


def test_quiet_weekends_are_learned():
    daily = watching(value * (0.3 if day(n).weekday() >= 5 else 1) for n, value in enumerate(around(900.5, 20, 34)))
    assert not daily.record(measured(270)).anomalies
    assert failures(daily.check(measured(270))) == {"metrics"}


def test_limits_hold_from_the_first_batch_and_are_never_adopted():
    daily = watching([0.2001] * 20, min=0, max=0.2)
    assert {finding(r, "metrics").message for r in daily.results} == {"m is 0.2001; the policy allows at most 0.2."}
    assert finding(daily.check(measured(-1)), "metrics").rule == "min"


@pytest.mark.parametrize(("direction", "harmless", "harmful"), [("up", 10, 300), ("down", 300, 10)])
def test_a_direction_makes_the_alarm_one_sided(direction, harmless, harmful):
    daily = watching(around(100, 2), direction=direction)
    assert not daily.check(measured(harmless)).anomalies
    assert failures(daily.check(measured(harmful))) == {"metrics"}


def test_a_flagged_value_teaches_nothing_and_a_lasting_one_is_adopted():
    daily = watching([*around(100, 2), 150, 100, *around(150, 2, 6)])
    assert [n for n, result in enumerate(daily.results) if result.anomalies] == [30, 32, 33, 34]


def test_no_value_fails_unless_it_is_usual_or_the_table_is_empty():
    daily = watching(around(100, 2))
    assert finding(daily.check(measured(None)), "metrics").rule == "no_value"
    assert not finding(daily.check(measured(None, rows=0)), "metrics").failed
    assert not watching([None, *around(100, 2)]).check(measured(None)).anomalies


def test_old_batches_keep_their_metrics_but_those_of_other_sql_teach_nothing():
    history = [Batch(at=day(n), profile=measured(value)) for n, value in enumerate(around(100, 2, 150))]

    def judged(sql):
        watch = Sentinel(policy=Policy(metrics={"m": sql}), history=history)
        return finding(watch.check(measured(100, sql=sql), at=day(150)), "metrics")

    assert "from 150 earlier days" in judged(SQL).message
    assert judged("sum(amount) * 100").status == "learning"
