"""Turns one column's earlier summaries into series, and finds the metrics in which a new summary departs from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from ....records.summary import Summary
from ...stats.expectation import LEARNING, SETTLED, Band, Expectation, Tolerance
from ...stats.forecast import Mark, Series
from ...stats.rates import Rate, angle
from ...stats.robust import Floats, Indices
from .categories import Categories
from .references import Mix, References, Shape

MIN_EFFECTS = {
    "blanks": 0.1,
    "commonest": 0.2,
    "new": 0.03,
    "missed": 0.05,
    "magnitude": math.log10(2),
    "length": 0.3,
    "upper": 0.2,
    "lower": 0.2,
    "digits": 0.2,
    "shape": 0.18,
    "mix": 0.15,
}
"""The smallest reported change of each metric: a logarithm for magnitude and length, otherwise a share or distance."""
MIN_COUNTER_JUMP = math.log10(30)
UNIT_CHANGE = math.log10(7)
MIN_LENGTHS = 10
DISTANCES = ("shape", "mix")
FOLLOW_THE_MIX = ("new", "missed", "length", "upper", "lower", "digits")
_FIELDS = ("sampled", "blanks", "commonest", "magnitude", "magnitude_spread", "length", "upper", "lower", "digits")
_fields_of = attrgetter(*_FIELDS)
_ABSENT = (None,) * len(_FIELDS)


@dataclass(frozen=True)
class Departure:
    """A metric's value that lies outside its expected range."""

    value: float
    band: Band
    expectation: Expectation


