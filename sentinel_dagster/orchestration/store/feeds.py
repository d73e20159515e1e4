"""Reads Dagster's events from where the last tick stopped, and misses none."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import dagster as dg

from ...records.stored import Record
from .events import OUTBOX
from .silences import SILENCES

SETTLE_SECONDS = 300
"""On Postgres id 49 can commit after id 50, so events stay in view for this long."""
_PAGE = 500
_FINGERPRINT_EVENTS = 5


@dataclass(frozen=True)
class Feed:
    name: str
    source: dg.AssetKey | dg.DagsterEventType

    def fetch(self, instance: dg.DagsterInstance, paging: dict[str, Any], **bounds: Any) -> dg.EventRecordsResult:
        if isinstance(self.source, dg.AssetKey):
            return instance.fetch_observations(dg.AssetRecordsFilter(self.source, **bounds), **paging)
        event_type: Any = self.source
        return instance.fetch_run_status_changes(dg.RunStatusChangeRecordsFilter(event_type, **bounds), **paging)


JUDGEMENTS = Feed("judgements", OUTBOX)
SILENCINGS = Feed("silences", SILENCES)
RUN_ENDS = (
    Feed("successes", dg.DagsterEventType.RUN_SUCCESS),
    Feed("failures", dg.DagsterEventType.RUN_FAILURE),
    Feed("cancellations", dg.DagsterEventType.RUN_CANCELED),
)


class Position(Record):
    """Everything up to the event `floor`, whose time is `since`, has been read, and so have those in `seen`."""

    since: float
    floor: int | None = None
    seen: dict[int, float] = {}
    """Each id with its event's time."""


class Reader:
    """Yields the unread events in order. One counts as read once it is marked."""

    def __init__(self, instance: dg.DagsterInstance, feed: Feed, position: Position, now: float) -> None:
        self._instance = instance
        self._feed = feed
        self._since, self._floor, self._seen = position.since, position.floor, dict(position.seen)
        self._settled = now - SETTLE_SECONDS
        self._fetched: list[tuple[int, float]] = []

    def __iter__(self) -> Iterator[dg.EventLogRecord]:
        for event in self._above_floor():
            self._fetched.append((event.storage_id, event.timestamp))
            if self._seen.get(event.storage_id) != event.timestamp:
                yield event

    def mark(self, event: dg.EventLogRecord) -> None:
        self._seen[event.storage_id] = event.timestamp

    @property
    def position(self) -> Position:
        floor, since = self._floor, self._since
        for storage_id, at in self._fetched:
            if at >= self._settled or self._seen.get(storage_id) != at:
                break
            floor, since = storage_id, at
        return Position(since=since, floor=floor, seen={k: at for k, at in self._seen.items() if k > (floor or 0)})

    def _above_floor(self) -> Iterator[dg.EventLogRecord]:
        if not self._floor_stands():
            self._floor = None
        bounds = {"after_timestamp": self._since} if self._floor is None else {"after_storage_id": self._floor}
        paging: dict[str, Any] = {"limit": _PAGE, "ascending": True}
        while True:
            page = self._feed.fetch(self._instance, paging, **bounds)
            yield from page.records
            if not page.has_more:
                return
            bounds = {**bounds, "after_storage_id": page.records[-1].storage_id}

    def _floor_stands(self) -> bool:
        """SQLite hands out the ids of a deleted run again, and new events may then lie under the floor."""
        if self._floor is None:
            return False
        found = self._feed.fetch(self._instance, {"limit": 1}, storage_ids=[self._floor]).records
        return bool(found) and found[0].timestamp == self._since


def fingerprint(instance: dg.DagsterInstance) -> str:
    """Changes with every new event of any feed, at a cost that depends on nothing."""
    feeds = (JUDGEMENTS, SILENCINGS, *RUN_ENDS)
    newest = [
        (e.storage_id, e.timestamp)
        for feed in feeds
        for e in feed.fetch(instance, {"limit": _FINGERPRINT_EVENTS}).records
    ]
    return sha256(repr(newest).encode()).hexdigest()[:16]
