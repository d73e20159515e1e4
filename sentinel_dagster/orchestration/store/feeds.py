"""Reads Dagster's events from where the last tick stopped, and misses none.

Reading goes by storage id and not by time, so a clock that jumps loses no event.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from ...incidents.repeats import short_hash
from ...records.stored import Record
from ..internals import runless_events
from .refusals import unless_refused
from .reserved import OUTBOX, SILENCES
from .run_logs import last_materialization_before, materializations_after

SETTLE_SECONDS = 300
"""On Postgres id 49 can commit after id 50, so each event's place in the log is read again after this long."""
_OVERLAP = 10
"""Until then a read starts this many events back, which finds most such events at once."""
_PAGE = 500
_FINISHED = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]
_Type = dg.DagsterEventType


@dataclass(frozen=True)
class Feed:
    """A stream of events: an asset's observations, one change of runs' status, or some types of event outside runs."""

    name: str
    source: dg.AssetKey | _Type | frozenset[_Type]

    def fetch(
        self, instance: dg.DagsterInstance, limit: int, *, after: int | None = None
    ) -> Sequence[dg.EventLogRecord]:
        """Gives the first events after a storage id. Given none, it gives the newest events, newest first."""
        if isinstance(self.source, frozenset):
            events = self._runless(instance, limit, after=after)
            return materializations_after(instance, limit, after) if events is None else events
        return self._query(instance, limit, after is not None, after_storage_id=after)

    def last_before(self, instance: dg.DagsterInstance, time: float, storage_id: int | None) -> int:
        """Gives the id of the last event that lies before a time and, if given, before a storage id. 0 means none."""
        if not time:  # Dagster would take it for no bound.
            return 0
        if not isinstance(self.source, frozenset):
            found = self._query(instance, 1, False, before_timestamp=time, before_storage_id=storage_id)
            return found[0].storage_id if found else 0
        while page := self._runless(instance, _PAGE, before=storage_id):
            if older := [event.storage_id for event in page if event.timestamp < time]:
                return older[0]
            storage_id = page[-1].storage_id
        return last_materialization_before(instance, time, storage_id) if page is None else 0

    def _runless(
        self, instance: dg.DagsterInstance, limit: int, **bounds: int | None
    ) -> Sequence[dg.EventLogRecord] | None:
        """Gives None if the instance refuses. The feed then holds every materialization, also those of runs."""
        types: Any = self.source
        return unless_refused(
            instance, lambda: runless_events(instance, types, limit, **bounds), "the events outside runs"
        )

    def _query(self, instance: dg.DagsterInstance, limit: int, up: bool, **bounds: Any) -> Sequence[dg.EventLogRecord]:
        source: Any = self.source
        if isinstance(source, dg.AssetKey):
            return instance.fetch_observations(dg.AssetRecordsFilter(source, **bounds), limit, ascending=up).records
        changes = dg.RunStatusChangeRecordsFilter(source, **bounds)
        return instance.fetch_run_status_changes(changes, limit, ascending=up).records


JUDGEMENTS = Feed("judgements", OUTBOX)
SILENCINGS = Feed("silences", SILENCES)
RUNLESS_EVENTS = Feed(
    "runless checks", frozenset({_Type.ASSET_CHECK_EVALUATION, _Type.ASSET_MATERIALIZATION, _Type.ASSET_WIPED})
)
RUNLESS_MATERIALIZATIONS = Feed("runless materializations", frozenset({_Type.ASSET_MATERIALIZATION}))
RUN_ENDS = (
    Feed("successes", _Type.RUN_SUCCESS),
    Feed("failures", _Type.RUN_FAILURE),
    Feed("cancellations", _Type.RUN_CANCELED),
)


