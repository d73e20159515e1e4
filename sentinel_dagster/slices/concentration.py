"""Finds the slice in which suspect rows are concentrated.

As in MacroBase's DIFF, a slice needs a high risk ratio and a minimum support. It must also leave no anomaly outside
it, and of the slices that do, the one that best separates suspect rows from others wins.
"""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from ..records.finding import SliceValue
from .sample import MIN_ROWS, Sample
from .suspects import Suspects

MIN_RISK_RATIO = 3
MIN_SUPPORT = 0.85
"""The least share of the additional suspect rows that must lie in the slice."""
NUMBER_DISCOUNT = 0.9
"""Of slices that are nearly as good, a text wins over a number, and both win over a value that can't be named."""


@dataclass(frozen=True)
class Concentration:
    """A slice that holds most of the suspect rows."""

    where: dict[str, SliceValue | None]
    """The value of each column in the slice, or None where it may not be named."""
    rows: np.ndarray
    suspect_rows: int
    """How many of the slice's rows are suspect."""
    evidence: float
    """The G statistic of the split between the slice and the other rows."""


def concentration(
    sample: Sample, suspects: Suspects, excluded: Collection[str | None], *, depth: int, searches: int = 1
) -> Concentration | None:
    """Finds the slice that best explains the suspect rows, by the values of at most `depth` columns.

    `searches` is the number of such searches from which the caller will pick the best.
    """
    best = None
    for _ in range(depth):
        found = max(_slices(sample, suspects, excluded, best), key=lambda each: each.evidence, default=None)
        if found is None or found.evidence < sample.min_evidence(searches) + (best.evidence if best else 0):
            break
        best = found
    return best


def _slices(
    sample: Sample, suspects: Suspects, excluded: Collection[str | None], within: Concentration | None
) -> Iterator[Concentration]:
    where, rows = (within.where, within.rows) if within else ({}, suspects.eligible)
    total, eligible = int(suspects.rows.sum()), int(suspects.eligible.sum())
    for name, (values, codes) in sample.categories.items():
        if name in excluded or name in where:
            continue
        discount = NUMBER_DISCOUNT ** (
            sample.columns[name].dtype.is_numeric() + 2 * (None in values)
        ) / sample.cluster_size(name)
        sizes = np.bincount(codes[rows], minlength=len(values))
        hits = np.bincount(codes[rows & suspects.rows], minlength=len(values))
        for code, (value, size, inside) in enumerate(zip(values, sizes.tolist(), hits.tolist(), strict=False)):
            outside, rest = total - inside, eligible - size
            if size < MIN_ROWS or not _explains(suspects, inside, size, outside, rest):
                continue
            # We don't know where the usual suspects lie. They may all be in this slice, so they are no evidence for it.
            new, room = inside - (usual := min(suspects.usual * eligible, inside)), size - usual
            if new * rest > MIN_RISK_RATIO * outside * room:
                fit = _likelihood(new, room) + _likelihood(outside, rest) - _likelihood(new + outside, room + rest)
                yield Concentration({**where, name: value}, rows & (codes == code), inside, 2 * fit * discount)


def _explains(suspects: Suspects, inside: int, size: int, outside: int, rest: int) -> bool:
    """Says whether the rows outside a slice are left with no anomaly."""
    excess = inside + outside - suspects.usual * (size + rest)
    # If the usual suspects are many, they could fill the slice and hide new ones outside.
    usual_outside = suspects.high * rest if suspects.high * (size + rest) <= excess else 0
    return excess > 0 and outside <= usual_outside + 2 * math.sqrt(usual_outside) + (1 - MIN_SUPPORT) * excess


def _likelihood(hits: float, rows: float) -> float:
    """Gives the log-likelihood of so many hits among the rows, at their own rate."""
    return sum(count * math.log(count / rows) for count in (hits, rows - hits) if count > 0)
