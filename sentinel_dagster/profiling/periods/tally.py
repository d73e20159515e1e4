"""What an engine is asked to group, and the totals of its groups."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from ...records.periods import RECENT_DAYS, FoundBy
from .seconds import DAY, HOUR

OLDEST_DAYS = 30 * 365
"""Older rows count as undated. They are mostly placeholders, and would make a group for each of their days."""
UNDATED, FUTURE = 0, -1
"""The slots of the rows that are in no period."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The columns to group by and to add up. `Periods` explains the fields that it shares."""

    column: str
    found_by: FoundBy
    today: int
    """In days since 1970."""
    day_offset: int = 0
    load_column: str | None = None
    other_times: tuple[str, ...] = ()
    """In a stream, the columns that may prove to be the load column."""
    is_summary: bool = False
    dimensions: tuple[str, ...] = ()
    counted: tuple[str, ...] = ()
    """The columns whose nulls are counted."""
    measures: tuple[str, ...] = ()
    more_measures: tuple[str, ...] = ()
    """The measures beyond the cap, which are not added up."""

    @property
    def oldest(self) -> int:
        """The second at which the first period may begin. It is after 1970, which is a placeholder too."""
        return max(self.today - OLDEST_DAYS, 365) * DAY

    @property
    def recent(self) -> int:
        """The second from which rows are grouped by the hour and by member."""
        return max((self.today - RECENT_DAYS) * DAY, self.oldest)

    @property
    def future(self) -> int:
        """The second at which the future begins, which is the end of tomorrow."""
        return max((self.today + 2) * DAY, self.oldest)


class Tally:
    """Totals by slot. A slot is an hour of the recent days, an older day, the undated rows or the future ones."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.starts = np.r_[np.arange(plan.oldest, plan.recent, DAY), np.arange(plan.recent, plan.future, HOUR)]
        """The first second of each slot but `UNDATED` and `FUTURE`."""
        self.size = size = len(self.starts) + 2
        self.rows = np.zeros(size)
        self.totals = defaultdict[tuple[str, str], np.ndarray](lambda: np.zeros(size))
        """By what is added and then by column: "nulls", "zeros", "unusable" (null or infinite), "sum" or "logs"."""
        self.earliest = defaultdict[str, np.ndarray](lambda: np.full(size, np.nan))
        self.latest = defaultdict[str, np.ndarray](lambda: np.full(size, np.nan))
        """The least and the greatest time in each slot, by column."""
        self.members = defaultdict[str, Counter[tuple[str, int]]](Counter)
        """The recent rows by dimension, and then by member and slot."""

    def slots_of(self, seconds: np.ndarray) -> np.ndarray:
        """Gives the slot of each time."""
        plan = self.plan
        # NaN lands in the undated slot, since fmax passes over it.
        moments = np.fmin(np.fmax(seconds + plan.day_offset, plan.oldest - DAY), plan.future).astype(np.int64)
        older = np.minimum(moments, plan.recent)
        return np.asarray((older - plan.oldest) // DAY + 1 + (moments - older) // HOUR)

    def is_recent(self, slots: np.ndarray) -> np.ndarray:
        return (slots > (self.plan.recent - self.plan.oldest) // DAY) & (slots < self.size - 1)

    def add_rows(self, slots: np.ndarray, rows: np.ndarray | None = None) -> None:
        self.rows += np.bincount(slots, rows, self.size)

    def add(self, what: str, name: str, slots: np.ndarray, amounts: np.ndarray | None = None) -> None:
        """Adds an amount, or else one, to each of the slots."""
        with np.errstate(over="ignore"):
            self.totals[what, name] += np.bincount(slots, amounts, self.size)

    def add_times(self, name: str, slots: np.ndarray, earliest: np.ndarray, latest: np.ndarray) -> None:
        """Widens each slot's span in a time column."""
        np.fmin.at(self.earliest[name], slots, earliest)
        np.fmax.at(self.latest[name], slots, latest)

    def narrowed(self, plan: Plan) -> Plan:
        """Gives a plan of the same time column without what this doesn't hold."""
        own = self.plan
        has_members = set(plan.dimensions) <= set(own.dimensions)
        return replace(
            plan,
            day_offset=own.day_offset,
            load_column=plan.load_column
            if plan.load_column in (own.column, own.load_column, *own.other_times)
            else None,
            is_summary=plan.is_summary and has_members,
            dimensions=plan.dimensions if has_members else (),
            counted=tuple(name for name in plan.counted if name in own.counted),
            measures=tuple(name for name in plan.measures if name in own.measures),
        )
