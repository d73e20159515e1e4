"""Brings the sensor's state up to date with what has happened. It writes nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from heapq import merge
from itertools import repeat
from time import monotonic
from typing import TypeVar

import dagster as dg

from ....incidents.check_event import CheckEvent
from ....incidents.summaries import RunSummary
from ....incidents.tracker import Tracker
from ....records.alerts.incident import Silence
from ....records.judgement import Judgement
from ....records.wording import cause
from ...check_step.owed import awaits_catch_up
from ...definitions.project import Project
from ...internals import wiped_in
from ...store.events import stored_in, time_of
from ...store.feeds import JUDGEMENTS, RUN_ENDS, RUNLESS_EVENTS, SILENCINGS, Feed, Position, Reader, fingerprint
from ...store.notices import EVERY_LOCATION, NOTICE, Notice
from ...store.run_logs import materializations_of_run, results_of_run
from ...store.sensor_state import SensorState
from ...store.silences import SILENCE
from ..lineage import Lineage
from ..routing import min_tracked_severity
from . import late, other_tools
from .check_events import UNREADABLE, check_event_of, own_judgement, still_defined

SECONDS_EACH = 6.0
"""The time that a tick spends on each kind of event. What is left waits for the next tick."""

T = TypeVar("T")


def events_fingerprint(instance: dg.DagsterInstance) -> str:
    """Gives a hash that changes with every new event that the sensor reads."""
    feeds = [JUDGEMENTS, *RUN_ENDS]  # A silence leaves an event in the outbox too.
    with suppress(dg.DagsterEventLogInvalidForRun):  # The ingester reports it.
        return fingerprint(instance, [RUNLESS_EVENTS, *feeds])
    return fingerprint(instance, feeds)


@dataclass
class Ingester:
    """Reads the new events of one tick into the state. `report` gets a sentence for each that can't be read."""

    instance: dg.DagsterInstance
    project: Project
    state: SensorState
    lineage: Lineage
    now: datetime
    report: Callable[[str], None]

    def __post_init__(self) -> None:
        self._run_record = cache(self.instance.get_run_record_by_id)
        self._tracker = Tracker(
            self.state.incidents,
            graph=self.lineage.graph,
            reach=self.lineage.reach,
            column_reach=self.lineage.column_reach,
            min_severity=min_tracked_severity(self.project),
            now=self.now,
            same_launch=lambda one, other: not self._launch(one).isdisjoint(self._launch(other)),
            seen=self.state.seen,
        )
        self.reads = 0
        """The number of events, and of assets' timers, that it has looked at."""
        self.behind = False
        """Whether events are left that there was no time to read."""
        self.notices: list[Notice] = []
        self.outside_outbox: list[Judgement] = []
        """The judgements of other tools' checks and of late data, which recorders won't find in the outbox."""
        self.run_summaries: list[tuple[RunSummary, Judgement]] = []
        """What the features say of the runs whose policy asks for a message every time."""
        self.first_event_at: float | None = None

    def run(self, seconds_each: float = SECONDS_EACH) -> None:
        """Reads every feed for at most so many seconds, and updates the incidents."""
        state, since = self.state, self.state.since.timestamp()
        self._read([SILENCINGS], self._silenced, seconds_each, since=0)
        state.silences = {asset: each for asset, each in state.silences.items() if each.until > max(each.at, self.now)}
        self._read([JUDGEMENTS], self._judged, seconds_each, since)
        self._read(RUN_ENDS, self._run_ended, seconds_each, since)
        try:
            self._read([RUNLESS_EVENTS], self._outside_run, seconds_each, since)
        except dg.DagsterEventLogInvalidForRun as error:  # The next tick tries again.
            self.report(f"The events that were reported outside a run could not be read. {cause(error)}.")
        self._look_for_late_data(seconds_each)
        self._tracker.end_removed(lambda failure: still_defined(failure, self.project, self.now))
        self._release(seconds_each, since)

    def wake_times(self) -> Iterator[datetime]:
        """Yields the times at which there is something to ingest, even if no new event comes."""
        state = self.state
        if self.behind or any(incident.held_since for incident in state.incidents.values()):
            yield self.now
        yield from (silence.until for silence in state.silences.values())
        # An asset that is already late needs no alarm clock, since its arrival is an event.
        yield from (timer.at for timer in state.late_timers.values() if timer.at and not timer.late_since)
        settling = (datetime.fromtimestamp(at, UTC) for each in state.positions.values() if (at := each.settles_at))
        yield from (at for at in settling if at > self.now)

    def _release(self, seconds: float, since: float) -> None:
        """Ends the incidents' holds, except where a failed run left a batch at or above the origin unjudged."""
        graph, suspects = self.lineage.graph, defaultdict[str, set[str]](set)
        for incident in self.state.incidents.values():
            for run_id in incident.awaited_runs:
                suspects[run_id].update([incident.asset], graph.upstream(incident.asset))
        runs = (record.dagster_run for record in map(self._run_record, suspects) if record)
        ended, unjudged = [run for run in runs if run.is_finished], set()
        for run in ended:
            with suppress(*UNREADABLE):  # The catch-up sensor reports it.
                if awaits_catch_up(self.instance, self.project, run, suspects[run.run_id]):
                    unjudged.add(run.run_id)
        if ended and not self.behind:  # What was judged since this tick read the outbox counts as judged above.
            self._read([JUDGEMENTS], self._judged, seconds, since)
        self._tracker.release(running=lambda run: run in unjudged or self._running(run), more_to_come=self.behind)

    def _read(
        self, feeds: Sequence[Feed], take: Callable[[dg.EventLogRecord], None], seconds: float, since: float
    ) -> None:
        """Reads several feeds as one, in order, so that a failed run never comes after the success that mended it."""
        positions, now = self.state.positions, self.now.timestamp()
        readers = {f.name: Reader(self.instance, f, positions.get(f.name, Position(since=since)), now) for f in feeds}

        def take_or_skip(item: tuple[dg.EventLogRecord, Reader]) -> None:
            event, reader = item
            reader.mark(event)
            self.reads += 1
            try:
                take(event)
            except UNREADABLE as error:
                self.report(f"Event {event.storage_id} was skipped. {cause(error)}.")

        unread = merge(*(zip(each, repeat(each)) for each in readers.values()), key=lambda item: item[0].storage_id)
        self.behind |= not _for_a_while(unread, take_or_skip, seconds)
        positions.update({name: reader.position for name, reader in readers.items()})

    def _silenced(self, event: dg.EventLogRecord) -> None:
        if silence := stored_in(event, SILENCE, Silence):
            self.state.silences[silence.asset] = silence

    def _judged(self, event: dg.EventLogRecord) -> None:
        if (notice := stored_in(event, NOTICE, Notice)) and notice.asset in {EVERY_LOCATION, *self.project.checks}:
            self.notices.append(notice)
        if judgement := own_judgement(event, self.project):
            self._tracker.observe(check_event_of(judgement, event, self.project))
            self.first_event_at = self.first_event_at or event.timestamp
            was_judged = judgement.is_of_a_check and any(f.status != "unchecked" for f in judgement.findings)
            for feature in self.project.features if was_judged else ():
                if summary := feature.run_summary(self.project, judgement):
                    self.run_summaries.append((summary, judgement))

    def _run_ended(self, event: dg.EventLogRecord) -> None:
        if not (record := self._run_record(event.run_id)):
            return
        run, timers = record.dagster_run, self.state.late_timers
        if types := other_tools.event_types(self.project):
            self._other_checks(results_of_run(self.instance, run.run_id, types), run)
        if self.project.settings.late_data and (late.automated(run) or any(t.late_since for t in timers.values())):
            arrivals = materializations_of_run(self.instance, run)
            late.note_arrivals(arrivals, run, self.project, self.state)

    def _outside_run(self, event: dg.EventLogRecord) -> None:
        if wipe := wiped_in(event):
            asset, partitions = wipe
            self._tracker.end_wiped(asset, partitions, time_of(event))
            if partitions is None:
                self.state.late_timers.pop(asset, None)
        elif event.asset_materialization:
            late.note_arrivals([event], None, self.project, self.state)
        elif self.project.settings.other_checks:
            self._other_checks([event], None)

    def _other_checks(self, events: Sequence[dg.EventLogRecord], run: dg.DagsterRun | None) -> None:
        for check_event in other_tools.check_events(events, run, self.project, self.state.name):
            self._observe_outside(check_event)

    def _look_for_late_data(self, seconds: float) -> None:
        def look(asset: str) -> None:
            self.reads += 1
            if check_event := late.check_lateness(self.instance, self.project, self.state, asset, self.now):
                self._observe_outside(check_event)

        state = self.state
        if not self.project.settings.late_data:
            state.late_timers = {}
        elif state.saved_at is None:
            late.start_timers(self.instance, self.project, state, self.now)
        due = sorted((t.at, asset) for asset, t in state.late_timers.items() if t.at and t.at <= self.now)
        _for_a_while((asset for _, asset in due), look, seconds)

    def _observe_outside(self, check_event: CheckEvent) -> None:
        self._tracker.observe(check_event)
        self.outside_outbox.append(check_event.judgement)

    def _launch(self, run_id: str | None) -> set[str]:
        """Gives the ids of a run, of the run that it re-executes, and of its backfill."""
        if not (run_id and (record := self._run_record(run_id))):
            return {run_id} if run_id else set()
        run = record.dagster_run
        return set(filter(None, [run_id, run.root_run_id, run.tags.get("dagster/backfill")]))

    def _running(self, run_id: str) -> bool:
        """Says whether a run was in progress when this tick began, and so may have results that were not read yet."""
        if not (record := self._run_record(run_id)):
            return False
        return not record.dagster_run.is_finished or (record.end_time or 0) > self.now.timestamp()


def _for_a_while(items: Iterable[T], take: Callable[[T], None], seconds: float) -> bool:
    """Processes items until the time is up, and at least one. Says whether it got through all."""
    deadline = None
    for item in items:
        deadline = deadline or monotonic() + seconds
        take(item)
        if monotonic() > deadline:
            return False
    return True
