"""A shop's orders over many days, with quiet weekends, and a Sentinel that sees them built each morning."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache

import numpy as np
import polars as pl

from sentinel_dagster import Policy, Sentinel

START = date(2024, 1, 22)
HISTORY = 120
"""The days that the table holds at the first build, which is on Tuesday 21 May."""
ON = pl.col("ordered_at").dt.date()


def day(number):
    """Gives the date of a build. The first is number 0."""
    return START + timedelta(days=HISTORY + number)


def morning(number, hour=6):
    return datetime.combine(day(number), time(hour), UTC)


@cache
def orders(a_day=200, seed=0):
    """Makes the orders of all days, with a few random numbers for a test to decide their fate by."""
    random = np.random.default_rng(seed)
    days = np.arange(HISTORY + 45)
    counts = random.poisson(a_day * np.where(days % 7 >= 5, 0.4, 1))
    rows = counts.sum()
    seconds = np.repeat(days, counts) * 86_400 + random.integers(7 * 3600, 22 * 3600, rows)
    return pl.DataFrame(
        {
            "order_id": np.arange(rows),
            "ordered_at": (np.datetime64(START) + seconds.astype("timedelta64[s]")).astype("datetime64[us]"),
            "shop": random.choice(["north", "south", "east"], rows),
            "country": random.choice(["NL", "DE", "FR"], rows),
            "amount": random.lognormal(3, 0.6, rows).round(2),
        }
    )


def some(share, salt=0):
    """Selects a share of the orders, always the same ones."""
    return pl.col("order_id").hash(salt) % 10_000 < share * 10_000


def until(number, **options):
    """Gives the table as the build of a morning finds it: with all days up to the one before."""
    return orders(**options).filter(ON.lt(day(number)))


class Builds:
    """A Sentinel that is shown one build a morning."""

    def __init__(self, table=until, count=0, **policy):
        self.watch, self.table, self.number = Sentinel(policy=Policy(**policy)), table, 0
        for _ in range(count):
            found = messages(self.record())
            assert not found, (self.number, found)

    def check(self, spoil=lambda table: table, hour=6):
        return self.watch.check(spoil(self.table(self.number)), at=morning(self.number, hour))

    def record(self, spoil=lambda table: table):
        self.number += 1
        return self.watch.record(spoil(self.table(self.number - 1)), at=morning(self.number - 1))


def messages(result):
    return [anomaly.message for anomaly in result.anomalies]


def changed(column, value, where):
    return lambda table: table.with_columns(pl.when(where).then(value).otherwise(column).alias(column))


def without(where):
    return lambda table: table.filter(~where)
