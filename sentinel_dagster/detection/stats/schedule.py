"""Describes when the batches arrived: the usual gap between them, and their places in the calendar."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from .robust import Flags, Floats, Indices

DAY = 86_400
UNSCHEDULED = 60 / DAY
"""Closer batches come from a loop, and only their order matters. More would lose the seasons of fast feeds."""
SUB_DAILY, WEEKLY = 0.7, 5
"""Below these gaps in days, batches have an hour to compare, and a weekday. The margins allow for late runs."""
CYCLES = 10
"""A season is learned from so many of its latest cycles. More are steadier, but slower to follow a change."""
_PACES = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4}


@dataclass(frozen=True)
class Season:
    """One way to sort batches into slots that recur, such as the days of the week."""

    slots: Indices
    """The slot of each batch, and last that of the one being judged. It is negative for a batch in none."""
    members: Indices
    """A row for each slot, with the positions of its latest batches, padded with -1."""
    cycles: Indices
    """The cycle that each past batch is in, counted back from the one being judged."""
    cycle_days: float


class Schedule:
    """The times of the earlier batches, oldest first, and last the time of the one being judged."""

    def __init__(self, times: Sequence[datetime]) -> None:
        self.times = times
        self.days: Floats = np.array([at.timestamp() for at in times]) / DAY
        self._gaps = np.sort(np.diff(self.days))
        self.gap = float(self._gaps[len(self._gaps) // 2]) if len(self._gaps) else 0.0
        """The usual time between batches, in days."""
        self.scheduled = self.gap >= UNSCHEDULED
        self.steps: Floats = (self.days - self.days[0]) / self.gap if self.scheduled else np.arange(float(len(times)))
        """The time of each batch since the first, as a multiple of the usual gap."""

    @property
    def cycle(self) -> int:
        """The number of batches in the history's last week, or in its last year if they are too far apart for weeks."""
        if not self.scheduled:
            return 0
        days = 7 if self.gap < WEEKLY else 366
        return int((self.days[:-1] >= self.days[-2] + self.gap / 2 - days).sum())

    @cached_property
    def per_day(self) -> float:
        """The usual number of batches on a day that has any."""
        if not self.scheduled or self.gap > SUB_DAILY:
            return 1
        return float(np.median(np.unique(self.days.astype(int), return_counts=True)[1]))

    @property
    def weeks_before(self) -> Indices:
        """The positions of the batches that came one and two weeks before the one being judged."""
        apart = np.abs(self.days[:-1] - (self.days[-1] - [[7], [14]]))
        return np.asarray(apart.argmin(1)[(apart.min(1) < self.gap / 2) & (self.gap < WEEKLY)])

    @property
    def unit(self) -> str:
        """The word for the time between batches, such as "day", or else "batch"."""
        return next((name for name, days in _PACES.items() if abs(self.gap / days - 1) < 0.1), "batch")

    @cached_property
    def seasons(self) -> list[list[Season]]:
        """The ways to divide each cycle that these batches can show (a day, week, month or year), simplest first."""
        if not self.scheduled:
            return []
        clock = np.array([at.toordinal() + (at.hour + at.minute / 60) / 24 for at in self.times])
        date = (clock.astype(int) - datetime(1970, 1, 1).toordinal()).astype("datetime64[D]")
        weekday = (clock.astype(int) - 1) % 7
        weekend = (weekday >= 5).astype(np.intp)
        cycles: list[tuple[float, list[Indices]]] = []
        hour, sub_daily = _hours(clock), self._gaps[len(self._gaps) // 4] < SUB_DAILY
        if sub_daily:
            cycles.append((1, [hour, hour + 24 * weekend]))
        if self.gap < WEEKLY:
            cycles.append((7, [weekend, weekday]))
            cycles += [(7, [hour + 24 * weekday])] if sub_daily else []
            cycles.append((30.4, _month_edges(date)))
        else:
            cycles.append((365.25, _parts_of_year(date)))
        rivals = [[season for slots in ways if (season := self._season(slots, days))] for days, ways in cycles]
        return list(filter(None, rivals))

    def _season(self, slots: Indices, cycle_days: float) -> Season | None:
        """Makes a season of the slots that have come round again, so that one long outage is no season."""
        age = (self.days[-1] - self.days[:-1]) / cycle_days
        groups = []
        for slot in np.unique(slots[slots >= 0]):
            group = np.flatnonzero(slots[:-1] == slot)
            if len(group) > 1 and age[group[0]] - age[group[-1]] > 0.8:
                groups.append((slot, group[age[group] <= age[group[-1]] + CYCLES]))
        if not groups:
            return None
        members = np.full((len(groups), max(len(group) for _, group in groups)), -1)
        numbered = np.full(len(slots), -1)
        for number, (slot, group) in enumerate(groups):
            members[number, : len(group)] = group
            numbered[slots == slot] = number
        return Season(numbered, members, np.rint(age).astype(np.intp), cycle_days)


def _hours(clock: Floats) -> Indices:
    """Gives each batch's hour, rounded about the usual minute so that 03:58 and 04:02 share one."""
    hours = clock % 1 * 24
    usual_minute = np.angle(np.exp(2j * np.pi * hours).sum()) / (2 * np.pi)
    return np.asarray(np.rint(hours - usual_minute).astype(np.intp) % 24)


def _parts_of_year(date: np.ndarray) -> list[Indices]:
    """Sorts dates into months, and into fortnights."""
    day = (date - date.astype("datetime64[Y]")).astype(np.intp)
    return [date.astype("datetime64[M]").astype(np.intp) % 12, np.minimum(day // 14, 25)]


def _month_edges(date: np.ndarray) -> list[Indices]:
    """Marks the first and last days of each month, once by the calendar and once by working days."""
    month = date.astype("datetime64[M]")
    first, last = month.astype("datetime64[D]"), (month + 1).astype("datetime64[D]") - 1

    def slots(is_first: Flags, is_last: Flags) -> Indices:
        return np.asarray(is_first + 2 * is_last - 1)

    working = slots(date == np.busday_offset(first, 0, "forward"), date == np.busday_offset(last, 0, "backward"))
    return [slots(date == first, date == last), working]
