"""Predicts when a rising series will reach a limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from ...records.wording import counted
from .robust import Floats
from .schedule import Schedule

MIN_POINTS, MAX_POINTS = 8, 60
"""The points that a trend is fitted to. Fewer can rise by chance, and more cost time by their square."""
HORIZON_DAYS, HORIZON_BATCHES = 14, 5
"""A breach is announced so far ahead. Further would give more time, and more warnings that never come true."""


@dataclass(frozen=True)
class Crossing:
    at: datetime
    when: str
    """The time as a phrase, such as "on 3 March 2026, in 9 days"."""


def crossing(points: Sequence[tuple[datetime, float]], limit: float) -> Crossing | None:
    """Predicts when rising points, oldest first, will pass a limit, if that is within two weeks or five batches."""
    if len(points) < MIN_POINTS:
        return None
    schedule = Schedule([at for at, _ in points])
    a_day = 1 / schedule.gap if schedule.scheduled else 1
    steps, values = schedule.steps - schedule.steps[-1], np.array([value for _, value in points])
    recent = np.flatnonzero(steps > -2 * HORIZON_DAYS * max(a_day, 0.5))
    recent = recent[::-1][:: math.ceil(len(recent) / MAX_POINTS)][::-1]
    steps, values = steps[recent], values[recent]
    if len(recent) < MIN_POINTS or not _rises(values):
        return None
    ahead = _steps_to(limit, steps, values)
    if limit > 0 and values.min() > 0:
        ahead = min(ahead, _steps_to(math.log(limit), steps, np.log(values)))
    if ahead > max(HORIZON_DAYS * a_day, HORIZON_BATCHES):
        return None
    batches = max(1, math.ceil(ahead))
    at = points[-1][0] + timedelta(days=batches * schedule.gap)
    if not schedule.scheduled:
        return Crossing(at, f"in about {counted(batches, 'batch', 'batches')}")
    days = (at.date() - points[-1][0].date()).days
    return Crossing(at, f"on {at.day} {at:%B %Y}, {'in ' + counted(days, 'day') if days else 'today'}")


def _rises(values: Floats) -> bool:
    """Says whether the values have a rising trend, by the Mann-Kendall test at three deviations."""
    earlier, later = np.triu_indices(n := len(values), 1)
    score = np.sign(values[later] - values[earlier]).sum()
    return bool(score > 3 * math.sqrt(n * (n - 1) * (2 * n + 5) / 18))


def _steps_to(limit: float, steps: Floats, values: Floats) -> float:
    """Counts the steps until the Theil-Sen line reaches a limit. A rise that has levelled off never arrives."""
    slope = _slope(steps, values)
    half = len(steps) // 2
    if slope <= 0 or _slope(steps[half:], values[half:]) < slope / 4:
        return math.inf
    return float(limit - np.median(values[half:] - slope * steps[half:])) / slope


def _slope(steps: Floats, values: Floats) -> float:
    earlier, later = np.triu_indices(len(values), 1)
    return float(np.median((values[later] - values[earlier]) / np.maximum(steps[later] - steps[earlier], 1e-9)))
