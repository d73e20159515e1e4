"""Profiles and histories written directly, so that a case states only what matters to it."""

from datetime import UTC, datetime, timedelta

import numpy as np

from sentinel_dagster import Policy, Sentinel
from sentinel_dagster.records.profile import ColumnProfile, Profile

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


def day(number):
    return MONDAY + timedelta(days=number)


def counts(rows=1000, *, duplicates=0, seconds=None, **nulls):
    columns = {name: ColumnProfile(type="number", nulls=count) for name, count in (nulls or {"x": 0}).items()}
    return Profile(rows=rows, duplicates=duplicates, seconds=seconds, columns=columns)


def about(level, length=30, noise=0.02, seed=0):
    return [round(level * factor) for factor in np.random.default_rng(seed).normal(1, noise, length)]


class Daily:
    """A Sentinel that is fed a batch a day. A number stands for a table of so many rows."""

    def __init__(self, history=(), **policy):
        self.watch, self.days = Sentinel(policy=Policy(**policy)), 0
        self.results = [self.record(table) for table in history]

    def check(self, table):
        return self.watch.check(counts(table) if isinstance(table, int) else table, at=day(self.days))

    def record(self, table):
        self.days += 1
        return self.watch.record(counts(table) if isinstance(table, int) else table, at=day(self.days - 1))


def finding(result, check):
    """The check's worst finding."""
    return next(f for f in (*result.anomalies, *result.findings) if f.check == check)


def failures(result):
    return {anomaly.check for anomaly in result.anomalies}
