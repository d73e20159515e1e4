"""Pure noise stays within the false-alarm budget, however many columns there are."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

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


def orders(random, count):
    """The lines of one order, 1 to 30, share its customer, who may be unknown, and its country."""
    lines = np.repeat(np.arange(count), random.integers(1, 31, count))
    countries = pl.Series(["Germany", "France", "USA", "Spain"])[random.choice(4, count, p=[0.85, 0.08, 0.05, 0.02])]
    customers = pl.Series(np.where(random.random(count) < 0.08, np.nan, random.integers(1, 9999, count)))
    prices = random.lognormal(random.normal(2, 0.4, count)[lines], 0.6)
    return pl.DataFrame({"country": countries[lines], "customer": customers[lines], "price": prices})


def small(random):
    rows = random.poisson(20)
    notes = pl.Series(np.where(random.random(rows) < 0.05, np.nan, random.random(rows)))
    status = random.choice(["open", "closed", "held"], rows, p=[0.6, 0.35, 0.05])
    return pl.DataFrame({"status": status, "amount": random.lognormal(3, 1, rows), "note": notes})


@pytest.mark.parametrize(
    "batch", [small, lambda random: orders(random, 1 + random.poisson(9))], ids=["small", "clustered"]
)
def test_small_and_clustered_batches_stay_within_the_budget(batch):
    random, watch = np.random.default_rng(0), Sentinel()
    results = [watch.record(batch(random), at=day(n)) for n in range(228)][28:]
    # The budget is a mean, which one short history exceeds by chance a third of the time.
    assert sum(bool(result.anomalies) for result in results) <= binom.ppf(0.9, len(results), BUDGET)


def test_hourly_orders_alarm_on_few_days_and_an_empty_tuesday_noon_fails():
    """Three weeks teach, and five are counted."""
    random, watch, alarmed = np.random.default_rng(0), Sentinel(), set()
    for n in range(8 * 7 * 24 + 36):
        at = day(0) + timedelta(hours=n)
        pace = (12 if 9 <= at.hour < 18 else 3 if 7 <= at.hour < 22 else 0.3) * (0.2 if at.weekday() == 6 else 1)
        if watch.record(orders(random, random.poisson(pace)), at=at).anomalies and n >= 21 * 24:
            alarmed.add(at.date())
    assert len(alarmed) <= 3
    assert [each.rule for each in watch.check(orders(random, 0), at=at + timedelta(hours=1)).anomalies] == ["empty"]
