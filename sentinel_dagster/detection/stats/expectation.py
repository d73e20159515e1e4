"""Turns a forecast of a metric into its expected range, and decides when a change is adopted."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from statistics import median
from typing import Any, Literal, Self

from ...records.finding import Severity
from ...records.heavy_imports import collector_paused
from .robust import Floats
from .spread import TAIL

LEARNING = 3
"""Nothing is judged against fewer batches. With two, there would be no spread to go by."""
SETTLED = 14
"""In a shorter history a change must be larger to be reported. More would be quieter, and blind for longer."""
ADOPTED_AFTER = {Severity.LOW: 3, Severity.MEDIUM: 3, Severity.HIGH: 10, Severity.CRITICAL: 30}
"""The batches in a row that fail at each severity before the change passes. Fewer would adopt an unmended fault."""


@dataclass(frozen=True)
class Tolerance:
    """How surprising and how large a change must be, to be reported."""

    chance: float
    """The allowed chance of a false alarm."""
    effect_scale: float
    """The factor on the smallest change that is reported."""
    z_threshold: float | None

    def part(self, share: float, among: int = 1) -> Self:
        """Takes a share of the false-alarm budget, and divides it among several tests."""
        return replace(self, chance=self.chance * share / max(among, 1))

    def z_limit(self, freedom: float) -> float:
        """Gives the z-score that a change must exceed, by Student's t with so many degrees of freedom."""
        return self.z_threshold or -float(_t_quantile()(freedom, self.chance))


@cache
def _t_quantile() -> Callable[..., Any]:
    """Imports scipy on first use, so that a step which is still learning never pays for it."""
    with collector_paused():
        from scipy.special import stdtrit

    return stdtrit


@dataclass(frozen=True)
class Band:
    """A metric's expected value, and the range in which it passes."""

    low: float
    expected: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


@dataclass(frozen=True)
class Expectation:
    """The forecast of a series' next value, on the series' own scale, such as the logarithm of a count."""

    expected: float
    count: int
    """How many batches it was learned from."""
    variance: float
    """The variance of the forecast's error, for a batch of the usual size."""
    usual_noise: float
    """The sampling error of a batch of the usual size."""
    kurtosis: float = 0
    """How much heavier than a normal curve's the tails of the errors are."""
    clustering: float = 1
    """The number of rows that say as much as one independent row."""
    tail: tuple[float, float] = (0, 0)
    """The size at which the largest errors start, and their mean excess over it. Only small batches have a tail."""
    recurring: tuple[float, float] = (0, 0)
    """The errors below and above that have come and gone several times, and so are usual."""
    shares_alarm_budget: bool = False
    """Whether noise alone could cause a change large enough to report, so that it needs a share of the budget."""
    seasons: Floats | None = None
    """The seasons' effect on each past value, and last on the next."""
    tentative: float = 0
    """How far `expected` may be too high or too low, because of a season that was seen only twice."""
    constant: bool = False
    failing: tuple[float, ...] = ()
    """The errors of the latest batches, as far back as they all failed."""
    shift: float = 0
    """The size of a change that was adopted in the last few batches, and may yet be undone."""

    @property
    def leap(self) -> float:
        """The size of the largest errors, as a multiple of what sampling explains, or zero with no long tail."""
        return sum(self.tail) / (2 * self.usual_noise) if self.tail[1] else 0

    def spread(self, noise: float) -> float:
        """Gives the error's standard deviation for a batch with this sampling noise. It is wider for a small batch."""
        variance = self.variance + self.clustering * (noise**2 - self.usual_noise**2)
        return math.sqrt(max(variance, self.variance / 2, 1e-18))

    def reach(self, noise: float, tolerance: Tolerance) -> float:
        """Gives the largest error that is no surprise."""
        # Student's t allows for a spread that was estimated from few errors, and for the world's heavy tails.
        # Sampling error has none.
        variance = self.spread(noise) ** 2
        real_variance = min(max(self.variance - self.usual_noise**2, 0), variance)
        heavy = tolerance.z_limit(1 / (self.kurtosis / (4 * self.kurtosis + 6) + 1 / (self.count + 2)))
        reach = math.sqrt(
            heavy**2 * real_variance + tolerance.z_limit(self.count + 2) ** 2 * (variance - real_variance)
        )
        # Beyond the errors that were seen, the tail is taken to thin out exponentially.
        start, scale = (0, 0) if tolerance.z_threshold else self.tail
        return max(reach, start + scale * math.log(TAIL / tolerance.chance))

    def least(self, effect: float, tolerance: Tolerance) -> float:
        """Gives the smallest change worth reporting, which is larger while the history is short."""
        return effect * tolerance.effect_scale * math.sqrt(max(1, SETTLED / self.count))

    def band(self, noise: float, effect: float, tolerance: Tolerance) -> Band:
        width = max(self.reach(noise, tolerance), self.least(effect, tolerance))
        return self.around(width, width, tolerance)

    def around(self, below: float, above: float, tolerance: Tolerance) -> Band:
        """Gives the band that reaches so far to each side, widened for a young season and for recurring excursions."""
        dips, surges = (0, 0) if tolerance.z_threshold else self.recurring
        below, above = max(below + max(self.tentative, 0), -dips), max(above - min(self.tentative, 0), surges)
        return Band(self.expected - below, self.expected, self.expected + above)

    def adoption_reason(self, value: float, band: Band, severity: Severity) -> Literal["lasted", "undone"] | None:
        """Gives the reason to adopt a value outside its range, if the change has lasted or undoes an adopted one."""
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
