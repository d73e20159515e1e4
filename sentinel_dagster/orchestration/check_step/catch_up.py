"""Judges the batches that no step did: their run failed after the write, or they were reported outside a run.

A batch whose event holds all there is to know is judged in the tick. For the others a run of checks is launched,
since a sensor has neither the time nor the pod to read tables.
"""

import json
import time
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

import dagster as dg

from ...records.batch import Batch
from ...records.settings.checks import CHECK_PREFIX, PROFILE_CHECKS
from ...records.stored import Stored
from ..definitions.project import Project
from ..guard import guarded
from ..internals import planned_check, run_events
from ..store.events import PROFILE, metadata_of
from ..store.feeds import RUN_ENDS, RUNLESS_MATERIALIZATIONS, Position, Reader
from .check_op import CATCH_UP_TAG
from .measuring import may_read_table
from .outcomes import events_of, judge_batches
from .results import evaluations_of
from .subject import Subject
from .written import stored_batch

LOOKBACK_SECONDS = 3600
"""How far back the sensor reads when it is first switched on."""
TICK_SECONDS = 30
"""Of the 60 that Dagster allows. Later events wait for the next tick, and unjudged batches go to a run."""

_Type = dg.DagsterEventType
Written = list[tuple[dg.EventLogRecord, Sequence[str]]]
"""Materializations, each with the checks that were meant to judge it."""


class CatchUpCursor(Stored):
    positions: dict[str, Position] = {}


def catch_up(context: dg.SensorEvaluationContext, project: Project) -> list[dg.RunRequest]:
    """Runs one tick, and gives the runs to launch: at most one for each ended run, and one for all runless events."""
    now, deadline = time.time(), time.monotonic() + TICK_SECONDS
    positions = {}
    requests: list[dg.RunRequest] = []
    with suppress(ValueError):  # People can edit it in the UI, and a batch is never judged twice.
        positions = dict(CatchUpCursor.unpack(json.loads(context.cursor or "")).positions)
    for feed in (RUNLESS_MATERIALIZATIONS, *RUN_ENDS):
        reader = Reader(context.instance, feed, positions.get(feed.name, Position(since=now - LOOKBACK_SECONDS)), now)
        runless: Written = []
        for event in reader:
            if time.monotonic() > deadline:
                break
            reader.mark(event)
            if feed is RUNLESS_MATERIALIZATIONS:
                runless += [(event, project.checks.get(_asset(event), ()))]
            elif run := context.instance.get_run_by_id(event.run_id):
                requests += _judge(context, project, _written_in(context.instance, project, run), run, deadline)
        requests += _judge(context, project, runless, None, deadline)
        positions[feed.name] = reader.position
    context.update_cursor(json.dumps(CatchUpCursor(positions=positions).pack()))
    return requests


def awaits_catch_up(instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun, assets: Container[str]) -> bool:
    """Says whether an ended run wrote a batch of one of these assets that is still to be judged."""
    written = _as_indexed(instance, [each for each in _written_in(instance, project, run) if _asset(each[0]) in assets])
    return any(_unjudged(instance, project, event, checks)[1] for event, checks in written)


def _written_in(instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun) -> Written:
    """Gives a run's materializations that may lack a result. A check that the run left out on purpose stays out."""
    is_asset_job = bool(run_events(instance, run.run_id, {_Type.ASSET_MATERIALIZATION_PLANNED}, limit=1))
    if is_asset_job and run.is_success and not run_events(instance, run.run_id, {_Type.STEP_SKIPPED}, limit=1):
        return []
    planned = set(map(planned_check, run_events(instance, run.run_id, {_Type.ASSET_CHECK_EVALUATION_PLANNED})))
    written: Written = []
    for event in run_events(instance, run.run_id, {_Type.ASSET_MATERIALIZATION}):
        key, checks = project.key(_asset(event)), project.checks.get(_asset(event), ())
        written += [(event, [c for c in checks if not is_asset_job or (key, CHECK_PREFIX + c) in planned])]
    return written


def _as_indexed(instance: dg.DagsterInstance, written: Written) -> Iterator[tuple[dg.EventLogRecord, Sequence[str]]]:
    """Yields the same events with the storage ids that judgements refer to. On SQLite a run's log has its own."""
    for event, checks in written:
        if checks and event.asset_key:
            partitions, at = [event.partition_key] if event.partition_key else None, event.timestamp
            around = dg.AssetRecordsFilter(event.asset_key, partitions, after_timestamp=at - 1, before_timestamp=at + 1)
            yield from ((e, checks) for e in instance.fetch_materializations(around, 1000).records if e.timestamp == at)


def _unjudged(
    instance: dg.DagsterInstance, project: Project, event: dg.EventLogRecord, checks: Sequence[str]
) -> tuple[Batch, list[str]]:
    """Gives an event's batch, and those of the checks that have not judged it."""
    batch = stored_batch(instance, project, _asset(event), event.partition_key, event)
    return batch, [check for check in checks if all(finding.check != check for finding in batch.findings)]


def _judge(
    context: dg.SensorEvaluationContext, project: Project, written: Written, run: dg.DagsterRun | None, deadline: float
) -> Iterator[dg.RunRequest]:
    for_run: dict[str, set[str]] = defaultdict(set)
    for logged, checks in written:
        if time.monotonic() > deadline:
            for_run[_asset(logged)].update(checks)
            continue
        with guarded(context.log, f"catch up on {(asset := _asset(logged))}", project.policy(asset)):
            for event, _ in _as_indexed(context.instance, [(logged, checks)]):
                batch, missing = _unjudged(context.instance, project, event, checks)
                is_measured = PROFILE in metadata_of(event) or not may_read_table(project, asset, event)
                here = [check for check in missing if check in PROFILE_CHECKS and is_measured]
                for_run[asset] |= {*missing} - {*here}
                if here:
                    subject = Subject(
                        context=context, project=project, asset=asset, checks=here, batch=batch, materialization=event
                    )
                    _report(context.instance, subject)
    if keys := [dg.AssetCheckKey(project.key(a), CHECK_PREFIX + c) for a in for_run for c in sorted(for_run[a])]:
        first = min((event for event, _ in written), key=lambda event: event.timestamp)
        resources = run.run_config.get("resources") if run else None
        yield dg.RunRequest(
            run_key=f"{first.run_id}/{first.timestamp}",
            run_config={"resources": resources} if resources else {},
            tags={CATCH_UP_TAG: f"{first.timestamp - 0.001:.3f}", "dagster/max_retries": "0"},
            asset_selection=[],
            asset_check_keys=keys,
        )


def _report(instance: dg.DagsterInstance, subject: Subject) -> None:
    key = subject.project.key(subject.asset)
    for outcome in judge_batches([subject]):
        for event in events_of(instance, key, outcome):
            instance.report_runless_asset_event(event)
        for check in subject.checks:
            for evaluation in evaluations_of(key, check, [outcome], blocking=subject.policy.blocks(check)):
                instance.report_runless_asset_event(evaluation)


def _asset(event: dg.EventLogRecord) -> str:
    return event.asset_key.to_user_string() if event.asset_key else ""
