"""A table's recent periods as series, up to today, beside what earlier batches held for the same periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Literal

import numpy as np

from ...records.batch import Batch
from ...records.periods import Periods
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ..readings import GRAIN_DAYS, Reading
from ..stats.robust import Flags, Floats
from ..stats.schedule import DAY

COMPARED = 70
"""The periods that are compared. Ten weeks show the weekdays well, and older ones say little of today's level."""
RECENT_WEEKS = 5
"""A weekday is closed if most of its last so many days were empty. Fewer would take two holidays for a rule."""

Measure = tuple[Literal["rows", "nulls", "sums", "zeros", "magnitudes"], str] | tuple[Literal["members"], str, str]
"""What a series counts: the rows, a figure of a column, or the rows of a dimension's member."""
ROWS: Measure = ("rows", "")


@dataclass(frozen=True)
class Recent:
    """The periods of one batch. A period is known by its position, and the last one is today's or later."""

    profile: Profile
    periods: Periods
    at: datetime
    earlier: Sequence[Reading]
    policy: Policy
    history: Sequence[Batch] = ()
    """All the earlier batches, including those that have no periods."""

    @cached_property
    def bounds(self) -> np.ndarray:
        """The first day of each period, and then the day after the last."""
        end = self.periods.table.bounds[-1]
        last = max(np.datetime64(int(self.clock(self.at) // DAY), "D"), end - 1)
        if self.periods.grain == "month":
            return np.asarray(last.astype("datetime64[M]") + np.arange(-COMPARED + 1, 2), "datetime64[D]")
        step = GRAIN_DAYS[self.periods.grain]
        return np.asarray(end + step * ((last - end).astype(int) // step + np.arange(-COMPARED + 1, 2)))

    @cached_property
    def days(self) -> list[date]:
        """The first day of each period."""
        return list(self.bounds[:-1].tolist())

    @cached_property
    def ends(self) -> Floats:
        """The end of each period, in seconds since 1970."""
        return np.asarray(self.bounds[1:].astype(float) * DAY)

    @cached_property
    def rows(self) -> Floats:
        return self.series(ROWS)

    @cached_property
    def newest(self) -> int:
        """The position of the newest period that has rows. It is negative if that is older than all of these."""
        return int(np.searchsorted(self.bounds, self.periods.table.bounds[-1])) - 1

    @cached_property
    def today(self) -> int:
        return int(np.searchsorted(self.ends, self.clock(self.at), "right"))

    @cached_property
    def ignored(self) -> Flags:
        """The periods that the policy leaves out, as its ignored dates or as holidays."""
        policy, by_day = self.policy, self.periods.grain == "day"
        return np.array([by_day and (day in policy.ignore_dates or policy.is_holiday(day)) for day in self.days])

    @cached_property
    def closed(self) -> Flags:
        """The days whose weekday usually has no rows."""
        return self.usually_absent(self.rows)

    def usually_absent(self, counts: Floats) -> Flags:
        """Marks each weekday on which a count was mostly zero. The wait for the newest rows doesn't count."""
        absent = np.zeros(COMPARED, bool)
        for weekday in range(7 if self.periods.grain == "day" else 0):
            known = counts[weekday : max(self.newest, 0) : 7]
            known = known[known == known][-RECENT_WEEKS:]
            absent[weekday::7] = 2 * (known == 0).sum() > len(known)
        return absent

    def clock(self, at: datetime) -> float:
        """Gives a time in seconds on the table's clock. Times with no zone are taken to be in the batch's zone."""
        return (at if self.periods.is_zoned else at.replace(tzinfo=UTC)).timestamp() + self.periods.day_offset

    def start(self, position: int) -> datetime:
        return datetime.combine(self.days[position], time(), UTC)

    def span(self, first: int, last: int) -> tuple[date, date]:
        """Gives the first and the last day of a run of periods."""
        return self.days[first], (self.bounds[last + 1] - 1).item()

    def series(self, measure: Measure) -> Floats:
        """Gives a measure in each period. A short window gets the periods that it has dropped from earlier batches."""
        values = self.read(self.periods, measure)
        known = np.flatnonzero(self.read(self.periods, ROWS) >= 0)
        for reading in reversed(self.earlier[-COMPARED:] if len(known) and known[0] > 0 else ()):
            held = np.flatnonzero(self.read(reading.periods, ROWS) > 0)
            # A rolling window may hold only a part of its oldest period.
            whole = np.arange(held[0] + 1, min(held[-1] + 1, known[0])) if len(held) else held
            values[whole] = np.where(np.isnan(values), self.read(reading.periods, measure), values)[whole]
        return values

    def read(self, periods: Periods, measure: Measure) -> Floats:
        """Gives a measure in each period as one batch held it: NaN where it is unknown, and 0 after the newest row."""
        table, values = periods.table, np.full(COMPARED, np.nan)
        if measure[0] == "members":
            stored = periods.details.members.get(measure[1], {}).get(measure[2])
        elif measure[0] in ("zeros", "magnitudes"):
            stored = getattr(periods.details, measure[0]).get(measure[1])
        elif measure[0] == "nulls":
            stored = periods.nulls.get(measure[1])
        else:
            stored = table.rows if measure == ROWS else table.sums.get(measure[1])
        if stored is None:
            return values
        bounds = table.bounds[-len(stored) - 1 :]
        place = np.minimum(np.searchsorted(self.bounds, bounds[:-1]), COMPARED - 1)
        same = (self.bounds[place] == bounds[:-1]) & (self.bounds[place + 1] == bounds[1:])
        values[place[same]] = stored[same]
        values[self.bounds[:-1] >= bounds[-1]] = 0
        return values

    def compared_with(self, used: Flags) -> str:
        """Names the earlier periods that an expectation comes from."""
        positions = np.flatnonzero(used)
        first, last = self.span(positions[0], positions[-1])
        return f"{len(positions)} earlier {self.periods.grain}s, {first} to {last}"
