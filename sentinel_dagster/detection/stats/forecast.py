"""Forecasts series: it fits their seasons, then their levels, then the spread of the errors that those leave."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from . import robust
from .expectation import Expectation
from .levels import WINDOW, best_level
from .robust import Flags, Floats, Indices
from .schedule import Schedule
from .seasons import seasonal_effects
from .spread import RECURRING, recurring, spread_of, tail_of

ERRORS = 84
"""The latest errors that set the spread, unless two cycles hold more. More are steadier, but forget more slowly."""
OUTLIER = 8
"""An unjudged batch this many deviations out doesn't teach. Fewer would drop real swings, and so cause alarms."""
MAX_NOISE_DEVIATIONS = 6
"""A series whose smallest effect lies further out needs no share of the budget. More would thin the others' shares."""
MAX_SMALL_BATCH = 500
"""In up to so many rows one cluster can matter, so a tail is fitted. In more, a tail would only hide faults."""
UNDONE_WITHIN = 5
"""For so many days or batches, the way back from an adopted change is no news. More would pass a second change."""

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
    is_count: bool = False
    """Whether the values are the logarithms of counts."""


def expectations(schedule: Schedule, series: Mapping[Key, Series]) -> dict[Key, Expectation]:
    """Forecasts the next value of many series at once. One with nothing to learn from is left out."""
    if not series or len(schedule.days) < 2:
        return {}
    values = np.array([one.values for one in series.values()])
    marks = np.array([one.marks for one in series.values()])
    noise = np.array([one.noise for one in series.values()])
    taught = np.where((marks == Mark.FLAGGED) | np.isnan(values), np.nan, noise)
    keys, count, usual_noise = list(series), robust.counts(taught), robust.median(taught)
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
        fitted = _fit(schedule, [series[keys[i]] for i in rest], values[rest], noise[rest], marks[rest])
        found.update(zip([keys[i] for i in rest], fitted, strict=True))
    return found


def _fit(
    schedule: Schedule, series: Sequence[Series], values: Floats, noise: Floats, marks: Indices
) -> list[Expectation]:
    seasons, effects = seasonal_effects(schedule, values), np.array([[one.effect] for one in series])
    plain, flagged, unjudged = values - seasons.values[:, :-1], marks == Mark.FLAGGED, marks == Mark.UNJUDGED
    shifts = _shift_to_adopted_levels(plain, marks, UNDONE_WITHIN * schedule.per_day)
    good = np.where(flagged, np.nan, plain)
    count, departures = robust.counts(good), plain - robust.centred_medians(good, WINDOW)
    # A count's noise follows from the rows that were due, or else every dip would excuse itself as a small batch.
    is_count = np.array([one.is_count for one in series])
    noise = np.where(is_count[:, None], noise * np.exp(np.nan_to_num(departures) / 2), noise)
    usual_noise = robust.median(noise + 0 * good)
    precision = np.fmin(usual_noise[:, None] / noise, 1)
    good[unjudged & _outlying(departures + 0 * good, noise, effects)] = np.nan

    # Moving the gaps to the front makes a window hold as many good batches after an outage as before it.
    kept = max(ERRORS, 2 * schedule.cycle)
    order = np.argsort(good == good, axis=1, kind="stable")[:, -kept - WINDOW :]
    picked = (np.arange(len(good))[:, None], order)
    level = best_level(good[picked], precision[picked], schedule.steps[order], schedule.steps[-1])
    errors = np.where(marks[picked] >= Mark.ADOPTED, np.nan, level.errors * seasons.error_correction[picked])
    errors[unjudged[picked] & _outlying(errors, noise[picked], effects)] = np.nan
    variance, kurtosis, clustering = spread_of(errors[:, -kept:], noise[picked][:, -kept:], usual_noise)
    # A count can be steadier than chance, as a timetable is. One that is only a little steadier was lucky.
    variance = np.maximum(variance, np.minimum(usual_noise**2, 4 * variance) * is_count) * level.widening**2
    is_small = np.array([one.rows is not None and robust.median(one.rows) <= MAX_SMALL_BATCH for one in series])
    # In a small batch even a gross leap may be one order, so those that keep coming count in the tail.
    leap = np.abs(recurring(departures * flagged, flagged, np.inf + effects)).max(1, keepdims=True)
    leaps = np.hstack([errors[:, -kept:], *[np.where(leap > 0, leap, np.nan)] * RECURRING])
    tail_start, tail_scale = tail_of(np.where(is_small[:, None], leaps, np.nan), usual_noise)

    constant = np.fmax.reduce(good, axis=1) == np.fmin.reduce(good, axis=1)
    failing = _trailing_failures(plain - level.expected[:, None], marks)
    excursions = recurring((departures * precision)[:, -2 * kept :], flagged[:, -2 * kept :], effects)
    tentative = seasons.tentative - _new_weekly_habit(schedule, departures, flagged)
    return [
        Expectation(
            expected=float(level.expected[i] + seasons.values[i, -1]),
            count=int(count[i]),
            variance=float(variance[i]),
            usual_noise=float(usual_noise[i]),
            kurtosis=float(kurtosis[i]),
            clustering=float(clustering[i]),
            tail=(float(tail_start[i]), float(tail_scale[i])),
            recurring=(float(excursions[i, 0]), float(excursions[i, 1])),
            shares_alarm_budget=bool(MAX_NOISE_DEVIATIONS * variance[i] ** 0.5 > effects[i, 0]),
            seasons=seasons.values[i],
            tentative=float(tentative[i]),
            constant=bool(constant[i]),
            failing=failing[i],
            shift=shifts[i],
        )
        for i in range(len(values))
    ]


