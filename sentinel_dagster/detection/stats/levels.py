"""Forecasts a series' level in several ways, and picks the one that would have served it best."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from . import robust
from .robust import Floats

WINDOW = 7
"""The batches in the plain median. More would be steadier, but lag behind a change."""
BACKTEST = 28
"""How many of the latest forecasts the methods are compared by. With fewer, luck picks the method."""
SLOW, QUICK = 0.1, 0.4
"""The weight of the latest value in a smoothed level. One suits a noisy series, and one a series that wanders."""
PERSISTENCE = np.array([0, 0, SLOW, QUICK, 1])
"""The share of an error that each method, in turn, takes to be a lasting change of level."""
ADVANTAGE = 1.5
"""The mean errors that a method must gain over the plain median in all. With less, a lucky one often wins."""


@dataclass(frozen=True)
class Level:
    expected: Floats
    errors: Floats
    """The errors that the chosen method would have made, for each past value."""
    widening: Floats
    """The factor by which the spread grows after a gap in time, for a series that wanders."""


def best_level(values: Floats, precision: Floats, steps: Floats, now: float) -> Level:
    """Forecasts each row of `values`, whose NaNs must come first.

    `steps` holds each value's time, and `precision` is under 1 for a small batch, which says less.
    """
    last = robust.trailing_medians(values, 1)
    since_last = np.column_stack([steps, np.full(len(values), now)]) - robust.trailing_medians(steps + 0 * values, 1)
    forecasts = np.array(
        [
            robust.trailing_medians(values, WINDOW),
            robust.trailing_medians(values, 3 * WINDOW),
            _smoothed(values, precision, SLOW),
            _smoothed(values, precision, QUICK),
            last + _slopes(values, steps) * since_last,
        ]
    )
    errors = values - forecasts[..., :-1]
    recent = np.abs(errors * precision)[..., -BACKTEST:]
    losses = robust.mean(recent)
    losses[1:] *= 1 + ADVANTAGE / np.maximum(robust.counts(recent[0]), 1)
    best, each = losses.argmin(0), np.arange(len(values))
    widening = np.sqrt(1 + PERSISTENCE[best] ** 2 * np.fmax(since_last[:, -1] - 1, 0))
    return Level(forecasts[best, each, -1], errors[best, each], widening)


def _smoothed(values: Floats, precision: Floats, weight: float) -> Floats:
    """Gives the exponentially weighted mean before each value, and after the last."""
    weights = _decay(values.shape[1], weight)
    total = np.where(values == values, precision**2, 0) @ weights
    return np.asarray(np.nan_to_num(values * precision**2) @ weights / np.where(total > 0, total, np.nan))


@lru_cache(maxsize=8)
def _decay(length: int, weight: float) -> Floats:
    age = np.arange(length + 1) - np.arange(length)[:, None] - 1
    return np.where(age >= 0, (1 - weight) ** np.maximum(age, 0), 0)


def _slopes(values: Floats, steps: Floats) -> Floats:
    """Gives the median change in a step, as known before each value. It is zero until three changes were seen."""
    changes = np.full_like(values, np.nan)
    changes[:, 1:] = np.diff(values) / np.maximum(np.diff(steps), 0.5)
    slopes = robust.trailing_medians(changes, WINDOW)
    slopes[:, 1:][np.cumsum(changes == changes, axis=1) < 3] = 0
    return slopes
