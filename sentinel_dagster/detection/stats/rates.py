"""Judges shares of a batch's rows on the arcsine scale, where sampling noise depends on the batch's size alone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .expectation import LEARNING, Band, Expectation, Tolerance
from .forecast import Mark, Series
from .levels import WINDOW
from .robust import Floats, Indices

STRAYS = 3
"""So few rows are strays, and so few mishaps say little. More would be quieter, and miss faults in small batches."""
COVERED = 1.5
"""An accepted or adopted share covers up to this multiple of itself. Less would alarm on its noise."""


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
    cluster_size: float = 1
    """The number of the table's rows that say as much as one independent row."""

    @property
    def series(self) -> Series:
        angles = 2 * np.arcsin(np.sqrt(np.minimum(self.counts / self.totals, 1)))
        # Once a count is common, the time before it first appeared would only hide its seasons and its spread.
        seen = (self.counts > 0) & (self.marks != Mark.FLAGGED)
        if seen[-WINDOW:].sum() > LEARNING:
            angles[: seen.argmax()] = np.nan
        usual = min(self.pooled, 1 - self.effect)
        return Series(angles, self.totals**-0.5, self.marks, angle(usual + self.effect) - angle(usual), self.totals)

    @cached_property
    def pooled(self) -> float:
        """The share over all the good batches, except those in which it was all."""
        good = (self.marks != Mark.FLAGGED) & (self.counts < self.totals)
        return float(self.counts[good].sum() / max(self.totals[good].sum(), 1))

    @cached_property
    def dispersion(self) -> float:
        """The variance of a rare count, as a multiple of what independent rows would give."""
        good = (self.marks != Mark.FLAGGED) & (self.counts < self.totals)
        counts, due = self.counts[good], self.pooled * self.totals[good]
        if not self.pooled or np.median(counts) > 0:  # The spread of common counts already shows it.
            return 1
        # Differences of neighbours leave out a change of level.
        # The table's clusters stand in for the mishaps that this count has been too rare to show.
        own, seen = (np.diff(counts - due) ** 2).sum() / (2 * due.sum()), (counts > 0).sum()
        return max(1, float(own), float(own * seen + self.cluster_size * STRAYS) / (seen + STRAYS))

    def band(self, expectation: Expectation, total: int, tolerance: Tolerance) -> Band:
        """Gives the passing range on the arcsine scale. A rise fails if it is surprising, large and beyond chance."""
        usual = max(expectation.expected, expectation.expected - expectation.tentative, 0)
        surprising = expectation.around(0, expectation.reach(total**-0.5, tolerance), tolerance).high
        large = share_of(usual) + expectation.least(self.effect, tolerance)
        by_chance = self._most_by_chance(
            share_of(usual), total, max(self.dispersion, expectation.clustering), tolerance
        )
        high = min(max(surprising, angle(by_chance / total)), self._most_tolerated(total, tolerance))
        return Band(0, expectation.expected, max(high, angle(large - 1e-9)))

    def _most_tolerated(self, total: int, tolerance: Tolerance) -> float:
        """Limits the range after an accepted or adopted rise, which covers its own size and is no sign of noise."""
        if not (self.marks >= Mark.ADOPTED).any():
            return math.pi
        highest = float(np.fmax.reduce((self.counts / self.totals)[self.marks != Mark.FLAGGED], initial=0))
        by_chance = self._most_by_chance(min(highest, 1), total, 1, tolerance) / total
        return angle(max(COVERED * highest, by_chance))

    def _most_by_chance(self, share: float, total: int, dispersion: float, tolerance: Tolerance) -> float:
        """Gives the highest count that chance explains, by the Cornish-Fisher bound for a skewed binomial."""
        if not self.pooled and not share:
            return self.fewest - 0.5
        share, z = max(share, min(self.pooled, 1 / total)), tolerance.z_limit(1000)
        spread, skew = math.sqrt(dispersion * total * share * (1 - share)), dispersion * (1 - 2 * share)
        return total * share + z * spread + (z * z - 1) / 6 * skew + 0.5