def _new_weekly_habit(schedule: Schedule, departures: Floats, flagged: Flags) -> Floats:
    """Gives the departure that the last two weeks shared at this time, if it raised an alarm.

    A season is the median of many weeks, so one that has just begun, such as more nulls at weekends, isn't in it yet.
    """
    if len(weeks := schedule.weeks_before) < 2:
        return np.zeros(len(departures))
    return np.asarray(np.nan_to_num(np.clip(0, *np.sort(departures[:, weeks]).T)) * flagged[:, weeks].any(1))


def _shift_to_adopted_levels(values: Floats, marks: Indices, undone_within: float) -> list[float]:
    """Shifts the values before each adopted change to the level after it, so that their seasons and spread still teach.

    It changes `values` in place, and gives each series' latest change if that may yet be undone, or else zero.
    """
    recent = [0.0] * len(values)
    resolved = (marks >= Mark.ADOPTED) & (values == values)
    for row, start in zip(*np.nonzero(resolved), strict=True):
        later = start + 1 + np.flatnonzero(resolved[row, start + 1 :])
        good = np.where(marks[row] == Mark.FLAGGED, np.nan, values[row])
        before, after = good[:start], good[start : later[0] if len(later) else None]
        if len(before := before[before == before][-WINDOW:]):
            step = float(robust.median(after[:WINDOW]) - robust.median(before))
            values[row, :start] += step
            fresh = marks[row, start] == Mark.ADOPTED and len(good) - start <= undone_within
            recent[row] = step if fresh else 0.0
    return recent


def _outlying(errors: Floats, noise: Floats, effects: Floats) -> Flags:
    limit = np.maximum(OUTLIER * np.fmax(robust.spread(errors)[:, None], noise / 2), effects)
    return np.asarray(np.abs(errors) > limit)


def _trailing_failures(errors: Floats, marks: Indices) -> list[tuple[float, ...]]:
    measured = errors == errors
    passed_since = np.cumsum((measured & (marks != Mark.FLAGGED))[:, ::-1], axis=1)[:, ::-1]
    return [tuple(row[run].tolist()) for row, run in zip(errors, measured & (passed_since == 0), strict=True)]
