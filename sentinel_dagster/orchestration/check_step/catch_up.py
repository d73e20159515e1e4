"""Judges the batches that no step did: their run failed after the write, or they were reported outside a run.

A batch whose event holds all there is to know is judged in the tick. For the others a run of checks is launched,
since a sensor has neither the time nor the pod to read tables.
"""

import json
import time
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import dagster as dg

from ...records.batch import Batch
from ...records.judgement import Judgement
from ...records.settings.checks import CHECK_PREFIX, PROFILE_CHECKS
from ...records.stored import Stored
from ...records.wording import cause
from ..definitions.partitions import is_range
from ..definitions.project import Project
from ..guard import guarded
from ..internals import evaluation_in, planned_check, run_events
from ..store.events import JUDGEMENT, PROFILE, in_partition, metadata_of, outbox_event
from ..store.feeds import RUN_ENDS, RUNLESS_MATERIALIZATIONS, Position, Reader
from ..store.reported import common_count
from .check_op import CATCH_UP_TAG
from .measuring import may_read_table
from .outcomes import events_of, judge_batches
from .results import evaluations_of
from .subject import Outcome, Subject
from .written import missing_from_outbox, stored_batch

LOOKBACK_SECONDS = 3600
"""How far back the sensor reads when it is first switched on."""
TICK_SECONDS = 30
"""Of the 60 that Dagster allows. Later events wait for the next tick, and unjudged batches go to a run."""

_Type = dg.DagsterEventType
Written = list[tuple[dg.EventLogRecord, Sequence[str]]]
"""Materializations, each with the checks that were meant to judge it."""
Reported = tuple[str, str | None, str]
"""The asset, the partition and the name of a check that has a result."""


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
        with _unless_unreadable(context, f"the {feed.name}"):
            for event in reader:
                if time.monotonic() > deadline:
                    break
                reader.mark(event)
                if feed is RUNLESS_MATERIALIZATIONS:
                    runless += [(event, project.checks.get(_asset(event), ()))]
                elif run := context.instance.get_run_by_id(event.run_id):
                    with _unless_unreadable(context, f"the run {run.run_id}"):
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
    reported = _reported_in(context.instance, run) if run and written else set()
    for logged, checks in written:
        asset, left = _asset(logged), checks
        if time.monotonic() <= deadline:
            with guarded(context.log, f"catch up on {asset}", project.policy(asset)):
                indexed = _as_indexed(context.instance, [(logged, checks)])
                left = [
                    c for event, _ in indexed for c in _judge_in_tick(context, project, event, checks, run, reported)
                ]
        for_run[asset].update(left)
    if keys := [dg.AssetCheckKey(project.key(a), CHECK_PREFIX + c) for a in for_run for c in sorted(for_run[a])]:
        first = min((event for event, _ in written), key=lambda event: event.timestamp)
        config: Any = run.run_config.get("resources") if run else None
        # A job may have resources of its own, whose config would keep ours from starting.
        known = {*project.resources, *(name for asset in project.assets for name in asset.resource_defs)}
        resources = {name: entry for name, entry in (config or {}).items() if name in known}
        yield dg.RunRequest(
            run_key=f"{first.run_id}/{first.timestamp}",
            run_config={"resources": resources} if resources else {},
            tags={CATCH_UP_TAG: f"{first.timestamp - 0.001:.3f}", "dagster/max_retries": "0"},
            asset_selection=[],
            asset_check_keys=keys,
        )


def _judge_in_tick(
    context: dg.SensorEvaluationContext,
    project: Project,
    event: dg.EventLogRecord,
    checks: Sequence[str],
    run: dg.DagsterRun | None,
    reported: Container[Reported],
) -> list[str]:
    """Judges and reports what needs no table. Gives the checks that are left for a run."""
    instance, asset = context.instance, _asset(event)
    batch, missing = _unjudged(instance, project, event, checks)
    subject = Subject(context=context, project=project, asset=asset, checks=(), batch=batch, materialization=event)
    outcomes = []
    if run and JUDGEMENT in metadata_of(event):
        # Its own step judged it, but a blocking check reports from a later one, and a step can be killed.
        shown = {f.check for f in batch.findings if f.status != "unchecked" or subject.policy.blocks(f.check)}
        if owed := [c for c in checks if c in shown and (asset, batch.partition, CHECK_PREFIX + c) not in reported]:
            for announcement in missing_from_outbox(instance, [event]):
                instance.report_runless_asset_event(announcement)
            outcomes += _report(replace(subject, checks=owed, reused=True))
    may_be_total = is_range(run) and common_count(event) is not None  # Only a run sees all partitions at once.
    is_measured = PROFILE in metadata_of(event) or not (may_be_total or may_read_table(project, asset, event))
    outcomes += _report(replace(subject, checks=missing if is_measured else ()))
    if outcomes:
        _repeat_newest(subject, outcomes)
    return [check for check in missing if not (is_measured and check in PROFILE_CHECKS)]


def _repeat_newest(subject: Subject, outcomes: Sequence[Outcome]) -> None:
    """Dagster and the alerts go by the last result, which must not be that of a batch that was since replaced."""
    instance, project, asset, old = subject.context.instance, subject.project, subject.asset, subject.batch
    (newest,) = instance.fetch_materializations(in_partition(project.key(asset), old.partition), limit=1).records
    batch = stored_batch(instance, project, asset, old.partition, newest)
    if batch.storage_id == old.storage_id or not batch.findings:
        return
    results = {check: result for outcome in outcomes for check, result in outcome.results.items()}
    checks = [check for check in results if any(finding.check == check for finding in batch.findings)]
    _report(replace(subject, checks=checks, batch=batch, materialization=newest, reused=True))
    if not all(result.passed for result in results.values()):
        instance.report_runless_asset_event(outbox_event(Judgement.of(asset, batch)))


def _report(subject: Subject) -> list[Outcome]:
    """Reports those of the subject's checks that a profile is enough for."""
    instance, key = subject.context.instance, subject.project.key(subject.asset)
    checks = [check for check in subject.checks if check in PROFILE_CHECKS]
    outcomes = list(judge_batches([replace(subject, checks=checks)])) if checks else []
    for outcome in outcomes:
        for event in events_of(instance, key, outcome):
            instance.report_runless_asset_event(event)
        for check in checks:
            for evaluation in evaluations_of(key, check, [outcome], blocking=subject.policy.blocks(check)):
                instance.report_runless_asset_event(evaluation)
    return outcomes


def _reported_in(instance: dg.DagsterInstance, run: dg.DagsterRun) -> set[Reported]:
    results = map(evaluation_in, run_events(instance, run.run_id, {_Type.ASSET_CHECK_EVALUATION}))
    return {(each.asset_key.to_user_string(), each.partition, each.check_name) for each in results if each}


@contextmanager
def _unless_unreadable(context: dg.SensorEvaluationContext, what: str) -> Iterator[None]:
    """An event that Dagster can't parse would otherwise fail every tick from now on."""
    try:
        yield
    except dg.DagsterEventLogInvalidForRun as error:
        context.log.error(f"Could not catch up on {what}. {cause(error)}.")


def _asset(event: dg.EventLogRecord) -> str:
    return event.asset_key.to_user_string() if event.asset_key else ""
