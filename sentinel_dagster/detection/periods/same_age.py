"""How a young period differs from a settled one: rows still to come, and nulls still to be filled."""

from collections.abc import Callable
from statistics import median_high, median_low

import numpy as np

from ...records.periods import Periods
from ..stats.robust import Floats, median
from ..stats.schedule import DAY
from .flagged import Flagged, Topic
from .recent import ROWS, Recent

JITTER = 45 * 60
"""A build that is this many seconds early still counts as on time. More would expect loads that aren't due."""
OBSERVED = 21
"""The earlier periods whose youth is looked at. Three weeks show a weekday's habit, and forget an old one."""
SETTLING = 0.15
"""A change of this much shows that a column is filled in later. A smaller one may come from late rows."""
MAX_CLOCK_GAP = 14 * 3600
"""How far rows may trail the clock, as their times may have no zone. Less would expect rows not yet due."""


def shortfall(
    recent: Recent, position: int, flagged: Flagged, topic: Topic, completeness: Callable[[Periods], Floats]
) -> float | None:
    """Gives how far below its final value a period of this age usually is, or None if no batch has shown that.

    Args:
        recent: The batch's periods.
        position: The period that is being judged.
        flagged: What the check found in earlier batches.
        topic: The column and member that are being judged.
        completeness: Gives a batch's value for each period, on a scale that rises as the period settles.
    """
    final, age = completeness(recent.periods), recent.clock(recent.at) - recent.ends[position] + JITTER
    clocks = np.array([recent.clock(batch.at) for batch, _ in recent.earlier])
    if topic[0] is not None and topic[1] is None and _is_settling(recent, flagged, topic, final, completeness):
        # The periods that earlier batches saw young may still be settling, so older ones show the final value.
        final = np.fmax(final, median(final[:position]))
    gaps: dict[int, float] = {}
    trusted = []
    for other in range(max(position - OBSERVED, 0), position):
        index = int(np.searchsorted(clocks, recent.ends[other] + age, "right")) - 1
        if index < 0 or clocks[index] - recent.ends[other] < age - DAY - JITTER or recent.closed[other]:
            continue
        was, stayed = (other in each.get(topic, ()) for each in [*flagged.by_batch, flagged.now][index : index + 2])
        gap = final[other] - completeness(recent.earlier[index].periods)[other]
        if other > recent.newest:  # Its rows still haven't come.
            gap = np.nan if was or recent.read(recent.earlier[index].periods, ROWS)[other] else np.inf
        elif not recent.rows[other] or (was and stayed):
            continue
        if gap == gap:
            gaps[other] = max(float(gap), 0)
            trusted += [] if was else [gaps[other]]
    # What was flagged and then mended itself teaches only by recurring on this weekday.
    weekday = [gap for other, gap in gaps.items() if (position - other) % 7 == 0]
    habits = [median_high(trusted[-7:])] if trusted else []
    habits += [median_low(weekday)] if len(weekday) > 1 or set(weekday) & set(trusted) else []
    return max(habits, default=None)


def _is_settling(
    recent: Recent, flagged: Flagged, topic: Topic, final: Floats, completeness: Callable[[Periods], Floats]
) -> bool:
    """Says whether some period that wasn't flagged has clearly filled up since one of the last batches."""
    return any(
        (np.delete(final - completeness(periods), list(failing.get(topic, ()))) > SETTLING).any()
        for (_, periods), failing in zip(recent.earlier[-3:], flagged.by_batch[-3:], strict=True)
    )


def share_due(recent: Recent, position: int) -> float:
    """Gives the share of a period's rows that should be there by the table's own hours, before any batch shows it."""
    periods, now = recent.periods, recent.clock(recent.at)
    if position != recent.newest:
        return float(position < recent.newest)
    if periods.details.hours is None:
        return float(now >= recent.ends[position])
    return share_by(recent, position, max(periods.newest, now - MAX_CLOCK_GAP))


def most_due(recent: Recent, position: int) -> float:
    """Gives the share of a day that can be there by now, from its weekday's own hours and the table's least lag."""
    lag = min((recent.clock(batch.at) - periods.newest for batch, periods in recent.earlier), default=0)
    # Rows are counted by the hour, so the hour of the newest row counts whole.
    until = max(recent.clock(recent.at) - max(lag - 3600, 0), recent.periods.newest + 3600)
    return share_by(recent, position, until, every=7)


def share_by(recent: Recent, position: int, until: float, every: int = 1) -> float:
    """Gives the share of a day's rows that usually lie before a time, or 1 if the table's hours can't tell.

    The earlier days show that, or with `every=7` those on the same weekday.
    """
    if (hours := recent.periods.details.hours) is None:
        return 1
    before = position - np.arange(recent.newest - len(hours) + 1, recent.newest + 1)
    usual = np.append(0, hours[(before > 0) & (before % every == 0)].sum(0).cumsum())
    hour = (until - recent.ends[position] + DAY) / 3600
    return float(np.interp(hour, np.arange(25), usual) / usual[-1]) if usual[-1] else 1


def is_load_overdue(recent: Recent) -> bool | None:
    """Says whether most earlier weeks had another load by now, or None if the table's load times can't tell."""
    periods, loads = recent.periods, recent.periods.details.loads
    if loads is None or not len(loads) or periods.newest_load is None or periods.load_column == periods.column:
        return None
    weeks = 7 * DAY * np.arange(1, 1 + (periods.newest_load - loads[0]) // (7 * DAY))
    if len(weeks) < 2:
        return None

    def is_due(until: float) -> bool:
        since = (periods.newest_load or 0) + 2 * JITTER
        came = np.searchsorted(loads, until - weeks) > np.searchsorted(loads, since - weeks)
        return bool(2 * came.sum() > len(weeks))

    now = recent.clock(recent.at)
    return True if is_due(now - MAX_CLOCK_GAP) else None if is_due(now + MAX_CLOCK_GAP) else False
