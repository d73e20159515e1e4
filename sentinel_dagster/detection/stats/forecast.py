"""Forecasts series: it fits their seasons, then their levels, then the spread of the errors that those leave."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from . import robust
from .expectation import Expectation
from .levels import WINDOW, best_level
from .robust import Flags, Floats, Indices
from .schedule import Schedule
from .seasons import seasonal_effects
from .tails import MAX_SMALL_BATCH, recurring, tail_of

ERRORS = 84
"""How many of the latest errors set the spread, unless two cycles hold more."""
RECENT_ERRORS = 14
CALM_ERRORS, CALMED = 28, 0.1
"""Where this many of the latest errors have under this share of the variance, the series has calmed for good."""
OUTLIER = 8
"""A batch that was never judged is left out if it lies this many robust standard deviations from its neighbours."""
MAX_NOISE_DEVIATIONS = 6
"""The number of standard deviations that noise is taken never to reach."""
KURTOSIS_PRIOR = 40
"""How many errors it takes to weigh as much as the assumption that their tails are heavy."""
UNDONE_WITHIN = 5

Key = TypeVar("Key", bound=Hashable)


class Mark:
    """The outcome of a past value. These are plain integers, as numpy is many times slower to compare with an enum."""

    UNJUDGED = -1
    GOOD = 0
    FLAGGED = 1
    ADOPTED = 2
    ACCEPTED = 3


@dataclass(frozen=True)
class Series:
    """One metric of each past batch, on a scale where its noise is about even. It is NaN where it wasn't measured."""

    values: Floats
    noise: Floats
    """The sampling error of each value."""
    marks: Indices
    effect: float
    """The smallest change that matters, roughly."""
    rows: Floats | None = None
    """The number of rows behind each value, if the metric is a share or a mean."""


def expectations(schedule: Schedule, series: Mapping[Key, Series]) -> dict[Key, Expectation]:
    """Forecasts the next value of many series at once. One with nothing to learn from is left out."""
    if not series or len(schedule.days) < 2:
        return {}
    values = np.array([one.values for one in series.values()])
    marks = np.array([one.marks for one in series.values()])
    noise = np.where((marks == Mark.FLAGGED) | np.isnan(values), np.nan, [one.noise for one in series.values()])
    effects = np.array([one.effect for one in series.values()])
    keys, count, usual_noise = list(series), robust.counts(noise), robust.median(noise)
    moves = np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)
    found = {
        keys[i]: Expectation(
            expected=float(np.fmax.reduce(values[i])),
            count=int(count[i]),
            variance=float(usual_noise[i] ** 2 / count[i]),
            usual_noise=float(usual_noise[i]),
            constant=True,
        )
        for i in np.flatnonzero(~moves & (count > 0))
    }
    if len(rest := np.flatnonzero(moves & (count > 0))):
        small = np.array([_is_small(series[keys[i]]) for i in rest])
        fitted = _fit(schedule, values[rest], noise[rest], marks[rest], effects[rest, None], small)
        found.update(zip([keys[i] for i in rest], fitted, strict=True))
    return found


def _is_small(series: Series) -> bool:
    return series.rows is not None and bool(robust.median(series.rows) <= MAX_SMALL_BATCH)


