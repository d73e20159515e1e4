"""Computes robust statistics along the last axis of an array, with NaN for a missing value."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def counts(values: Floats) -> Indices:
    return np.asarray((values == values).sum(-1))


def ranked(ordered: Floats, ranks: Indices) -> Floats:
    """Picks from each sorted row the element at that row's rank."""
    rows = ordered.reshape(-1, ordered.shape[-1])
    return rows[np.arange(len(rows)), ranks.ravel()].reshape(ranks.shape)


def middles(values: Floats) -> tuple[Floats, Floats]:
    """Gives the two middle values, which are the same one where the count is odd."""
    ordered, count = np.sort(values), counts(values)
    return ranked(ordered, (count - 1) // 2), ranked(ordered, count // 2)


def median(values: Floats) -> Floats:
    low, high = middles(values)
    return (low + high) / 2


def mean(values: Floats) -> Floats:
    """Gives the mean of the values that aren't NaN, or zero if there are none."""
    return np.asarray(np.where(values == values, values, 0).sum(-1) / np.maximum(counts(values), 1))


def spread(errors: Floats, coverage: float = 0.5) -> Floats:
    """Estimates the standard deviation from the smallest `coverage` of the errors, so that outliers don't count."""
    ranks = np.rint((counts(errors) - 1) * coverage).astype(np.intp)
    return np.fmax(ranked(np.sort(np.abs(errors)), ranks), 0) / NormalDist().inv_cdf((1 + coverage) / 2)


def trailing_medians(values: Floats, window: int) -> Floats:
    """Gives the median of the `window` values before each value, and after the last."""
    padded = np.concatenate([np.full((len(values), window), np.nan), values], axis=1)
    if window == 1:
        return padded
    return median(padded[:, np.arange(values.shape[1] + 1)[:, None] + np.arange(window)].copy())


def centred_medians(values: Floats, window: int) -> Floats:
    """Gives the median around each value. Windows keep their size at the ends, and long ones move in strides."""
    length = values.shape[1]
    window = min(window, length)
    stride = max(1, window // 7)
    starts = np.clip(np.arange(length) - window // 2, 0, length - window)
    starts, nearest = np.unique(length - window - (length - window - starts) // stride * stride, return_inverse=True)
    windows = values[:, starts[:, None] + np.arange(window)].copy()
    return (median(windows) if stride == 1 else _middle_mean(windows))[:, nearest]


def _middle_mean(values: Floats) -> Floats:
    """Gives the mean of the middle third. If half the hours are busy and half quiet, a median leaps between the two."""
    count, ranks = counts(values)[..., None], np.arange(values.shape[-1])
    middle = np.where((ranks >= count // 3) & (ranks < count - count // 3), np.sort(values), np.nan)
    return np.where(count[..., 0] > 0, mean(middle), np.nan)
