"""Measures how far a series' forecasts miss: usually, in a batch of another size, and on its worst days."""

from typing import NamedTuple

import numpy as np

from . import robust
from .robust import Flags, Floats

CORE, CLIP = 0.9, 3
"""Errors are cut to so many deviations of this share of them. Looser lets one storm hide faults, tighter alarms."""
RECENT_ERRORS = 14
"""These latest errors count for half if they are the larger. Fewer would follow a rough spell sooner, and luck too."""
KURTOSIS_PRIOR = 40
"""It takes so many errors to outweigh the assumption of heavy tails. Fewer would trust a calm start."""
TAIL = 0.15
"""The share of the errors that their tail is fitted to. More is steadier, but says less about the largest."""
RECURRING = 3
"""So many excursions of one size make it usual. With two, a fault that came back once would pass."""
GROSS = 3.5
"""An excursion of this many smallest effects never becomes usual. More would be quieter, and pass half a table."""


class Spread(NamedTuple):
    """The errors of each series, as they would be in a batch of the usual size."""

    variance: Floats
    kurtosis: Floats
    """How much heavier than a normal curve's their tails are."""
    clustering: Floats
    """The design effect: so many rows say as much as one independent row would."""


def spread_of(errors: Floats, noise: Floats, usual_noise: Floats) -> Spread:
    """Fits each row of errors, given the sampling error that independent rows would have caused in each."""
    rough, each = np.maximum(robust.spread(errors, CORE), 1e-9), np.arange(len(errors))
    # Where rows come in clusters, small batches miss by more than sampling explains. These are the rival shares of
    # the variance that grow as a batch shrinks, and the likeliest wins, by Akaike's criterion.
    rivals = np.array([0, 0.25, 0.5, 0.9])[:, None]
    shares = np.maximum(rivals, np.minimum((usual_noise / rough) ** 2, 1))
    scales = np.maximum(1 + shares[..., None] * ((noise / usual_noise[:, None]) ** 2 - 1), 0.5)
    squares = np.minimum(errors**2 / scales, (CLIP * np.maximum(rough[:, None], noise / 2)) ** 2)
    count = robust.counts(squares[0])
    losses = count * (np.log(robust.mean(squares) + 1e-18) + robust.mean(np.log(scales) + 0 * errors))
    best = (losses + 2 * (rivals > 0)).argmin(0)
    squares = squares[best, each]

    overall = robust.mean(squares)
    observed = np.maximum(overall, (overall + robust.mean(squares[:, -RECENT_ERRORS:])) / 2)
    variance = (count * observed + usual_noise**2) / (count + 1)
    # Sampling noise is close to normal. It is the world's own part of the variance that has heavy tails.
    prior = np.maximum(1 - usual_noise**2 / variance, 0) ** 2
    seen = np.maximum(robust.mean(squares**2) / np.maximum(overall**2, 1e-36) - 3, 0)
    kurtosis = (count * seen + KURTOSIS_PRIOR * prior) / (count + KURTOSIS_PRIOR)
    return Spread(variance, kurtosis, np.maximum(1, shares[best, each] * variance / usual_noise**2))


def tail_of(errors: Floats, usual_noise: Floats) -> tuple[Floats, Floats]:
    """Gives where the errors' tail starts, and their mean excess over that. Both are zero if sampling explains them.

    One order of a hundred lines can be most of a small batch. A share or a mean then sits still for days, and leaps.
    """
    sizes, count = np.sort(np.abs(errors)), robust.counts(errors)
    in_tail = np.maximum(np.rint(TAIL * count), 1).astype(np.intp)
    start = robust.ranked(sizes, np.maximum(count - in_tail - 1, 0))
    excess = np.nansum(np.maximum(sizes - start[:, None], 0), axis=1) / in_tail
    leaps = (in_tail > 1) & (np.fmax.reduce(sizes, axis=1) > 4 * usual_noise)
    return np.where(leaps, start, 0), np.where(leaps, excess, 0)


def recurring(departures: Floats, flagged: Flags, effects: Floats) -> Floats:
    """Gives how far below and above its level each series has gone several times, flagged or not, and come back."""
    starts = flagged & ~np.pad(flagged, ((0, 0), (1, 0)))[:, :-1]
    # A run of failures counts once, and only when it is over: a fault that still goes on must not excuse itself.
    is_over = np.cumsum(~flagged[:, ::-1], axis=1)[:, ::-1] > 0
    sizes = np.where((~flagged | (starts & is_over)) & (np.abs(departures) < GROSS * effects), departures, 0)
    return np.sort(np.pad(sizes, ((0, 0), (0, RECURRING))))[:, [RECURRING - 1, -RECURRING]]
