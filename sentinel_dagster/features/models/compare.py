"""Two summaries of a column compared directly, where there is no history to say what is usual."""

import numpy as np

from ...detection.checks.distribution.categories import beyond_hiding, most_unnamed
from ...detection.checks.distribution.diagnosis import remixed, shifted
from ...detection.stats.distances import divergence_by_chance, jensen_shannon, quantile_distance, quantile_noise
from ...records.summary import Summary

MIN_FACTOR = 2.0
LARGE_FACTOR = 8
HUGE_FACTOR = 30
MIN_DISTANCE = 0.25
MIN_MISSED = 50
"""Rare values come in clusters, as gusts of wind do, so a batch in which fewer were due may well have none."""


def rescale_factor(before: Summary, after: Summary) -> float | None:
    """The factor by which the numbers were multiplied. The smaller it is, the better it must explain them."""
    if before.magnitude is None or after.magnitude is None:
        return None
    digits = min(max(after.magnitude - before.magnitude, -300), 300)
    factor, size = float(10**digits), 10 ** abs(digits)
    wide, narrow = sorted((before.magnitude_spread, after.magnitude_spread), reverse=True)
    # In a column that is mostly zeros, one large value moves the magnitude all alone.
    not_zero = min(summary.sampled - summary.blanks for summary in (before, after))
    if size < MIN_FACTOR or abs(digits) * not_zero**0.5 < 5 * wide:
        return None
    same_spread = wide <= 1.5 * narrow + 0.02
    if not before.quantiles or not after.quantiles:
        return factor if same_spread and size >= LARGE_FACTOR else None
    # The factor is an estimate, so whole numbers don't line up exactly: compare sizes, and not ranks.
    old, new = np.array(before.quantiles), np.array(after.quantiles) / factor
    if _only_moved(old, new, factor):
        return None
    errors = np.abs(new - old)
    if size < LARGE_FACTOR:
        explained = same_spread and errors.mean() <= 0.2 * np.abs(old - np.median(old)).mean()
    else:
        explained = size >= HUGE_FACTOR or (same_spread and np.median(errors) <= 0.25 * np.abs(old).mean())
    return factor if explained else None


def _only_moved(old: np.ndarray, unscaled: np.ndarray, factor: float) -> bool:
    """A new unit stretches the range of the numbers too. A later batch of ids keeps it."""
    was, now = np.ptp(old), np.ptp(unscaled)
    return bool(now * factor**0.5 < was if factor > 1 else now * factor**0.5 > was > 0)


def drift(before: Summary, after: Summary) -> str | None:
    """What changed, as the rest of a sentence that starts with the column, if it is large and beyond chance."""
    if after.distinct == 1 and (1 - before.commonest / before.sampled) * after.sampled >= MIN_MISSED:
        return "now has the same value in every row"
    sampled = np.array(1 / (1 / before.sampled + 1 / after.sampled))
    if before.quantiles and after.quantiles:
        distance = quantile_distance(np.array(before.quantiles), np.array(after.quantiles))
        return shifted(before, after) if distance > max(MIN_DISTANCE, 7 * float(quantile_noise(sampled))) else None
    if before.buckets and after.buckets:
        old, new = np.array(before.buckets) / before.sampled, np.array(after.buckets) / after.sampled
        chance = divergence_by_chance((old + new > 0).sum() + 3.0, sampled)
        return remixed(before, after) if jensen_shannon(old, new) > MIN_DISTANCE**2 + 2 * chance else None
    return None


def new_categories(before: Summary, after: Summary) -> list[str]:
    """The commonest first. A value that `before` may have held without naming it must have become far commoner."""
    if not before.categories:
        return []
    hidden = np.array(most_unnamed(before) / before.sampled * after.sampled)
    unseen = {value: count for value, count in after.categories.items() if value not in before.categories}
    return [value for value, count in unseen.items() if beyond_hiding(np.array(count), hidden)]