class Position(Record):
    """How far a feed is read: everything up to the event `floor`, and the later events in `seen`."""

    since: float
    """The time of the event `floor` or, before the first read, the time from which to start."""
    floor: int | None = None
    seen: dict[int, float] = {}
    """The time of each event that was read and has not settled yet, by its id."""

    @property
    def settles_at(self) -> float | None:
        """The time at which to read once more, even if nothing seems new."""
        return max(self.seen.values()) + SETTLE_SECONDS if self.seen else None


class Reader:
    """Yields the unread events of a feed in order. An event counts as read once it is marked."""

    def __init__(self, instance: dg.DagsterInstance, feed: Feed, position: Position, now: float) -> None:
        self._instance = instance
        self._feed = feed
        self._since, self._floor, self._seen = position.since, position.floor, dict(position.seen)
        self._now = now

    def __iter__(self) -> Iterator[dg.EventLogRecord]:
        ids = sorted(self._seen)
        recent = ids[-_OVERLAP - 1] if len(ids) > _OVERLAP else None
        if recent and not self._exists(recent, self._seen[recent]):
            recent = None
        if recent is None or self._has_settled(self._seen[ids[0]]):
            settling = True
            for event in self._after(self._find_floor()):
                if not self._is_read(event):
                    yield event
                if settling := settling and self._is_read(event) and self._has_settled(event.timestamp):
                    self._floor, self._since = event.storage_id, event.timestamp
                elif recent and event.storage_id < recent:
                    break
            else:
                return
        yield from (event for event in self._after(recent or 0) if not self._is_read(event))

    def mark(self, event: dg.EventLogRecord) -> None:
        """Notes that an event has been dealt with."""
        self._seen[event.storage_id] = event.timestamp

    @property
    def position(self) -> Position:
        """The place from which the next tick goes on."""
        seen = {key: at for key, at in self._seen.items() if key > (self._floor or 0)}
        return Position(since=self._since, floor=self._floor, seen=seen)

    def _find_floor(self) -> int:
        """Gives the id after which to read. If that event was deleted, it steps back to one that is still there."""
        if self._floor is None or (self._floor and not self._exists(self._floor, self._since)):
            self._floor = self._feed.last_before(self._instance, self._since, self._floor)
            for event in self._feed.fetch(self._instance, 1, after=self._floor - 1) if self._floor else ():
                self._since = event.timestamp
        return self._floor

    def _after(self, storage_id: int) -> Iterator[dg.EventLogRecord]:
        limit = 4 * _OVERLAP
        while True:
            page = self._feed.fetch(self._instance, limit, after=storage_id)
            yield from page
            if len(page) < limit // 2:  # Dagster leaves out what it can't parse, so a short page may not be the last.
                return
            storage_id, limit = page[-1].storage_id, _PAGE

    def _is_read(self, event: dg.EventLogRecord) -> bool:
        return self._seen.get(event.storage_id) == event.timestamp

    def _has_settled(self, timestamp: float) -> bool:
        return abs(self._now - timestamp) > SETTLE_SECONDS  # It lies ahead once the clock has been set back.

    def _exists(self, storage_id: int, timestamp: float) -> bool:
        """Says whether an event is still in the log. SQLite gives the ids of a deleted run to new events."""
        found = self._feed.fetch(self._instance, 1, after=storage_id - 1)
        return [(event.storage_id, event.timestamp) for event in found] == [(storage_id, timestamp)]


def fingerprint(instance: dg.DagsterInstance, feeds: Sequence[Feed]) -> str:
    """Gives a hash that changes with every new event of some feeds. Each takes one call, and `RUN_ENDS` share one."""
    newest: list[object] = [
        (e.storage_id, e.timestamp) for f in feeds if f not in RUN_ENDS for e in f.fetch(instance, 5)
    ]
    if any(feed in RUN_ENDS for feed in feeds):
        yesterday = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=1)
        ended = dg.RunsFilter(statuses=_FINISHED, updated_after=yesterday)  # The bound spares sorting every run.
        newest += [run.storage_id for run in instance.get_run_records(ended, limit=3, order_by="update_timestamp")]
    return short_hash(newest)
