"""Hours that are each a little off add up to one event."""

from datetime import timedelta

import numpy as np
import pytest

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.records.batch import Batch
from sentinel_dagster.records.profile import Profile
from tests.detection.batches import day, finding

VOLUME = Policy(skip=["nulls", "duplicates", "distribution", "duration", "schema"])
START = 23 * 24 + 9
"""Wednesday 24 January at 09:00."""


def hours(factors, accept_at=None):
    """Judges hours whose usual rows are multiplied by `factors`, after three weeks with quiet nights and weekends."""
    clock = np.arange(START + len(factors))
    usual = 5000 * (1.3 - np.cos(2 * np.pi * (clock - 3) / 24)) * np.where(clock // 24 % 7 >= 5, 0.6, 1)
    rows = usual * np.random.default_rng(0).normal(1, 0.04, len(clock))
    rows[START:] = usual[START:] * factors
    batches = [Batch(at=day(0) + timedelta(hours=n), profile=Profile(rows=int(each))) for n, each in enumerate(rows)]
    watch, found = Sentinel(policy=VOLUME, history=batches[:START]), []
    for n, batch in enumerate(batches[START:]):
        found.append(finding(watch.record(batch.profile, at=batch.at), "volume"))
        if n == accept_at:
            watch.accept()
    return found


@pytest.mark.parametrize(("factor", "change"), [(0.81, "fewer"), (1.25, "more")])
def test_six_hours_within_their_bands_fail_together_and_the_next_passes(factor, change):
    found = hours([factor] * 6 + [1] * 3)
    assert all(each.low <= each.value <= each.high for each in found)
    assert [each.failed for each in found] == [False] * 2 + [True] * 4 + [False] * 3
    assert found[5].message.startswith("The 6 hours from 2024-01-24 09:00 to 14:00 have")
    assert f"% {change} than usual" in found[5].message


def test_one_bad_hour_does_not_fail_a_slightly_low_one_after_it():
    assert [each.failed for each in hours([0.9, 0.3, 0.9, 1])] == [False, True, False, False]


def test_a_stretch_that_lasts_a_day_is_adopted_once():
    found = hours([0.8] * 36)
    assert [each.failed for each in found] == [False] * 2 + [True] * 22 + [False] * 12
    assert [n for n, each in enumerate(found) if each.resolution] == [24]


def test_an_accepted_stretch_passes_at_once():
    assert [each.failed for each in hours([0.8] * 8, accept_at=3)] == [False] * 2 + [True] * 2 + [False] * 4
