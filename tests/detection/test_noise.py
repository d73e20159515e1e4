"""Pure noise stays within the false-alarm budget, however many columns there are."""

import math

import numpy as np
import polars as pl
import pytest

from sentinel_dagster import Policy, Sentinel, profile
from sentinel_dagster.records.batch import Batch
from tests.detection.batches import day

BUDGET = 0.015


def noise(random, columns):
    """Every metric wobbles from batch to batch, by more than sampling alone would make it."""
    rows = int(random.lognormal(np.log(200), 0.15))
    table = {}
    for n in range(columns):
        if n % 5:
            values = pl.Series(random.normal(random.normal(50, 2), 10, rows))
        else:
            values = pl.Series(random.choice(list("abcde"), rows, p=random.dirichlet([40, 20, 20, 10, 5])))
        table[f"c{n}"] = values.scatter(np.flatnonzero(random.random(rows) < random.beta(20, 180)), None)
    return profile(pl.DataFrame(table)).model_copy(update={"seconds": random.lognormal(4, 0.2)})


@pytest.mark.parametrize(("columns", "histories", "batches"), [(5, 4, 100), (500, 1, 30)])
def test_noise_stays_within_the_budget(columns, histories, batches):
    random, alarms = np.random.default_rng(0), 0
    for _ in range(histories):
        past = [Batch(at=day(n), profile=noise(random, columns)) for n in range(30)]
        watch = Sentinel(policy=Policy(), history=past)
        alarms += sum(bool(watch.check(noise(random, columns), at=day(30)).anomalies) for _ in range(batches))
    assert alarms <= math.ceil(BUDGET * histories * batches)


def test_noise_that_is_learned_as_it_comes_stays_within_the_budget():
    random, watch = np.random.default_rng(1), Sentinel()
    results = [watch.record(noise(random, 5), at=day(n)) for n in range(200)]
    assert sum(bool(result.anomalies) for result in results) <= BUDGET * len(results)
