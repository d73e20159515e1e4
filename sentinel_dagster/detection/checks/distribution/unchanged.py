"""Tells cheaply that a column looks as it did last time, which spares learning from its whole history."""

import math
from collections.abc import Sequence

import numpy as np

from ....records.summary import Summary
from ...stats.distances import divergence_by_chance, jensen_shannon, quantile_distance
from ...stats.expectation import LEARNING
from .column import MIN_EFFECTS

MARGIN = 0.5
"""The share of its least effect by which an unchanged metric may move. More is faster, and may skip a real change."""


def resembles(now: Summary, good: Sequence[Summary], effect_scale: float) -> bool:
    """Says whether every metric of a column is close to that of the last good batch."""
    last, recent = good[-1], good[-LEARNING:]
    if _kind(now) != _kind(last) or now.categories.keys() - {value for past in recent for value in past.categories}:
        return False
    gaps = {
        "blanks": now.blanks / now.sampled - last.blanks / last.sampled,
        "commonest": now.commonest / now.sampled - last.commonest / last.sampled,
        "missed": sum(count for value, count in last.categories.items() if value not in now.categories) / last.sampled,
        "magnitude": (now.magnitude or 0) - (last.magnitude or 0),
        "length": math.log1p(now.length or 0) - math.log1p(last.length or 0),
        "upper": now.upper - last.upper,
        "lower": now.lower - last.lower,
        "digits": now.digits - last.digits,
        "shape": float(quantile_distance(np.array(now.quantiles), np.array(last.quantiles))) if now.quantiles else 0,
        "mix": _mix_distance(now, last) if now.buckets else 0,
    }
    return all(abs(gap) < MARGIN * MIN_EFFECTS[metric] * effect_scale for metric, gap in gaps.items())


def _kind(summary: Summary) -> tuple[bool, ...]:
    return summary.magnitude is None, bool(summary.quantiles), bool(summary.buckets)


def _mix_distance(now: Summary, last: Summary) -> float:
    """Measures the distance between two mixes of values, less what sampling alone would give."""
    new, old = np.array(now.buckets) / now.sampled, np.array(last.buckets) / last.sampled
    chance = divergence_by_chance((new + old > 0).sum(), np.array(1 / (1 / now.sampled + 1 / last.sampled)))
    return math.sqrt(max(float(jensen_shannon(new, old) - chance), 0))
