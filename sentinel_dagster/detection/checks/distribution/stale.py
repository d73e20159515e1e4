"""Finds timestamps that used to advance with every batch, and have stopped."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby, pairwise

import numpy as np

from ....records.finding import Severity
from ....records.summary import Times
from ....records.wording import lasting
from ...reruns import TOO_SOON
from ...stats.expectation import Tolerance
from .diagnosis import Diagnosis
from .timeline import Moment, shown

MIN_ADVANCES = 5
"""The advances that show a feed to move on. With fewer, a lookup table that was edited twice would go stale."""
MIN_RISES_PER_FALL = 9
"""How steadily times must advance. With less, dates of birth would seem to. With more, one late load would blind it."""
USUAL_PAUSES = 3
"""After this many unexplained pauses, short ones pass. With fewer, one outage would excuse the next."""


def judge_staleness(now: Moment, past: Sequence[Moment], gap_days: float, tolerance: Tolerance) -> Diagnosis | None:
    """Fails a batch whose times go no further than the last one's, unless the table is used to such pauses."""
    if not (good := [moment for moment in past if moment.good]):
        return None
    latest = past[-1] if now.times.seconds == past[-1].times.seconds else good[-1]
    if not _stalled(latest.times, now.times):
        return None
    # Before new data is due, this is a rerun. A pause that has failed goes on failing, even over a quiet weekend.
    rerun = now.at - latest.at < timedelta(days=TOO_SOON * gap_days)
    if not past[-1].stale and (rerun or not _advances(good) or _pause_is_usual(now, past, tolerance)):
        return None
    since = next((moment for moment in past if moment.times.seconds[2:] == latest.times.seconds[2:]), latest)
    repeated = ", so the same batch may have been delivered again" if now.times == latest.times else ""
    seen = (
        f"is stale: its newest value, {shown(now.times.seconds[-1], now.times)}, is no newer than in the batch of "
        f"{lasting((now.at - since.at).total_seconds())} before{repeated}"
    )
    return Diagnosis("stale", Severity.HIGH, seen)


def _advances(good: Sequence[Moment]) -> bool:
    """Says whether the median or the newest time hardly ever goes back. Dates of birth, say, move both ways."""
    moves = np.diff([moment.times.seconds for moment in good], axis=0)[:, [2, 4]]
    rises, falls = (moves > 0).sum(0), (moves < 0).sum(0)
    return bool(((rises >= MIN_ADVANCES) & (rises >= MIN_RISES_PER_FALL * falls)).any())


def _pause_is_usual(now: Moment, past: Sequence[Moment], tolerance: Tolerance) -> bool:
    steps = [(after.slot, _stalled(before.times, after.times)) for before, after in pairwise(past)]
    by_slot = defaultdict(list)
    for slot, stalled in steps:
        by_slot[slot].append(stalled)
    quiet = {slot for slot, stalls in by_slot.items() if 2 * sum(stalls) > len(stalls)}
    stalls = [stalled for slot, stalled in steps if slot not in quiet]
    if now.slot in quiet or now.slot not in by_slot or stalls.count(False) < MIN_ADVANCES:
        return True
    *pauses, current = [len(list(run)) for stalled, run in groupby([*stalls, True]) if stalled]
    share = sum(pauses) / (stalls.count(False) + sum(pauses))
    return len(pauses) >= USUAL_PAUSES and (current <= max(pauses) or share**current > tolerance.chance)


def _stalled(before: Times, after: Times) -> bool:
    """Says whether none of the median, 90th percentile and newest time advanced. The newest alone could be a stray."""
    return all(new <= old for old, new in zip(before.seconds[2:], after.seconds[2:], strict=True))
