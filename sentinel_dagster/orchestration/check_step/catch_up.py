"""The sensor that gives every check a result where no step did.

A batch whose event holds all there is to know is judged in the tick. For the others a run of checks is launched,
since a sensor has neither the time nor the pod to read tables.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX, PROFILE_CHECKS
from ...records.stored import Record, Stored
from ...records.wording import cause
from ..definitions.project import Project
from ..definitions.runs import is_range
from ..guard import guarded
from ..judging.acquire import Acquired, acquire, acquire_latest
from ..judging.evaluate import NOT_MATERIALIZED
from ..judging.publish import Event, Settled, publish
from ..judging.settle import settle
from ..store.events import PROFILE, metadata_of
from ..store.feeds import RUN_ENDS, RUNLESS_MATERIALIZATIONS, Position, Reader, fingerprint
from ..store.materializations import as_indexed, latest_partition, written_since
from ..store.reported import common_count
from .new_checks import REASON, NewChecks, Progress
from .owed import EndedRun, Owed
from .runless import RunlessWriter, results_so_far
from .table_location import CATCH_UP_TAG, may_read_table

LOOKBACK_SECONDS = 3600
"""How far back the sensor reads when it is first switched on."""
TICK_SECONDS = 30
"""How long a tick works, of the 60 seconds that Dagster allows. The next tick goes on from there."""
FULL_READ_SECONDS = 900
"""How often the feeds are read though nothing seems new, since a clock that jumped back can hide a run."""
RETRY_SECONDS = (300, 1800, 7200)
"""The pause before each further run for tables that could not be read. After the last, their checks warn."""
MAX_RESTATED_PARTITIONS = 100
ATTEMPT_TAG = "sentinel/attempt"
LEFT_OUT = "The run that wrote the asset didn't include this check."


class Unfinished(Record):
    """An ended run that a later tick has to come back to."""

    due: float = 0
    done: int = 0
    """How many of the things that it owes were dealt with."""


class CatchUpCursor(Stored):
    """What the sensor has read, and what it has yet to do."""

    positions: dict[str, Position] = {}
    unfinished: dict[str, Unfinished] = {}
    """The ended runs to come back to, by their ids."""
    new_checks: Progress = Progress()
    newest: str = ""
    read_at: float = 0
    """The feeds' fingerprint when they were last read, and the time of that."""


def catch_up(context: dg.SensorEvaluationContext, project: Project) -> list[dg.RunRequest]:
    """Runs one tick, and gives the runs to launch: at most one for each ended run, and one for all runless events."""
    cursor = CatchUpCursor()
    with suppress(ValueError):  # People can edit it in the UI, and to publish a batch again does no harm.
        cursor = CatchUpCursor.unpack(json.loads(context.cursor or ""))
    tick = _Tick(context, project, cursor)
    context.update_cursor(json.dumps(tick.run().pack()))
    return tick.requests


