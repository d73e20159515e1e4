"""Judges shares of a batch's rows on the arcsine scale, where sampling noise depends on the batch's size alone."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from . import robust
from .expectation import Band, Expectation, Tolerance
from .forecast import Mark, Series
from .robust import Floats, Indices

STRAYS = 3
COVERED = 1.5
"""The multiple of an accepted or adopted share up to which a later one may pass."""
LASTING_BATCHES = 28


def angle(share: float) -> float:
    """Converts a share to the arcsine scale. `share_of` converts it back."""
    return 2 * math.asin(math.sqrt(min(max(share, 0), 1)))


def share_of(angle: float) -> float:
    return math.sin(min(max(angle, 0), math.pi) / 2) ** 2


@dataclass(frozen=True)
class Rate:
    """The history of a count out of a total."""

    counts: Floats
    totals: Floats
    marks: Indices
    effect: float
    """The least rise in the share that is worth reporting."""
    fewest: int = 2
    """The fewest rows that are worth reporting where there have never been any."""
    dispersion: float = 1
    """The variance of a count, as a multiple of what independent rows would give."""

    @property
    def series(self) -> Series:
        angles = 2 * np.arcsin(np.sqrt(np.minimum(self.counts / self.totals, 1)))
        usual = min(self.pooled, 1 - self.effect)
        return Series(angles, self.totals**-0.5, self.marks, angle(usual + self.effect) - angle(usual), self.totals)

    @cached_property
    def pooled(self) -> float:
        """The share over all the good batches, except those in which it was all."""
        good = (self.marks != Mark.FLAGGED) & (self.counts < self.totals)
        return float(self.counts[good].sum() / max(self.totals[good].sum(), 1))

    @property
    def median_angle(self) -> float:
        """The median share of the latest good batches, on the arcsine scale. A few unusual batches don't move it."""
        shares = (self.counts / self.totals)[self.marks != Mark.FLAGGED]
        return angle(float(robust.median(shares[shares == shares][-LASTING_BATCHES:])))

    def with_dispersion(self) -> "Rate":
        """Widens the rate's variance to what its history shows, as when each rare mishap touches several rows."""
        good = (self.marks != Mark.FLAGGED) & (self.counts < self.totals)
        counts, due = self.counts[good], self.pooled * self.totals[good]
        if not self.pooled or np.median(counts) > 0:  # The spread of common counts already shows it.
            return self
        return replace(self, dispersion=max(1, float(((counts - due) ** 2).sum() / due.sum())))

    def band(self, expectation: Expectation, total: int, tolerance: Tolerance) -> Band:
        """Gives the passing range on the arcsine scale. A rise fails if it is surprising, large and beyond chance."""
        usual = max(expectation.expected, expectation.expected - expectation.tentative, 0)
        surprising = usual + expectation.reach(total**-0.5, tolerance)
        large = share_of(usual) + expectation.least(self.effect, tolerance)
        by_chance = self._most_by_chance(share_of(usual), total, tolerance) / total
        high = min(max(surprising, angle(by_chance)), self._most_tolerated(total, tolerance))
        return Band(0, expectation.expected, max(high, angle(large - 1e-9)))

    def _most_tolerated(self, total: int, tolerance: Tolerance) -> float:
        """Limits the range after an accepted or adopted rise, which covers its own size and is no sign of noise."""
        if not (self.marks >= Mark.ADOPTED).any():
            return math.pi
        highest = float(np.fmax.reduce((self.counts / self.totals)[self.marks != Mark.FLAGGED], initial=0))
        by_chance = replace(self, dispersion=1)._most_by_chance(min(highest, 1), total, tolerance) / total
        return angle(max(COVERED * highest, by_chance))

    def _most_by_chance(self, share: float, total: int, tolerance: Tolerance) -> float:
        """Gives the highest count that chance explains, by the Cornish-Fisher bound for a skewed binomial."""
        # Stray rows that keep coming back are the table's nature, although each was flagged.
        strays = (self.counts[self.marks == Mark.FLAGGED] <= STRAYS).sum()
        if not self.pooled and not share and strays < 2:
            return self.fewest - 0.5
        share, z = max(share, min(self.pooled, 1 / total)), tolerance.z_limit(1000)
        spread, skew = math.sqrt(self.dispersion * total * share * (1 - share)), self.dispersion * (1 - 2 * share)
        return total * share + z * spread + (z * z - 1) / 6 * skew + 0.5
