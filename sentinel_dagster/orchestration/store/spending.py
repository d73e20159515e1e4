"""Keeps a project's daily spending as runless events, which outlive the runs that spent it."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import dagster as dg

from ...records.spending import Spending
from ...records.stored import UnreadableRecord
from ..definitions.project import Project
from .events import as_metadata, newest_first, stored_in
from .reserved import SPENDING, reserved_observation

SPENT = "sentinel/spent"
MAX_UNSUMMED = 50
"""A step that has read more records than this stores their sum for the next."""


def today() -> date:
    """Gives the day that the limits apply to, which starts at midnight UTC."""
    return datetime.now(UTC).date()


def recent_spending(instance: dg.DagsterInstance, project: Project) -> dict[str, Spending]:
    """Gives what was spent "yesterday" and "today", leaving out a day with no query."""
    days = {"yesterday": today() - timedelta(1), "today": today()}
    return {name: spent for name, day in days.items() if (spent := SpendingLog(instance, project, day).read()).seconds}


class SpendingLog:
    """One day's spending of a project. Records only add, so that concurrent steps overwrite nothing."""

    def __init__(self, instance: dg.DagsterInstance, project: Project, day: date) -> None:
        self._instance, self._project = instance, project
        self.total = Spending(day=day)
        """The sum of the records that have been read."""
        self._seen: int | None = None
        self._unsummed = 0

    def read(self) -> Spending:
        """Adds the records that were stored since the last read, and gives the total."""
        start = datetime.combine(self.total.day, time(), UTC).timestamp()
        seen, total, summed_through = self._seen, self.total, 0
        wanted = dg.AssetRecordsFilter(SPENDING, after_timestamp=start, after_storage_id=seen)
        for event in newest_first(self._instance.fetch_observations, wanted):
            if event.storage_id <= summed_through:
                break
            seen, record = max(seen or 0, event.storage_id), self._own_record(event)
            if record and not (record.through and (summed_through or self._seen)):
                total, summed_through = total.plus(record), record.through or summed_through
            self._unsummed += 1
        self._seen, self.total = seen, total
        return total

    def add(self, spent: Spending) -> None:
        """Stores more spending, and now and then the sum so far."""
        records = [spent]
        if self._unsummed > MAX_UNSUMMED:
            self._unsummed, records = 0, [spent, self.total.model_copy(update={"through": self._seen})]
        for record in records:
            metadata = {SPENT: as_metadata(record.shortened())}
            self._instance.report_runless_asset_event(reserved_observation(SPENDING, metadata))

    def _own_record(self, event: dg.EventLogRecord) -> Spending | None:
        """Gives an event's record, unless it is of another day or of another code location's tables."""
        with suppress(UnreadableRecord):
            record = stored_in(event, SPENT, Spending)
            if record and record.day == self.total.day and not self._project.checks.keys().isdisjoint(record.seconds):
                return record
        return None
