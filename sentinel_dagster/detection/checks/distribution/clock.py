"""Finds timestamps that are shifted, end early, start late, or have lost their zone.

A time is read as an offset from the batch's own time, and also from that day's midnight. A run that starts late
moves only one of the two, and a fault in the data moves both.
"""

from collections.abc import Sequence

import numpy as np

from ....records.finding import Severity
from ....records.wording import lasting
from ...stats.expectation import SETTLED, Tolerance
from ...stats.robust import Flags, Floats
from ...stats.schedule import DAY, SUB_DAILY
from .diagnosis import Diagnosis
from .timeline import Moment, shown

MIN_BATCHES = 7
HOUR = 3600
MIN_SHIFT = 1.5 * HOUR
"""The smallest shift that is reported, which is more than the hour of daylight saving time."""
MIN_CUT = 0.12
"""The share of its usual time span that a batch must lack, to end early or start late."""
MIN_CUT_SECONDS = 900
MIN_DISTINCT = 10


def judge_zone(now: Moment, past: Sequence[Moment]) -> Diagnosis | None:
    """Fails timestamps that have lost their zone, or gained one."""
    usual = next((moment.times.zoned for moment in reversed(past) if moment.good), None)
    if None in (usual, now.times.zoned) or usual == now.times.zoned:
        return None
    seen = "has lost its time zone" if usual else "has a time zone, and had none before"
    return Diagnosis("time_zone", Severity.HIGH, seen)


def judge_clock(now: Moment, past: Sequence[Moment], gap_days: float, tolerance: Tolerance) -> Diagnosis | None:
    """Fails times that lie well outside where every earlier batch had them."""
    alike = [moment for moment in past if moment.slot == now.slot]
    # What recurs by the calendar is usual, even if it was flagged.
    recurs = len(alike) >= 2 and 2 * sum(moment.good for moment in alike) < len(alike)
    known = [moment for moment in past if moment.good or (recurs and moment.slot == now.slot)]
    if len(known) < MIN_BATCHES or not alike or not gap_days:
        return None
    seconds = np.array([moment.times.seconds for moment in (*known, now)], float)
    at = np.array([moment.at.timestamp() for moment in (*known, now)])
    follows = _follows(seconds[:-1], at[:-1])
    if not follows[-1]:
        return None
    period = DAY if gap_days >= SUB_DAILY else HOUR
    move, beyond = _departure(seconds - at[:, None], seconds - (at // period * period)[:, None], period)
    young = tolerance.effect_scale * max(1, SETTLED / len(known)) ** 0.5
    span = float(np.median(seconds[:-1, -1] - seconds[:-1, 0])) if follows[0] else gap_days * DAY
    # With fewer different times than usual, the first and the last lie further from the ends by chance.
    usual_distinct = np.median([moment.times.distinct for moment in known])
    by_chance = 3 * span * max(1 / now.times.distinct - 1 / usual_distinct, 0)

    moves, shift = move[follows], float(np.median(move[follows]))
    together = follows.all() and (moves * shift >= shift**2 / 2).all() and (abs(moves) <= 2 * abs(shift)).all()
    if together and abs(shift) >= MIN_SHIFT and beyond.max() >= max(MIN_SHIFT, MIN_CUT * span) * young + by_chance:
        seen = f"is shifted: its times are about {_about(shift)} {'late' if shift > 0 else 'early'}"
        return Diagnosis("time_shift", Severity.MEDIUM, seen)
    least = max(MIN_CUT * span, MIN_CUT_SECONDS) * young + by_chance
    if usual_distinct < MIN_DISTINCT and span < 2 * DAY:
        return None
    for end, other, rule, verb, word in (
        (-1, 0, "ends_early", "ends", "early"),
        (0, -1, "starts_late", "starts", "late"),
    ):
        lost = move[end] if end == 0 else -move[end]
        # Daylight saving time moves both ends alike.
        shrunk = abs(move[end] - move[other]) if follows[other] else lost - HOUR
        if follows[end] and min(lost, shrunk, beyond[end]) >= least:
            seen = f"{verb} at {shown(seconds[-1, end], now.times)}, about {_about(lost)} {word}"
            return Diagnosis(rule, Severity.MEDIUM, seen)
    return None


def _follows(seconds: Floats, at: Floats) -> Flags:
    """Says which quantiles of a time column advance as fast as the batches. In an appended table only the last does."""
    half = len(at) // 2
    pace = np.median((seconds[half:] - seconds[:-half]) / np.maximum(at[half:] - at[:-half], 1)[:, None], axis=0)
    return np.asarray(abs(pace - 1) < 0.05)


def _departure(from_batch: Floats, from_midnight: Floats, period: float) -> tuple[Floats, Floats]:
    """Measures how far each quantile of the newest batch is from the usual, and how far beyond every earlier batch."""
    moves, beyonds = [], []
    for offsets in (from_batch, from_midnight):
        past, now = offsets[:-1], offsets[-1]
        low, lower, usual, upper, high = np.quantile(past, [0, 0.1, 0.5, 0.9, 1], axis=0)
        moves.append(now - usual)
        # The more the most extreme batch stands alone, the further the next one may go.
        beyonds.append(np.maximum(now - high - (high - upper) / 2, low - now - (lower - low) / 2))
    # A run that slips past midnight is a whole day out by the calendar, and that is no move.
    moves[1] -= period * np.round(np.median(moves[1] - moves[0]) / period)
    move = np.where(moves[0] * moves[1] > 0, np.where(abs(moves[0]) < abs(moves[1]), *moves), 0)
    return move, np.minimum(np.maximum(*beyonds), abs(move))


def _about(seconds: float) -> str:
    return lasting(abs(round(seconds / HOUR)) * HOUR if abs(seconds) >= 2 * HOUR else abs(round(seconds / 60)) * 60)
