"""Reads Dagster's events from where the last tick stopped, and misses none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import dagster as dg

from ...records.stored import Record
from ..internals import runless_events
from .reserved import OUTBOX, SILENCES

SETTLE_SECONDS = 300
"""On Postgres id 49 can commit after id 50, so each event's place in the log is read again after this long."""
_OVERLAP = 10
"""Until then a read starts this many events back, which finds most such events at once."""
_PAGE = 500


@dataclass(frozen=True)
class Feed:
    name: str
    source: dg.AssetKey | dg.DagsterEventType

    def fetch(
        self, instance: dg.DagsterInstance, limit: int, *, after: int | None = None, since: float | None = None
    ) -> Sequence[dg.EventLogRecord]:
        """The first events after a storage id or since a time. With neither, the newest, newest first."""
        if isinstance(self.source, dg.DagsterEventType) and self.source.name.startswith("ASSET_"):
            return runless_events(instance, self.source, limit, after, since)
        bounds: dict[str, Any] = {"after_storage_id": after, "after_timestamp": since}
        ascending = (after, since) != (None, None)
        source: Any = self.source
        if isinstance(source, dg.AssetKey):
            return instance.fetch_observations(dg.AssetRecordsFilter(source, **bounds), limit, None, ascending).records
        changes = dg.RunStatusChangeRecordsFilter(source, **bounds)
        return instance.fetch_run_status_changes(changes, limit, None, ascending).records


JUDGEMENTS = Feed("judgements", OUTBOX)
SILENCINGS = Feed("silences", SILENCES)
RUNLESS_CHECKS = Feed("runless checks", dg.DagsterEventType.ASSET_CHECK_EVALUATION)
RUNLESS_MATERIALIZATIONS = Feed("runless materializations", dg.DagsterEventType.ASSET_MATERIALIZATION)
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

    def __iter__(self) -> Iterator[dg.EventLogRecord]:
        ids = sorted(self._seen)
        recent = ids[-_OVERLAP - 1] if len(ids) > _OVERLAP else None
        if recent and not self._stands(recent, self._seen[recent]):
            recent = None
        if recent is None or self._seen[ids[0]] < self._settled:
            settling, self._floor = True, self._floor if self._stands(self._floor, self._since) else None
            for event in self._after(self._floor):
                if self._seen.get(event.storage_id) != event.timestamp:
                    yield event
                read = self._seen.get(event.storage_id) == event.timestamp
                if settling := settling and read and event.timestamp < self._settled:
                    self._floor, self._since = event.storage_id, event.timestamp
                elif recent and event.storage_id < recent:
                    break
            else:
                return
        yield from (event for event in self._after(recent) if self._seen.get(event.storage_id) != event.timestamp)

    def mark(self, event: dg.EventLogRecord) -> None:
        self._seen[event.storage_id] = event.timestamp

    @property
    def position(self) -> Position:
        seen = {key: at for key, at in self._seen.items() if key > (self._floor or 0)}
        return Position(since=self._since, floor=self._floor, seen=seen)

    def _after(self, storage_id: int | None) -> Iterator[dg.EventLogRecord]:
        limit = 4 * _OVERLAP
        while True:
            page = self._feed.fetch(self._instance, limit, after=storage_id, since=None if storage_id else self._since)
            yield from page
            if len(page) < limit // 2:  # Dagster leaves out what it can't parse, so a short page may not be the last.
                return
            storage_id, limit = page[-1].storage_id, _PAGE

    def _stands(self, storage_id: int | None, at: float) -> bool:
        """SQLite hands out the ids of a deleted run again, and new events may then lie under one that was read."""
        found = self._feed.fetch(self._instance, 1, after=storage_id - 1) if storage_id else ()
        return [(event.storage_id, event.timestamp) for event in found] == [(storage_id, at)]


def fingerprint(instance: dg.DagsterInstance, feeds: Sequence[Feed]) -> str:
    """A hash that changes with every new event of these feeds, at a cost that depends on nothing."""
    newest = [(event.storage_id, event.timestamp) for feed in feeds for event in feed.fetch(instance, 5)]
    return sha256(repr(newest).encode()).hexdigest()[:16]