class Column:
    """The history of one column, as a series for each metric. At least one of its summaries must be of a good batch."""

    def __init__(self, summaries: Sequence[Summary | None], marks: Indices) -> None:
        self.good = [s for s, mark in zip(summaries, marks.tolist(), strict=True) if s and mark != Mark.FLAGGED]
        fields = np.array([_fields_of(s) if s else _ABSENT for s in summaries], float).T
        sampled, blanks, commonest = fields[:3]
        # A distance is measured from the batches since the last adopted change, so it has no level to move.
        unmoved = np.where(marks >= Mark.ADOPTED, Mark.GOOD, marks)

        def references(field: str) -> References | None:
            if not getattr(self.good[-1], field):
                return None
            return References(np.array([bool(s and getattr(s, field)) for s in summaries]), marks)

        self.shape = Shape(summaries, found) if (found := references("quantiles")) else None
        self.mix = Mix(summaries, found) if (found := references("buckets")) else None
        named = 2 * sum(bool(s.categories) for s in self.good) > len(self.good)
        self.categories = Categories(summaries, found) if found and named else None
        self._rates = {
            "blanks": Rate(blanks, sampled, marks, MIN_EFFECTS["blanks"], fewest=3),
            "commonest": Rate(commonest, sampled, marks, MIN_EFFECTS["commonest"]),
        }
        if self.categories:
            self._rates["new"] = Rate(self.categories.new, sampled, unmoved, MIN_EFFECTS["new"])
            self._rates["missed"] = Rate(self.categories.missed, sampled, unmoved, MIN_EFFECTS["missed"])
        self.series = {metric: rate.series for metric, rate in self._rates.items()}
        for metric, (values, noise) in _averages(fields).items():
            self.series[metric] = Series(values, noise, marks, MIN_EFFECTS[metric], sampled)
        for metric, distance in (("shape", self.shape), ("mix", self.mix)):
            if distance:
                self.series[metric] = Series(*distance.past, unmoved, MIN_EFFECTS[metric], sampled)

    def departures(
        self, summary: Summary, expectations: Mapping[str, Expectation], tolerance: Tolerance
    ) -> dict[str, Departure]:
        found = {}
        for metric, value, noise in self._readings(summary, tolerance):
            expectation = expectations.get(metric)
            if expectation is None or expectation.count < LEARNING - 1:
                continue
            # Most readings are within the least effect, which is cheap to tell.
            if abs(value - expectation.expected) < MIN_EFFECTS[metric] * tolerance.effect_scale:
                continue
            # Where one value leaps from a few rows to most, so does all that depends on which values are there.
            leap = expectations["commonest"].leap if metric in FOLLOW_THE_MIX else 0
            if abs(value - expectation.expected) < leap * noise * tolerance.z_limit(len(self.good) + SETTLED):
                continue
            band = self._band(metric, expectation, summary, noise, tolerance)
            if value == value and value not in band:
                found[metric] = Departure(value, band, expectation)
        return found

    def _band(self, metric: str, expectation: Expectation, now: Summary, noise: float, tolerance: Tolerance) -> Band:
        if rate := self._rates.get(metric):
            # A fall is no anomaly, and so is learned at once. Nor is the way back from it.
            usual = max(expectation.expected, rate.median_angle)
            return rate.band(replace(expectation, expected=usual), now.sampled, tolerance)
        if metric in DISTANCES:
            # Some drift is always there, so a distance must be surely beyond the least effect, and not just beyond it.
            width = expectation.reach(noise, tolerance) + expectation.least(MIN_EFFECTS[metric], tolerance)
            return Band(-math.inf, expectation.expected, expectation.expected - min(expectation.tentative, 0) + width)
        return expectation.band(noise, self._least_rescale if metric == "magnitude" else MIN_EFFECTS[metric], tolerance)

    @property
    def _least_rescale(self) -> float:
        """The smallest change of magnitude to report. Widely ranging values can double with no change of unit."""
        if self._counts_up:
            return MIN_COUNTER_JUMP
        return min(max(1.5 * self.good[-1].magnitude_spread, MIN_EFFECTS["magnitude"]), UNIT_CHANGE)

    @property
    def _counts_up(self) -> bool:
        return bool(self.shape and self.shape.counts_up)

    def _readings(self, summary: Summary, tolerance: Tolerance) -> Iterator[tuple[str, float, float]]:
        counts: dict[str, float] = {"blanks": summary.blanks, "commonest": summary.commonest}
        if self.categories:
            counts["new"] = sum(self.categories.new_in(summary).values())
            missing = self.categories.missing_from(summary, tolerance.z_limit(len(self.good) + SETTLED))
            counts["missed"] = sum(missing.values()) * summary.sampled
        for metric, count in counts.items():
            yield metric, angle(count / summary.sampled), summary.sampled**-0.5
        readings = _averages(np.array(_fields_of(summary), float))
        # One value a batch, such as a day's exchange rate, has a size but no shape.
        single = summary.distinct == self.good[-1].distinct == 1
        if self.shape and summary.quantiles and not self._counts_up and not single:
            readings["shape"] = self.shape.read(summary)
        if self.mix and summary.buckets:
            readings["mix"] = self.mix.read(summary)
        for metric, (value, noise) in readings.items():
            yield metric, float(value), float(noise)


def _averages(fields: Floats) -> dict[str, tuple[Floats, Floats]]:
    """Gives the metrics that are means over the sample, each with its sampling error."""
    sampled, blanks, _, magnitude, magnitude_spread, length, upper, lower, digits = fields
    filled = np.maximum(sampled - blanks, 1)
    if not np.isnan(magnitude).all():
        return {"magnitude": (magnitude, np.maximum(magnitude_spread, 0.1) / np.sqrt(filled))}
    if np.isnan(length).all():
        return {}
    # The most that one value's length (as a logarithm) and one value's share of a kind of character commonly vary.
    length_noise, letter_noise = 0.6 / np.sqrt(filled), 0.35 / np.sqrt(filled)
    means = {
        "length": (np.where(filled >= MIN_LENGTHS, np.log1p(length * sampled / filled), np.nan), length_noise),
        "upper": (upper, letter_noise),
        "lower": (lower, letter_noise),
        "digits": (digits, letter_noise),
    }
    return {metric: (np.where(sampled > blanks, mean, np.nan), noise) for metric, (mean, noise) in means.items()}
