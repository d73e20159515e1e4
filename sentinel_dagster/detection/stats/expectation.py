"""What a series' history says of its next value, and whether a value departs from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from statistics import median
from typing import Any, Literal, Self

from ...records.finding import Severity
from ...records.heavy_imports import collector_paused
from .tails import TAIL, TAIL_MEAN

LEARNING = 3
"""Batches needed before anything is judged against history."""
SETTLED = 14
"""Until there are this many, a change must be larger to be reported."""
CLUSTERED = 0.5
"""The share of a leaping series' variance that is taken to come from clusters, and so to grow as a batch shrinks."""
ADOPTED_AFTER = {Severity.LOW: 3, Severity.MEDIUM: 3, Severity.HIGH: 10, Severity.CRITICAL: 30}
"""Failed batches in a row, after which the same change passes."""


@dataclass(frozen=True)
class Tolerance:
    """How surprising and how large a change must be."""

    chance: float
    """Of a false alarm."""
    effect_scale: float
    z_threshold: float | None

    def part(self, share: float, among: int = 1) -> Self:
        """A share of the false-alarm budget, divided among several tests."""
        return replace(self, chance=self.chance * share / max(among, 1))

    def limit(self, freedom: float) -> float:
        """The z-score to exceed: Student's t, with so many degrees of freedom."""
        return self.z_threshold or -float(_t_quantile()(freedom, self.chance))


@cache
def _t_quantile() -> Callable[..., Any]:
    """A step that is still learning never pays for the import."""
    with collector_paused():
        from scipy.special import stdtrit

    return stdtrit


@dataclass(frozen=True)
class Band:
    low: float
    expected: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Expectation:
    """On the series' own scale, such as the logarithm of a count."""

    expected: float
    count: int
    """The batches that it was learned from."""
    variance: float
    """Of the error, for a batch of the usual size."""
    usual_noise: float
    """The sampling error of such a batch."""
    kurtosis: float = 0
    """How much heavier than a normal curve's the tails of the errors are."""
    tail: tuple[float, float] = (0, 0)
    """In small batches: where the largest errors start, and the scale on which they thin out."""
    contends: bool = False
    """Whether noise alone could reach the least effect. Only such series need a share of the false-alarm budget."""
    tentative: float = 0
    """A part of `expected` that comes from a season seen only twice."""
    constant: bool = False
    failing: tuple[float, ...] = ()
    """How far from `expected` the latest batches were, for as long as they were flagged."""
    shift: float = 0
    """A change that was adopted in the last few batches, and may yet be undone."""

    @property
    def leap(self) -> float:
        """How many times further than sampling error its large errors reach. Zero where it doesn't leap."""
        return sum(self.tail) / (TAIL_MEAN * self.usual_noise) if self.tail[1] else 0

    def spread(self, noise: float) -> float:
        """For a batch with this sampling error: a smaller one is less sure, a larger one at most twice as sure."""
        clustering = max(1, CLUSTERED * self.variance / self.usual_noise**2) if self.tail[1] else 1
        return math.sqrt(max(self.variance + clustering * (noise**2 - self.usual_noise**2), self.variance / 2, 1e-18))

    def reach(self, noise: float, tolerance: Tolerance) -> float:
        """The largest error that is no surprise."""
        # Student's t allows for a spread that was estimated from few errors, and for the world's heavy tails.
        # Sampling error has none.
        variance = self.spread(noise) ** 2
        worldly = min(max(self.variance - self.usual_noise**2, 0), variance)
        heavy = tolerance.limit(1 / (self.kurtosis / (4 * self.kurtosis + 6) + 1 / (self.count + 2)))
        reach = math.sqrt(heavy**2 * worldly + tolerance.limit(self.count + 2) ** 2 * (variance - worldly))
        # Beyond the errors that were seen, the tail is taken to thin out exponentially.
        start, scale = (0, 0) if tolerance.z_threshold else self.tail
        return max(reach, start + scale * math.log(TAIL / tolerance.chance))

    def least(self, effect: float, tolerance: Tolerance) -> float:
        """The smallest change worth reporting, given how young the history is."""
        return effect * tolerance.effect_scale * math.sqrt(max(1, SETTLED / self.count))

    def band(self, noise: float, effect: float, tolerance: Tolerance) -> Band:
        width = max(self.reach(noise, tolerance), self.least(effect, tolerance))
        return Band(
            self.expected - max(self.tentative, 0) - width,
            self.expected,
            self.expected - min(self.tentative, 0) + width,
        )

    def excuse(self, value: float, band: Band, severity: Severity) -> Literal["lasted", "undone"] | None:
        """Why a value outside the band is adopted, if it is."""
        if self.shift and abs(value + self.shift - self.expected) <= min(
            band.high - band.expected, abs(self.shift) / 2
        ):
            return "undone"
        needed, error = ADOPTED_AFTER[severity], value - self.expected
        run = self.failing[-needed:]
        if len(run) < needed or min(past * error for past in run) <= 0:
            return None
        steady = abs(error - median(run)) <= abs(median(run)) / 2
        return "lasted" if steady or len(self.failing) >= 2 * needed else None
