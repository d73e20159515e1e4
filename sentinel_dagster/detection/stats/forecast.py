"""Series -> Expectation: seasons, then a level, then a spread from the errors that they would have made."""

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
"""The latest errors that set the spread, or two cycles' if that is more."""
RECENT_ERRORS = 14
CALM_ERRORS, CALMED = 28, 0.1
"""Where this many of the latest errors have under this share of the variance, the series has calmed for good."""
OUTLIER = 8
"""Interquartile deviations beyond which a batch that was never judged is left out."""
OUT_OF_REACH = 6
"""Deviations that noise is taken never to reach."""
KURTOSIS_PRIOR = 40
"""The errors that it takes to count as much as the assumption of heavy tails."""
UNDONE_WITHIN = 5

Key = TypeVar("Key", bound=Hashable)


class Mark:
    """What became of a past value. Plain integers, as numpy is many times slower to compare an array with an enum."""

    UNJUDGED = -1
    GOOD = 0
    FLAGGED = 1
    ADOPTED = 2
    ACCEPTED = 3


@dataclass(frozen=True)
class Series:
    """One metric of each past batch, on a scale where its noise is about even. NaN where it wasn't measured."""

    values: Floats
    noise: Floats
    """The sampling error of each value."""
    marks: Indices
    effect: float
    """Roughly the least change that matters."""
    rows: Floats | None = None
    """For a share or a mean, the rows that each value is of."""


def expectations(schedule: Schedule, series: Mapping[Key, Series]) -> dict[Key, Expectation]:
    """All series are fitted at once. One with nothing to learn from is left out."""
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
    shifts = _level_out(good, marks)
    count, usual_noise = robust.counts(good), robust.median(noise)
    unjudged = marks == Mark.UNJUDGED
    good[unjudged & _outlying(good - robust.centred_medians(good, WINDOW), noise, effects)] = np.nan

    # Moving the gaps to the front makes a window hold as many good batches after an outage as before it.
    kept = max(ERRORS, 2 * schedule.cycle)
    order = np.argsort(good == good, axis=1, kind="stable")[:, -kept - WINDOW :]
    picked = (np.arange(len(good))[:, None], order)
    level = best_level(good[picked], schedule.steps[order], schedule.steps[-1])
    errors = np.where(marks[picked] >= Mark.ADOPTED, np.nan, level.errors * seasons.optimism[picked])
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
            contends=bool(OUT_OF_REACH * variance[i] ** 0.5 > effects[i, 0]),
            tentative=float(seasons.tentative[i]),
            constant=bool(constant[i]),
            failing=failing[i],
            shift=shifts[i],
        )
        for i in range(len(values))
    ]


def _level_out(good: Floats, marks: Indices) -> list[float]:
    """Move what came before each adopted change to the level after it, which keeps its seasons and its spread.

    Returns for each series the change that may yet be undone, or zero.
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
    """The variance and excess kurtosis of a usual batch's error, each starting from a prior that history outweighs."""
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
