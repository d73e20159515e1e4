"""Brings a ledger up to date with what has happened. It writes nothing."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from heapq import merge
from itertools import repeat
from time import monotonic
from typing import TypeVar

import dagster as dg

from ....incidents.check_event import CheckEvent
from ....incidents.tracker import Tracker
from ....records.incident import Silence
from ....records.judgement import Judgement
from ....records.stored import UnreadableRecord
from ...definitions.project import Project
from ...internals import run_events
from ...store.events import stored_in
from ...store.feeds import JUDGEMENTS, RUN_ENDS, SILENCINGS, Feed, Position, Reader
from ...store.sensor_state import SensorState
from ...store.silences import SILENCE
from ..lineage import Lineage
from ..routing import min_tracked_severity
from . import late
from .check_events import check_event_of, other_check_events, other_checks, own_judgement, still_defined

SECONDS_EACH = 4.0
"""For judgements, for ended runs, and for late data. What is left waits for the next tick."""

_CHECKED = dg.DagsterEventType.ASSET_CHECK_EVALUATION
_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION

T = TypeVar("T")


class Ingester:
    def __init__(
        self, instance: dg.DagsterInstance, project: Project, state: SensorState, lineage: Lineage, now: datetime
    ) -> None:
        self._instance = instance
        self._project = project
        self._state = state
        self._now = now
        self._tracker = Tracker(
            state.incidents,
            graph=lineage.graph,
            reach=lineage.reach,
            min_severity=min_tracked_severity(project),
            now=now,
        )
        self.behind = False
        """Events are left that there was no time to read."""
        self.outside_outbox: list[Judgement] = []
        """Of other tools' checks, and of late data."""
        self.problems: list[str] = []

    def run(self, seconds_each: float = SECONDS_EACH) -> None:
        self._read([SILENCINGS], self._silenced, seconds_each, since=0)
        self._read([JUDGEMENTS], self._judged, seconds_each, since=self._state.since.timestamp())
        self._read(RUN_ENDS, self._run_ended, seconds_each, since=self._state.since.timestamp())
        self._look_for_late_data(seconds_each)
        self._state.silences = {a: s for a, s in self._state.silences.items() if s.until > self._now}
        self._tracker.forget(lambda failure: still_defined(failure, self._project))
        self._tracker.release(running=cache(self._running), more_to_come=self.behind)

    def _read(
        self, feeds: Sequence[Feed], take: Callable[[dg.EventLogRecord], None], seconds: float, since: float
    ) -> None:
        """Several feeds are read as one, in order: a failed run must not come after the success that mended it."""
        positions, now = self._state.positions, self._now.timestamp()
        readers = {f.name: Reader(self._instance, f, positions.get(f.name, Position(since=since)), now) for f in feeds}

        def take_or_skip(item: tuple[dg.EventLogRecord, Reader]) -> None:
            event, reader = item
            reader.mark(event)
            try:
                take(event)
            except UnreadableRecord as error:
                self.problems.append(f"Event {event.storage_id} was skipped: {error}.")

        unread = merge(*(zip(each, repeat(each)) for each in readers.values()), key=lambda item: item[0].storage_id)
        self.behind |= not _for_a_while(unread, take_or_skip, seconds)
        positions.update({name: reader.position for name, reader in readers.items()})

    def _silenced(self, event: dg.EventLogRecord) -> None:
        if silence := stored_in(event, SILENCE, Silence):
            self._state.silences[silence.asset] = silence

    def _judged(self, event: dg.EventLogRecord) -> None:
        if judgement := own_judgement(event, self._project):
            self._tracker.observe(check_event_of(judgement, event, self._project))

    def _run_ended(self, event: dg.EventLogRecord) -> None:
        run = self._instance.get_run_by_id(event.run_id)
        if run is None:
            return
        if other_checks(self._project):
            for check_event in other_check_events(
                run_events(self._instance, run.run_id, {_CHECKED}), run, self._project
            ):
                self._observe_outside(check_event)
        awaited = late.automated(run) or any(timer.late_since for timer in self._state.watches.values())
        if self._project.settings.late_data and awaited:
            arrivals = run_events(self._instance, run.run_id, {_MATERIALIZED})
            late.note_arrivals(arrivals, run, self._project, self._state)

    def _look_for_late_data(self, seconds: float) -> None:
        def check_lateness(asset: str) -> None:
            if check_event := late.check_lateness(self._instance, self._project, self._state, asset, self._now):
                self._observe_outside(check_event)

        state = self._state
        if not self._project.settings.late_data:
            state.watches = {}
        elif state.saved_at is None:
            late.start_timers(self._instance, self._project, state, self._now)
        due = sorted((timer.at, asset) for asset, timer in state.watches.items() if timer.at <= self._now)
        _for_a_while((asset for _, asset in due), check_lateness, seconds)

    def _observe_outside(self, check_event: CheckEvent) -> None:
        self._tracker.observe(check_event)
        self.outside_outbox.append(check_event.judgement)

    def _running(self, run_id: str) -> bool:
        """When this tick began. A run that has ended since may have said more than was read."""
        record = self._instance.get_run_record_by_id(run_id)
        if record is None:
            return False
        return not record.dagster_run.is_finished or (record.end_time or 0) > self._now.timestamp()


def _for_a_while(items: Iterable[T], take: Callable[[T], None], seconds: float) -> bool:
    """Takes at least one, and says whether it took all."""
    deadline = None
    for item in items:
        deadline = deadline or monotonic() + seconds
        take(item)
        if monotonic() > deadline:
            return False
    return True
