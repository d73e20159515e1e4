"""Turns one column's earlier summaries into series, and finds the metrics in which a new summary departs from them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from statistics import median

import numpy as np

from ....records.summary import Summary
from ...stats.expectation import LEARNING, SETTLED, Band, Expectation, Tolerance
from ...stats.forecast import Mark, Series
from ...stats.rates import Rate, angle
from ...stats.robust import Floats, Indices
from .categories import Categories
from .references import Mix, References, Shape

LETTERS = ("upper", "lower", "digits")
MIN_EFFECTS = {
    "blanks": 0.1,
    "commonest": 0.2,
    "new": 0.03,
    "missed": 0.05,
    "magnitude": math.log10(2),
    "length": 0.3,
    **dict.fromkeys(LETTERS, 0.2),
    "shape": 0.18,
    "mix": 0.15,
}
"""The smallest reported change, as a share, a distance or a logarithm. Less finds finer faults, and real events too."""
UNIT_CHANGE = math.log10(7)
"""From this factor on, a change of size is taken for a new unit and is HIGH. Less would block on a few big orders."""
MIN_LENGTHS = 10
"""The values that a mean length needs. With fewer, one long text would fail a batch."""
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
        self._usual_spread = median(each.magnitude_spread for each in self.good)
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
        for metric, (values, noise) in _averages(fields, self._usual_spread).items():
            self.series[metric] = Series(values, noise, marks, MIN_EFFECTS[metric], sampled)
        for metric, distance in (("shape", self.shape), ("mix", self.mix)):
            if distance:
                self.series[metric] = Series(*distance.past, unmoved, MIN_EFFECTS[metric], sampled)

    def departures(
        self, summary: Summary, expectations: Mapping[str, Expectation], tolerance: Tolerance
    ) -> dict[str, Departure]:
        found = {}
        for metric, value, noise in self._readings(summary):
            expectation = expectations.get(metric)
            if expectation is None or expectation.count < LEARNING - 1:
                continue
            # Most readings are within the least effect, which is cheap to tell.
            if abs(value - expectation.expected) < MIN_EFFECTS[metric] * tolerance.effect_scale:
                continue
            band = self._band(metric, expectation, summary, noise, tolerance)
            if metric in LETTERS and expectation.constant and expectation.count >= SETTLED:
                # A look that has never varied has no sampling noise, however few the rows.
                least = expectation.least(MIN_EFFECTS[metric], tolerance)
                band = Band(band.expected - least, band.expected, band.expected + least)
            elif metric in (*LETTERS, "length", "new", "missed"):
                # Where one value leaps from a few rows to most, so does all that depends on which values are there.
                reach = expectations["commonest"].leap * noise * tolerance.z_limit(len(self.good) + SETTLED)
                if abs(value - expectation.expected) < reach:
                    continue
            if value == value and value not in band:
                found[metric] = Departure(value, band, expectation)
        return found

    def _band(self, metric: str, expectation: Expectation, now: Summary, noise: float, tolerance: Tolerance) -> Band:
        if rate := self._rates.get(metric):
            if metric == "commonest" and now.mode is not None and any(past.mode == now.mode for past in self.good):
                rate = replace(rate, effect=2 * rate.effect)  # A burst of a value that has led before is ordinary.
            return rate.band(expectation, now.sampled, tolerance)
        if metric in ("shape", "mix"):
            # Some drift is always there, so a distance must be surely beyond the least effect, and not just beyond it.
            width = expectation.reach(noise, tolerance) + expectation.least(MIN_EFFECTS[metric], tolerance)
            return Band(-math.inf, expectation.expected, expectation.expected - min(expectation.tentative, 0) + width)
        # Widely ranging numbers can double in size with no change of unit.
        least_rescale = min(max(1.5 * self._usual_spread, MIN_EFFECTS["magnitude"]), UNIT_CHANGE)
        return expectation.band(noise, least_rescale if metric == "magnitude" else MIN_EFFECTS[metric], tolerance)

    def _readings(self, summary: Summary) -> Iterator[tuple[str, float, float]]:
        counts: dict[str, float] = {"blanks": summary.blanks, "commonest": summary.commonest}
        if self.categories:
            counts["new"] = sum(self.categories.new_in(summary).values())
            counts["missed"] = sum(self.categories.missing_from(summary).values()) * summary.sampled
        for metric, count in counts.items():
            yield metric, angle(count / summary.sampled), summary.sampled**-0.5
        readings = _averages(np.array(_fields_of(summary), float), self._usual_spread)
        if summary.sampled == 1 < median(each.sampled for each in self.good):  # One outlier would decide.
            readings.pop("magnitude", None)
        # One value a batch, such as a day's exchange rate, may wander, unless it has never moved.
        wanders = summary.distinct == self.good[-1].distinct == 1 and (
            len(self.good) < SETTLED or len({past.quantiles for past in self.good}) > 1
        )
        if self.shape and summary.quantiles and not wanders and not self.shape.counts_up:
            readings["shape"] = self.shape.read(summary)
        if self.mix and summary.buckets:
            readings["mix"] = self.mix.read(summary)
        for metric, (value, noise) in readings.items():
            yield metric, float(value), float(noise)


def _averages(fields: Floats, usual_spread: float) -> dict[str, tuple[Floats, Floats]]:
    """Gives the metrics that are means over the sample, each with its sampling error."""
    sampled, blanks, _, magnitude, magnitude_spread, length, upper, lower, digits = fields
    filled = np.maximum(sampled - blanks, 1)
    if not np.isnan(magnitude).all():
        return {"magnitude": (magnitude, np.maximum(magnitude_spread, max(usual_spread, 0.1)) / np.sqrt(filled))}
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
