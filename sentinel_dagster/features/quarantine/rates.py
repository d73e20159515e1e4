"""Tests one series of rejection rates for a doubling, and for a steady rise toward the limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np
from scipy.special import bdtrc, stdtr

from .counts import RowCounts

MIN_BATCHES = 3
USUAL_SPAN = timedelta(days=14)
JUMP_CHANCE = 0.005

CREEP_WINDOWS = (90, 45, 21, 10)
"""The lengths of the trends that are tried, in days that had a batch."""
MIN_CREEP_DAYS = 7
CREEP_CHANCE = 0.002
CREEP_CHANCE_ONCE_WARNED = 0.05
"""The looser chance for a trend that already warns, so that one low batch doesn't end the warning."""
HORIZON_DAYS = 90
MIN_CLIMB = 0.25
"""The share of the way to the limit that a rise must have covered. Rates wander by less with no cause."""

_DAY = timedelta(days=1)


class PastRate(RowCounts):
    """One batch's counts, with when it came and how it was judged."""

    at: datetime
    failed: frozenset[str] = frozenset()
    """The rules of the check that this batch failed."""
    resolution: str | None = None


@dataclass(frozen=True)
class Creep:
    """A steady rise of the rate: where it started, how many days it has lasted, and when it reaches the limit."""

    start_rate: float
    days: int
    reaches_limit: datetime


def mean_rate(points: Sequence[PastRate]) -> float:
    return sum(point.rejected for point in points) / sum(point.rows for point in points)


def usual_points(past: Sequence[PastRate], now: datetime, adopted_after: int) -> list[PastRate]:
    """Picks the batches that set the usual rate: 14 days or at least three, without flagged ones unless adopted."""
    usual: list[PastRate] = []
    for position, point in enumerate(past):
        if point.resolution:
            usual = list(past[max(0, position - adopted_after + 1) : position]) if point.resolution == "adopted" else []
        if not point.failed & {"limit", "jump"}:
            usual.append(point)
    recent = [point for point in usual if now - point.at <= USUAL_SPAN]
    return recent if len(recent) >= MIN_BATCHES else usual[-MIN_BATCHES:]


def has_doubled(now: PastRate, usual: Sequence[PastRate], series: int) -> bool:
    """Says whether the rate doubled, beyond both chance for a batch of this size and the series' own swings."""
    mean = mean_rate(usual)
    if now.rate <= 2 * mean:
        return False
    # One more rejected row stands for all that a short, clean past can't rule out.
    plausible = mean + 1 / sum(point.rows for point in usual)
    swing = float(np.std([point.rate for point in usual], ddof=1))
    return now.rate > mean + 3 * swing and bool(bdtrc(now.rejected - 1, now.rows, plausible) < JUMP_CHANCE / series)


def recurs_weekly(now: PastRate, past: Sequence[PastRate]) -> bool:
    """Says whether the rate was about as high at this time in each of the last two weeks."""
    high = [now.at - point.at for point in past if point.rate >= now.rate / 1.5 and "limit" not in point.failed]
    return all(any(abs(ago - weeks * 7 * _DAY) < _DAY / 2 for ago in high) for weeks in (1, 2))


def creep_of(now: PastRate, past: Sequence[PastRate], limit: float, series: int) -> Creep | None:
    """Finds a steady rise, beyond chance, that reaches the limit within the horizon."""
    start = max((n for n, point in enumerate(past) if point.resolution == "accepted"), default=0)
    days, rows, rates = _daily([*(point for point in past[start:] if "limit" not in point.failed), now])
    if len(days) < MIN_CREEP_DAYS:
        return None
    warned = "creep" in past[-1].failed
    most_chance = CREEP_CHANCE_ONCE_WARNED if warned else CREEP_CHANCE / series
    lines = [_Line.through(days[-n:], rows[-n:], rates[-n:]) for n in {min(n, len(days)) for n in CREEP_WINDOWS}]
    creeps = [line for line in lines if line.chance < most_chance and line.threatens(limit, warned)]
    creeps = [line for line in creeps if line.is_steady(warned)]
    if not creeps:
        return None
    best = min(creeps, key=lambda line: line.variance)
    reaches = now.at + max((limit - best.level) / best.slope, 1) * _DAY
    return Creep(best.start, round(-best.days[0]), reaches)


@dataclass(frozen=True)
class _Line:
    """A least-squares line through daily rates."""

    days: np.ndarray
    rates: np.ndarray
    slope: float
    level: float
    """The line's rate on the last day, which is day 0."""
    squares: float
    variance: float
    """The variance of a day's rate around the line, and at least that of counting so many rows."""

    @classmethod
    def through(cls, days: np.ndarray, rows: np.ndarray, rates: np.ndarray) -> Self:
        slope = float(np.mean((days - days.mean()) * rates) / days.var())
        level = float(rates.mean() - slope * days.mean())
        squares = float(np.sum((rates - level - slope * days) ** 2))
        variance = max(squares / (len(days) - 2), float(np.mean(rates * (1 - rates) / rows)), 1e-18)
        return cls(days, rates, slope, level, squares, variance)

    @property
    def start(self) -> float:
        return max(float(self.level + self.slope * self.days[0]), float(self.rates.min()))

    @property
    def chance(self) -> float:
        """Computes the chance of so steep a line through rates that don't rise."""
        count = len(self.days)
        return float(stdtr(count - 2, -self.slope * np.sqrt(count * self.days.var() / self.variance)))

    def threatens(self, limit: float, warned: bool) -> bool:
        in_sight = self.slope * HORIZON_DAYS > max(limit - self.level, 0)
        return in_sight and self.level - self.start >= MIN_CLIMB / (3 if warned else 1) * (limit - self.start)

    def is_steady(self, warned: bool) -> bool:
        """Says whether the rise is gradual and goes on: it is no single step, wasn't fixed, and hasn't levelled off."""
        gradual = self.squares < _squares_around_a_step(self.rates) + self.variance * (6 if warned else 2)
        unfixed = self.rates[-1] >= self.level - 3 * np.sqrt(self.variance)
        return bool(gradual and unfixed and self.rates[-3:].mean() > self.rates[-14:-3].mean())


def _daily(points: Sequence[PastRate]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pools batches by day, which cancels a daily rhythm. It gives the days (the last is 0), their rows and rates."""
    ago = np.array([(points[-1].at - point.at) / _DAY for point in points])
    # Half a usual gap of slack keeps batches that come a little early or late in their own day.
    slack = min(0.5, float(np.median(-np.diff(ago))) / 2) if len(ago) > 1 else 0
    days, day = np.unique(-np.floor(ago + slack), return_inverse=True)
    rows = np.bincount(day, [point.rows for point in points])
    return days, rows, np.bincount(day, [point.rejected for point in points]) / rows


def _squares_around_a_step(y: np.ndarray) -> float:
    """Computes the sum of squared residuals around the best fit of one step between two constant levels."""
    before, sums = np.arange(1, len(y)), np.cumsum(y - y.mean())[:-1]
    return float(len(y) * y.var() - np.max(sums**2 * len(y) / (before * (len(y) - before))))
