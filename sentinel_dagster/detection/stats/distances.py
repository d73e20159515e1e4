"""Measures how far apart two distributions are. Each function compares along the last axis."""

import math

import numpy as np

from ...records.summary import QUANTILES
from .robust import Floats

NEGLIGIBLE = 0.02
"""Numbers within this share of their interquartile range count as the same. Less would take rounding for a shift."""


def quantile_distance(one: Floats, other: Floats) -> Floats:
    """Gives the Kolmogorov-Smirnov distance of two sets of quantiles: the largest gap in cumulative share, 0 to 1."""
    ranks = np.arange(1, QUANTILES + 1)
    width = np.minimum(*(each[..., 3 * QUANTILES // 4] / 2 - each[..., QUANTILES // 4] / 2 for each in (one, other)))
    slack = np.maximum(2 * NEGLIGIBLE * width, np.maximum(_rounding(one), _rounding(other)))[..., None]

    def lead(ahead: Floats, behind: Floats) -> Floats:
        reached = behind[..., None, :] <= (ahead + slack)[..., None]
        return np.asarray((ranks - reached.sum(-1, np.int8)).max(-1))

    return np.maximum(np.maximum(lead(one, other), lead(other, one)), 0) / QUANTILES


def _rounding(quantiles: Floats) -> Floats:
    """Gives the unit of the fifth digit where quantiles have no more, since their spread may have been rounded away."""
    if np.abs(quantiles[..., QUANTILES // 2]).max() < 10**5 - 1:
        return np.zeros(())
    unit = 10 ** (np.floor(np.log10(np.abs(quantiles[..., QUANTILES // 2]) + 1)) - 4)
    steps = quantiles[..., QUANTILES // 2 :] / unit[..., None]
    return np.where((unit > 1) & (steps == np.rint(steps)).all(-1), unit, 0)


def quantile_noise(sampled: Floats) -> Floats:
    """Gives the standard deviation of `quantile_distance` by chance. Its mean is about three times as much."""
    return np.asarray(0.3 / np.sqrt(sampled))


def jensen_shannon(one: Floats, other: Floats) -> Floats:
    """Gives the Jensen-Shannon divergence of two sets of shares, from 0 to 1."""

    def entropy(shares: Floats) -> Floats:
        return np.asarray(-(shares * np.log2(np.maximum(shares, 1e-300))).sum(-1))

    return np.maximum(entropy((one + other) / 2) - (entropy(one) + entropy(other)) / 2, 0)


def divergence_by_chance(kinds: Floats, sampled: Floats) -> Floats:
    """Gives the mean divergence between a sample and the shares that it was drawn from."""
    return np.maximum(kinds - 1, 1) / (8 * math.log(2) * sampled)