def _fit(
    schedule: Schedule, values: Floats, noise: Floats, marks: Indices, effects: Floats, small: Flags
) -> list[Expectation]:
    seasons = seasonal_effects(schedule, values)
    plain = values - seasons.values[:, :-1]
    good = np.where(marks == Mark.FLAGGED, np.nan, plain)
    shifts = _shift_to_adopted_levels(good, marks)
    count, usual_noise = robust.counts(good), robust.median(noise)
    unjudged = marks == Mark.UNJUDGED
    good[unjudged & _outlying(good - robust.centred_medians(good, WINDOW), noise, effects)] = np.nan

    # Moving the gaps to the front makes a window hold as many good batches after an outage as before it.
    kept = max(ERRORS, 2 * schedule.cycle)
    order = np.argsort(good == good, axis=1, kind="stable")[:, -kept - WINDOW :]
    picked = (np.arange(len(good))[:, None], order)
    level = best_level(good[picked], schedule.steps[order], schedule.steps[-1])
    errors = np.where(marks[picked] >= Mark.ADOPTED, np.nan, level.errors * seasons.error_correction[picked])
    errors[unjudged[picked] & _outlying(errors, noise[picked], effects)] = np.nan
    variance, kurtosis = _moments(errors[:, -kept:], noise[picked][:, -kept:], usual_noise)
    variance *= level.widening**2

    constant = np.fmax.reduce(good, axis=1) == np.fmin.reduce(good, axis=1)
    departures = plain - level.expected[:, None]
    failing = _trailing_failures(departures, marks)
    leaps = np.hstack([errors[:, -kept:], recurring(departures, marks == Mark.FLAGGED, schedule.per_day)])
    tail_start, tail_scale = tail_of(np.where(small[:, None], leaps, np.nan), usual_noise)
    return [
        Expectation(
            expected=float(level.expected[i] + seasons.values[i, -1]),
            count=int(count[i]),
            variance=float(variance[i]),
            usual_noise=float(usual_noise[i]),
            kurtosis=float(kurtosis[i]),
            tail=(float(tail_start[i]), float(tail_scale[i])),
            shares_alarm_budget=bool(MAX_NOISE_DEVIATIONS * variance[i] ** 0.5 > effects[i, 0]),
            tentative=float(seasons.tentative[i]),
            constant=bool(constant[i]),
            failing=failing[i],
            shift=shifts[i],
        )
        for i in range(len(values))
    ]


def _shift_to_adopted_levels(good: Floats, marks: Indices) -> list[float]:
    """Shifts the values before each adopted change to the level after it, so that their seasons and spread still teach.

    It changes `good` in place, and gives each series' latest change if that may yet be undone, or else zero.
    """
    recent = [0.0] * len(good)
    resolved = (marks >= Mark.ADOPTED) & (good == good)
    for row, start in zip(*np.nonzero(resolved), strict=True):
        later = start + 1 + np.flatnonzero(resolved[row, start + 1 :])
        before, after = good[row, :start], good[row, start : later[0] if len(later) else None]
        if len(before := before[before == before][-WINDOW:]):
            step = float(robust.median(after[:WINDOW]) - robust.median(before))
            good[row, :start] += step
            fresh = marks[row, start] == Mark.ADOPTED and good.shape[1] - start <= UNDONE_WITHIN
            recent[row] = step if fresh else 0.0
    return recent


def _outlying(errors: Floats, noise: Floats, effects: Floats) -> Flags:
    limit = np.maximum(OUTLIER * np.fmax(robust.spread(errors)[:, None], noise / 2), effects)
    return np.asarray(np.abs(errors) > limit)


def _moments(errors: Floats, noise: Floats, usual_noise: Floats) -> tuple[Floats, Floats]:
    """Estimates the variance and excess kurtosis of a usual batch's error, from priors that history outweighs."""
    rough = np.maximum(robust.spread(errors, 0.9)[:, None], 1e-9)
    weights = rough**2 / np.maximum(rough**2 + noise**2 - usual_noise[:, None] ** 2, rough**2 / 2)
    squares = np.minimum(errors**2 * weights, (3 * np.maximum(rough, noise / 2)) ** 2)
    calmed = robust.mean(squares[:, -CALM_ERRORS:]) < CALMED * robust.mean(squares)
    squares[calmed, :-CALM_ERRORS] = np.nan
    count, overall = robust.counts(squares), robust.mean(squares)
    observed = np.maximum(overall, (overall + robust.mean(squares[:, -RECENT_ERRORS:])) / 2)
    variance = (count * observed + usual_noise**2) / (count + 1)
    # Sampling noise is close to normal. It is the world's own part of the variance that has heavy tails.
    prior = np.maximum(1 - usual_noise**2 / variance, 0) ** 2
    seen = np.maximum(robust.mean(squares**2) / np.maximum(overall**2, 1e-36) - 3, 0)
    return variance, (count * seen + KURTOSIS_PRIOR * prior) / (count + KURTOSIS_PRIOR)


def _trailing_failures(errors: Floats, marks: Indices) -> list[tuple[float, ...]]:
    measured = errors == errors
    passed_since = np.cumsum((measured & (marks != Mark.FLAGGED))[:, ::-1], axis=1)[:, ::-1]
    return [tuple(row[run].tolist()) for row, run in zip(errors, measured & (passed_since == 0), strict=True)]