class _Tick:
    def __init__(self, context: dg.SensorEvaluationContext, project: Project, cursor: CatchUpCursor) -> None:
        self._instance, self._log, self._project = context.instance, context.log, project
        self._now, self._deadline = time.time(), time.monotonic() + TICK_SECONDS
        self._cursor, self._progress = cursor, cursor.new_checks
        self._unfinished = dict(cursor.unfinished)
        self._writer = RunlessWriter(context.instance)
        self._to_read: dict[str, set[str]] = defaultdict(set)
        self._since = self._now
        self.requests: list[dg.RunRequest] = []

    def run(self) -> CatchUpCursor:
        """Does what is due, and gives the next cursor."""
        new_checks = NewChecks(self._instance, self._log, self._project, self._writer)
        self._progress = new_checks.noticed(self._progress, self._now)
        for run_id, left in self._cursor.unfinished.items():
            if not 0 < left.due - self._now <= max(RETRY_SECONDS) and self._has_time():
                del self._unfinished[run_id]
                self._run_ended(run_id, left)
        cursor = self._read_feeds()
        progress = new_checks.continued(self._progress, self._now, self._has_time)
        return cursor.model_copy(update={"unfinished": self._unfinished, "new_checks": progress})

    def _has_time(self) -> bool:
        return time.monotonic() <= self._deadline

    def _read_feeds(self) -> CatchUpCursor:
        """Takes the events that are new. In an idle project that costs two calls to the instance."""
        cursor, newest, feeds = self._cursor, "", (RUNLESS_MATERIALIZATIONS, *RUN_ENDS)
        with _unless_unreadable(self._log, "the newest events"):
            newest = fingerprint(self._instance, feeds)
        look_at = min(
            [cursor.read_at + FULL_READ_SECONDS, *filter(None, (p.settles_at for p in cursor.positions.values()))]
        )
        if newest and newest == cursor.newest and cursor.read_at <= self._now < look_at:
            return cursor

        positions = {}
        for feed in feeds:
            start = cursor.positions.get(feed.name, Position(since=self._now - LOOKBACK_SECONDS))
            reader = Reader(self._instance, feed, start, self._now)
            with _unless_unreadable(self._log, f"the {feed.name}"):
                for event in reader:
                    if not self._has_time():
                        newest = ""
                        break
                    reader.mark(event)
                    if feed is not RUNLESS_MATERIALIZATIONS:
                        self._run_ended(event.run_id, None)
                    elif (
                        not event.run_id
                        and event.asset_key
                        and (asset := event.asset_key.to_user_string()) in self._project.declared_checks
                    ):
                        self._deal_with(Owed(asset, self._project.declared_checks[asset], event.event_log_entry), None)
            self._launch(None)
            positions[feed.name] = reader.position
        return cursor.model_copy(update={"positions": positions, "newest": newest, "read_at": self._now})

    def _run_ended(self, run_id: str, left: Unfinished | None) -> None:
        """Gives the results that a run owes. `left` says how far an earlier tick got with it."""
        if not (run := self._instance.get_run_by_id(run_id)):
            return
        with _unless_unreadable(self._log, f"the run {run_id}"):
            ended, attempt = EndedRun(self._instance, self._project, run), _attempt_of(run)
            owed = ended.owed()
            for count in range(left.done if left else 0, len(owed)):
                if not self._has_time():
                    self._unfinished[run_id] = Unfinished(done=count)
                    break
                self._deal_with(owed[count], ended)
            if self._to_read and attempt and not (left and left.due):
                self._unfinished[run_id] = Unfinished(due=self._now + RETRY_SECONDS[attempt - 1])
                self._to_read.clear()
        self._launch(run)

    def _deal_with(self, owed: Owed, ended: EndedRun | None) -> None:
        project, asset = self._project, owed.asset
        with guarded(self._log, f"catch up on {asset}", project.policy(asset)):
            for acquired in self._batches(owed, ended):
                is_retry = acquired.is_postponed or (ended is not None and _attempt_of(ended.run) > 0)
                if owed.is_left_out:
                    self._left_out(owed, acquired, ended)
                elif owed.written or (is_retry and not all(map(acquired.is_judged, owed.checks))):
                    self._judge(owed, acquired, ended)
                else:  # The run planned the checks and didn't write the asset, so what was found before stands.
                    reason = REASON if acquired.materialization else NOT_MATERIALIZED
                    self._write(results_so_far(project, asset, acquired, owed.checks, reason), ended)

    def _batches(self, owed: Owed, ended: EndedRun | None) -> Iterator[Acquired]:
        instance, project, asset, key = self._instance, self._project, owed.asset, self._project.key(owed.asset)
        events: list[dg.EventLogRecord | None] = []
        if owed.written:
            events = [as_indexed(instance, key, owed.written)]
        elif ended and (since := ended.run.tags.get(CATCH_UP_TAG)):
            events = [*written_since(instance, key, float(since))]
        elif ended:
            keys: Sequence[str | None] = ended.partitions(asset) or [latest_partition(instance, project.specs[asset])]
            for partition in keys[-MAX_RESTATED_PARTITIONS:]:
                latest = acquire_latest(instance, project, asset, partition)
                # Nothing waits for a partition that was never written, but a failed run would degrade its health.
                if latest.materialization or partition is None or ended.run.is_failure:
                    yield latest
        yield from (acquire(instance, project, asset, each.partition_key, each) for each in events if each)

    def _left_out(self, owed: Owed, acquired: Acquired, ended: EndedRun | None) -> None:
        """Passes the checks that a run left out. A blocking one waits, unless it is newer than the run."""
        run = self._instance.get_run_record_by_id(ended.run.run_id) if ended else None
        is_older = run is not None and run.create_timestamp.timestamp() < self._progress.blocking_added_at
        checks = [check for check in owed.checks if is_older or not self._project.policies[owed.asset].blocks(check)]
        self._write(results_so_far(self._project, owed.asset, acquired, checks, LEFT_OUT), ended)

    def _judge(self, owed: Owed, acquired: Acquired, ended: EndedRun | None) -> None:
        """Settles and publishes what needs no table. The other checks pass for now, and are noted for a run."""
        project, asset, event = self._project, owed.asset, acquired.materialization
        if event is None:
            return
        # Only a run sees all partitions at once, and so can tell their total from each one's own count.
        may_be_total = ended is not None and is_range(ended.run) and common_count(event) is not None
        is_measured = PROFILE in metadata_of(event) or not (may_be_total or may_read_table(project, asset, event))
        now = [c for c in owed.checks if c in PROFILE_CHECKS and (is_measured or acquired.is_judged(c))]
        later = [check for check in owed.checks if check not in now and not acquired.is_judged(check)]
        reason = ended.cause if ended else "Its table is about to be read."
        if later and ended and _attempt_of(ended.run) > len(RETRY_SECONDS):
            problem = next(
                iter(acquired.stored.profile.problems.values()), f"The table could not be measured. {reason}"
            )
            self._write(publish(self._instance, project.key(asset), [Settled.failed(acquired, later, problem)]), ended)
        elif later:
            self._to_read[asset].update(later)
            self._since = min(self._since, event.timestamp)
            found, blocks = {finding.check for finding in acquired.stored.findings}, project.policies[asset].blocks
            waiting = [check for check in later if check not in found and not blocks(check)]
            self._write(results_so_far(project, asset, acquired, waiting, reason, is_pending=True), ended)
        if now:
            settled = settle(self._instance, self._log, project, asset, [acquired], now)
            self._write(publish(self._instance, project.key(asset), settled), ended)

    def _write(self, events: Iterable[Event], ended: EndedRun | None) -> None:
        self._writer.write(events, ended.run if ended else None)

    def _launch(self, run: dg.DagsterRun | None) -> None:
        """Asks for one run that reads all the tables that were noted since the last call."""
        project, noted, since = self._project, self._to_read, self._since
        self._to_read, self._since = defaultdict(set), self._now
        if not (keys := [dg.AssetCheckKey(project.key(a), CHECK_PREFIX + c) for a in noted for c in sorted(noted[a])]):
            return
        config: Any = run.run_config.get("resources") if run else None
        # A job may have resources of its own, whose config would keep ours from starting.
        known = {*project.resources, *(name for asset in project.assets for name in asset.resource_defs)}
        resources = {name: entry for name, entry in (config or {}).items() if name in known}
        attempt = _attempt_of(run) + 1 if run else 1
        self.requests.append(
            dg.RunRequest(
                run_key=f"{run.run_id if run else ''}/{next(iter(noted))}/{since}",
                run_config={"resources": resources} if resources else {},
                tags={CATCH_UP_TAG: f"{since - 0.001:.3f}", ATTEMPT_TAG: str(attempt), "dagster/max_retries": "0"},
                asset_selection=[],
                asset_check_keys=keys,
            )
        )


def _attempt_of(run: dg.DagsterRun) -> int:
    """Gives a catch-up run's place among those for the same batches, from 1. Any other run has 0."""
    return int(run.tags.get(ATTEMPT_TAG, CATCH_UP_TAG in run.tags))


@contextmanager
def _unless_unreadable(log: Any, what: str) -> Iterator[None]:
    """Skips an event that Dagster can't parse, which would otherwise fail every tick from now on."""
    try:
        yield
    except dg.DagsterEventLogInvalidForRun as error:
        log.error(f"Could not catch up on {what}. {cause(error)}.")
