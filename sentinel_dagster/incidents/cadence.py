"""Learns when an asset is next expected from when it arrived before. Times are in seconds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from statistics import median_low

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800

MIN_DELAY = 15 * MINUTE
MIN_GAPS = 5
MAX_PAUSE = 4 * DAY
"""The longest pause that can be a habit, which is a long weekend. A longer one was an outage."""
_CLOCK_CHANGE = HOUR + 5 * MINUTE

Arrivals = Callable[[float], Sequence[float]]
"""A function that gives the first arrivals from some time on, in order."""


@dataclass(frozen=True)
class Cadence:
    period: float
    """The usual time between two arrivals."""
    expected: float
    """The time at which the next arrival is expected."""
    deadline: float
    """The time from which the asset counts as late."""

    @property
    def patience(self) -> float:
        """The least time after any arrival at which the next is late."""
        return self.period + max(MIN_DELAY, 0.1 * self.period)


def cadence_of(
    arrivals: Sequence[float], arrivals_from: Arrivals, by_hand: float = 0, known_pauses: Mapping[float, float] = {}
) -> Cadence | None:
    """Learns the cadence of ordered arrivals. It gives None where they are too few or too irregular.

    `by_hand` is when somebody last ran the asset. That teaches no cadence, but counts as the nearest expected arrival.
    `known_pauses` has the length of long gaps by their start, in case `arrivals_from` no longer reaches them.
    """
    if len(set(arrivals)) <= MIN_GAPS:
        return None
    burst = _usual_wait(arrivals) / 2
    gaps = _gaps(arrivals, burst)
    if len(gaps) < MIN_GAPS:
        return None
    period = median_low(gaps.values())
    paused = {start for start in gaps if _is_habit(start, gaps, period)}
    regular = [start for start, gap in gaps.items() if start in paused or _alike(gap, period)]
    if len(regular) < 0.75 * len(gaps):
        return None

    last = max(start + gap for start, gap in gaps.items())
    expected, wait = last, period
    # A run by hand can only put the next arrival off: one in the usual night leaves that night as long.
    for start in [last, *([last + period * round((by_hand - last) / period)] if by_hand > arrivals[-1] else [])]:
        pauses = (
            _gap_around(
                start - cycle, {**_gaps(arrivals_from(start - cycle - _leeway(period)), burst), **known_pauses}, period
            )
            for cycle in (DAY, WEEK)
        )
        pause = max([period, *(each for each in pauses if each <= MAX_PAUSE)])
        if start + pause > expected:
            last, expected, wait = start, start + pause, pause
    # One long gap was an outage. Two show that the asset sometimes takes that long.
    tolerated = sorted(gap for start, gap in gaps.items() if start not in paused)[-2:-1]
    slack = max(MIN_DELAY, 0.1 * wait, 4 * median_low(abs(gap - period) for gap in gaps.values()))
    deadline = max(last + max([wait, *tolerated]), arrivals[-1]) + slack
    return Cadence(period=period, expected=expected, deadline=deadline)


def _usual_wait(arrivals: Sequence[float]) -> float:
    """Gives a low quantile of the gaps, weighted by their length, so that many arrivals in one burst don't count."""
    gaps = sorted(after - before for before, after in pairwise(arrivals))
    gaps = gaps[:-1]  # The longest may be an outage.
    enough = 0.2 * sum(gaps)
    return next(gap for gap, total in zip(gaps, accumulate(gaps), strict=True) if total >= enough)


def _gaps(arrivals: Sequence[float], burst: float) -> dict[float, float]:
    """Gives the length of each gap, by its start. Arrivals less than `burst` apart, as of partitions, count as one."""
    turns = [*arrivals[:1], *(after for before, after in pairwise(arrivals) if after - before > burst)]
    return {before: after - before for before, after in pairwise(turns)}


def _is_habit(start: float, gaps: dict[float, float], period: float) -> bool:
    """Says whether a long gap also came a day or a week apart, as a night or a weekend does."""
    gap = gaps[start]
    echoes = (_gap_around(start + shift, gaps, period) for shift in (-WEEK, -DAY, DAY, WEEK))
    return not _alike(gap, period) and gap > period and any(_alike(echo, gap) for echo in echoes)


def _gap_around(moment: float, gaps: dict[float, float], period: float) -> float:
    return max((gap for start, gap in gaps.items() if abs(start - moment) <= _leeway(period)), default=0)


def _leeway(period: float) -> float:
    return max(_CLOCK_CHANGE, min(period, DAY) / 4)


def _alike(gap: float, other: float) -> bool:
    return abs(gap - other) <= 0.2 * other
