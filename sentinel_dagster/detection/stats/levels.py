"""Forecasts a series' level in several ways, and picks the one that would have served it best."""

from dataclasses import dataclass

import numpy as np

from . import robust
from .robust import Floats

WINDOW = 7
BACKTEST = 28
"""How many of the latest forecasts the methods are compared by."""
SLOW, QUICK = 0.1, 0.4
"""The weight of the latest value in a smoothed level."""
PERSISTENCE = np.array([0, 0, SLOW, QUICK, 1, QUICK, 1])
"""The share of an error that each method, in turn, takes to be a lasting change of level."""
ADVANTAGE = 1.5
"""How much a method must gain over the plain median in the whole backtest, in mean errors."""


@dataclass(frozen=True)
class Level:
    expected: Floats
    errors: Floats
    """The errors that the chosen method would have made, for each past value."""
    widening: Floats
    """The factor by which the spread grows after a gap in time, for a series that wanders."""


def best_level(values: Floats, steps: Floats, now: float) -> Level:
    """Forecasts each row of `values`, whose NaNs must come first. `steps` holds the time of each value."""
    times = np.concatenate([steps, np.full((len(values), 1), now)], axis=1)
    known = np.where(np.isnan(values), np.nan, steps)
    usual, last = robust.trailing_medians(values, WINDOW), robust.trailing_medians(values, 1)
    since_usual, since_last = times - robust.trailing_medians(known, WINDOW), times - robust.trailing_medians(known, 1)
    forecasts = np.array(
        [
            usual,
            robust.trailing_medians(values, 3 * WINDOW),
            _smoothed(values, SLOW),
            _smoothed(values, QUICK),
            last,
            usual + _slopes(values, steps, lag=WINDOW, window=2 * WINDOW) * since_usual,
            last + _slopes(values, steps, lag=1, window=WINDOW) * since_last,
        ]
    )
    errors = values - forecasts[..., :-1]
    recent = np.abs(errors[..., -BACKTEST:])
    losses = robust.mean(recent)
    losses[1:] *= 1 + ADVANTAGE / np.maximum(robust.counts(recent[0]), 1)
    best, each = losses.argmin(0), np.arange(len(values))
    widening = np.sqrt(1 + PERSISTENCE[best] ** 2 * np.fmax(since_last[:, -1] - 1, 0))
    return Level(forecasts[best, each, -1], errors[best, each], widening)


def _smoothed(values: Floats, weight: float) -> Floats:
    """Gives the exponentially weighted mean before each value, and after the last."""
    age = np.arange(values.shape[1] + 1) - np.arange(values.shape[1])[:, None] - 1
    weights = np.where(age >= 0, (1 - weight) ** np.maximum(age, 0), 0)
    total = (values == values) @ weights
    return np.asarray(np.nan_to_num(values) @ weights / np.where(total > 0, total, np.nan))


def _slopes(values: Floats, steps: Floats, *, lag: int, window: int) -> Floats:
    """Gives the median change in a step, as known before each value. It is zero until three changes were seen."""
    changes = np.full_like(values, np.nan)
    changes[:, lag:] = (values[:, lag:] - values[:, :-lag]) / np.maximum(steps[:, lag:] - steps[:, :-lag], lag / 2)
    slopes = robust.trailing_medians(changes, window)
    slopes[:, 1:][np.cumsum(changes == changes, axis=1) < 3] = 0
    return slopes
