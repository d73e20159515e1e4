"""Adds up the evidence of batches that come faster than daily: six hours that are each a fifth low are one event."""

import math

import numpy as np

from ....records.finding import Finding
from ....records.wording import counted
from ...findings import adopted
from ...history import Past
from ...stats import robust
from ...stats.expectation import Expectation, Tolerance
from ...stats.forecast import Mark
from ...stats.robust import Floats
from ...stats.spread import spread_of
from .counts import MIN_LOSS, OFFSET, change_in, harm, skewed


def with_stretch(alone: Finding, expectation: Expectation, past: Past, tolerance: Tolerance) -> Finding:
    """Fails a batch that ends a stretch of too few or too many rows. `alone` is its finding as a single batch."""
    schedule, marks = past.schedule, past.marks("volume")
    weeks = (schedule.days[-1] - schedule.days[0]) / 7
    if weeks < 2 or expectation.seasons is None or (alone.resolution and marks[-1] != Mark.FLAGGED):
        return alone
    rows = np.append(past.rows, alone.value or 0)
    filled = np.flatnonzero(rows > 0)
    rows, seasons = rows[filled], expectation.seasons[filled]
    # The forecast of one batch follows a dip down, so a stretch is measured from the level of the week.
    level = robust.centred_medians((np.log(rows + OFFSET) - seasons)[None], schedule.cycle)[0]
    usual, least = np.maximum(np.exp(level + seasons) - OFFSET, 1), MIN_LOSS * tolerance.effect_scale
    if not (length := _stretch_length(rows, usual, least)) or (marks[filled[-length:-1]] >= Mark.ADOPTED).any():
        return alone

    found, due = _running_sums(rows, length), _running_sums(usual, length)
    # The seasons were fitted to these same weeks, which makes their errors look smaller than the next one will be.
    changes, noise = np.log(found / due), due**-0.5
    errors = changes[:-length] * math.sqrt((weeks + 1) / (weeks - 1))
    if len(errors) < length:
        return alone
    below, above = skewed(max(_reach(errors, noise[:-length], float(noise[-1]), length, tolerance), least))
    if -below <= changes[-1] <= above:
        return alone

    first, severity = schedule.times[filled[-length]], harm(found[-1], due[-1])
    unit = counted(length, schedule.unit, "batches" if schedule.unit == "batch" else None)
    last = f"{past.at:%H:%M}" if first.date() == past.at.date() else f"{past.at:%Y-%m-%d %H:%M}"
    seen = f"The {unit} from {first:%Y-%m-%d %H:%M} to {last} have {counted(int(found[-1]), 'row')}"
    anomaly = alone.replace(
        status="fail",
        rule="spike" if changes[-1] > 0 else "drop",
        severity=severity,
        resolution=None,
        adopted_because="",
        seen=f"{seen}, {change_in(int(found[-1]), due[-1])}",
        norm=f"expected {due[-1] * math.exp(-below):,.0f} to {due[-1] * math.exp(above):,.0f}",
    )
    if alone.severity and alone.severity > severity:
        return alone
    if (past.at - first).days < 1:
        return anomaly
    is_ending = marks[-1] == Mark.FLAGGED and not severity.is_error
    return adopted(anomaly, "lasted").replace(adopted_because="it lasted a day") if is_ending else alone


def _stretch_length(rows: Floats, usual: Floats, least: float) -> int:
    """Counts the batches since Page's cumulative sum last left zero, or gives 0 unless they err alike to the end."""
    side = 1 if rows[-1] > usual[-1] else -1
    length = 1 + int(np.cumsum(side * (rows - usual * math.exp(side * least / 2))[::-1]).argmax())
    each = side * np.log(rows / usual)[-length:]
    whole = side * math.log(rows[-length:].sum() / usual[-length:].sum())
    return length if length > 2 and whole > least and min(each[-1], np.median(each)) > whole / 2 else 0


def _running_sums(values: Floats, length: int) -> Floats:
    return np.asarray(np.convolve(values, np.ones(length), "valid"))


def _reach(errors: Floats, noise: Floats, noise_now: float, length: int, tolerance: Tolerance) -> float:
    """Gives the largest change that is no surprise, by how far earlier stretches of this length were from the usual."""
    usual_noise = robust.median(noise[None])
    variance, kurtosis, clustering = (float(each[0]) for each in spread_of(errors[None], noise[None], usual_noise))
    expectation = Expectation(0, len(errors) // length, variance, float(usual_noise[0]), kurtosis, clustering)
    # Stretches overlap, so a day holds fewer independent ones than it holds batches.
    return expectation.reach(noise_now, tolerance.part(length, among=2))
