"""Finds timestamps that are shifted, end early, or have lost their zone.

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

HOUR = DAY // 24
"""An hour in seconds."""
MIN_BATCHES = 7
"""The batches that must have shown where the times lie. Fewer wouldn't hold each weekday's hours."""
MIN_SHIFT = 1.5 * HOUR
"""The smallest shift that is reported. A smaller one would fail when daylight saving time begins."""
MIN_CUT = 0.12
"""The share of its usual span that a batch must lack, to end early. With less, a quiet evening would fail."""


def judge_zone(now: Moment, past: Sequence[Moment]) -> Diagnosis | None:
    """Fails timestamps that have lost their zone, or gained one."""
    usual = next((moment.times.zoned for moment in reversed(past) if moment.good), None)
    if None in (usual, now.times.zoned) or usual == now.times.zoned:
        return None
    seen = "has lost its time zone" if usual else "has a time zone, and had none before"
    return Diagnosis("time_zone", Severity.HIGH, seen)


def judge_clock(now: Moment, past: Sequence[Moment], gap_days: float, tolerance: Tolerance) -> Diagnosis | None:
    """Fails times that lie well outside where every earlier batch had them."""
    known = [moment for moment in past if moment.good]
    if len(known) < MIN_BATCHES or not gap_days or all(moment.slot != now.slot for moment in past):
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
    least = max(MIN_CUT * span, HOUR / 4) * young + by_chance
    # Daylight saving time moves both ends alike.
    shrunk = abs(move[-1] - move[0]) if follows[0] else -move[-1] - HOUR
    if min(-move[-1], shrunk, beyond[-1]) < least:
        return None
    seen = f"ends at {shown(seconds[-1, -1], now.times)}, about {_about(move[-1])} early"
    return Diagnosis("ends_early", Severity.MEDIUM, seen)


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
