"""Measures a series' largest errors, where rows come in clusters and so its spread says too little.

One order of a hundred lines can be most of a small batch. A share or a mean then sits still for days, and leaps.
"""

import numpy as np

from . import robust
from .robust import Flags, Floats

MAX_SMALL_BATCH = 500
"""The most rows in a batch where one cluster of rows can matter."""
TAIL = 0.15
"""The share of the errors that counts as their tail."""
TAIL_MEAN = 1.89
"""The mean size of the errors in that tail of a normal curve, in standard deviations."""
MIN_ERRORS = 12
BEYOND_SAMPLING = 4
"""The number of sampling errors that independent rows are taken never to reach."""
RECURRING, RECURRING_IN_A_DAY = 3, 2
"""After this many separate runs of failures, such errors count as usual. Faster batches need fewer."""


def recurring(errors: Floats, flagged: Flags, per_day: float) -> Floats:
    """Gives the first error of each flagged run that ended, cut to a size that enough runs have reached, or NaN."""
    times = RECURRING_IN_A_DAY if per_day > 1 else RECURRING
    starts = flagged & ~np.pad(flagged, ((0, 0), (1, 0)))[:, :-1]
    # A fault that still goes on must not excuse itself.
    starts &= np.cumsum(~flagged[:, ::-1], axis=1)[:, ::-1] > 0
    sizes = np.where(starts, np.abs(errors), np.nan)
    count = robust.counts(sizes)
    limit = np.where(count >= times, robust.ranked(np.sort(sizes), np.maximum(count - times, 0)), np.nan)
    return np.asarray(np.minimum(sizes, limit[:, None]))


def tail_of(errors: Floats, usual_noise: Floats) -> tuple[Floats, Floats]:
    """Gives where the errors' tail starts, and their mean excess over that. Both are zero if sampling explains them."""
    sizes, count = np.sort(np.abs(errors)), robust.counts(errors)
    in_tail = np.maximum(np.rint(TAIL * count), 1).astype(np.intp)
    start = robust.ranked(sizes, np.maximum(count - in_tail - 1, 0))
    excess = np.nansum(np.maximum(sizes - start[:, None], 0), axis=1) / in_tail
    leaps = (count >= MIN_ERRORS) & (np.fmax.reduce(sizes, axis=1) > BEYOND_SAMPLING * usual_noise)
    return np.where(leaps, start, 0), np.where(leaps, excess, 0)
