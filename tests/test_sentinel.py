import time
from datetime import date

import pandas as pd
import pytest

from sentinel_dagster import Policy, Sentinel
from tests.detection.batches import Daily, about, counts, day, failures, finding


def test_check_learns_nothing_and_a_rerun_replaces_its_batch():
    watch = Sentinel()
    watch.check(counts(1), at=day(0))
    for rows in (2, 3):
        watch.record(counts(rows), at=day(1))
    assert [batch.profile.rows for batch in watch.history] == [3]


def test_a_batch_is_judged_against_earlier_ones_only():
    assert finding(Daily(about(1000)).watch.check(counts(10), at=date(2024, 1, 2)), "volume").status == "learning"


def test_batches_with_no_time_are_judged_in_order():
    watch = Sentinel()
    assert not any(watch.record(counts(rows)).anomalies for rows in about(1000))
    assert failures(watch.record(counts(100))) == {"volume"}


def test_a_timed_block_is_recorded_with_its_run_time_unless_it_raises():
    watch = Sentinel()
    with watch.timed() as block:
        time.sleep(0.01)
        block.table = pd.DataFrame({"a": [1, 2]})
    assert block.result.profile.rows == 2
    assert block.result.profile.seconds >= 0.01
    with pytest.raises(ZeroDivisionError), watch.timed():
        raise ZeroDivisionError
    assert len(watch.history) == 1


def test_max_history_bounds_what_is_kept():
    assert len(Daily(about(1000), max_history=10).watch.history) == 10


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda: Sentinel().accept(), "record one first"),
        (lambda: Sentinel().check(counts(), at="yesterday"), "must be a date"),
        (lambda: Sentinel().check(counts(), seconds=-1), "zero or more"),
        (lambda: Sentinel(policy={}), "must be a Policy"),
        (lambda: Sentinel().check(42), "int"),
        (lambda: Policy(sensitivty="low"), "Did you mean 'sensitivity'"),
    ],
)
def test_misuse_names_its_cause(misuse, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        misuse()
