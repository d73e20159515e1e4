"""The body of a check step. It judges what the run selected and no asset's own step has reported."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from ...records.finding import Finding
from ...records.judgement import Judgement
from ...records.settings.checks import CHECK_PREFIX
from ..capture.stored.locating import possible_connectors
from ..capture.stored.reader import TableReader
from ..definitions.partitions import partitions_in_run
from ..definitions.project import Project
from ..guard import guarded
from ..internals import evaluation_in, run_events
from ..store.events import outbox_event
from .results import evaluations_of, result_of
from .subject import Outcome

CATCH_UP_TAG = "sentinel/catch_up"
"""On a run that is to judge every batch that was written since this timestamp and never judged."""


def run_checks(context: dg.AssetCheckExecutionContext, project: Project) -> Iterator[Any]:
    """Yields events and results. Never raises: a crash in a check would spend the user's retries and stop their run."""
    with TableReader(context, project) as reader:
        yield from _run(context, project, reader)


def _run(context: dg.AssetCheckExecutionContext, project: Project, reader: TableReader) -> Iterator[Any]:
    # Assets that share a connection follow each other, since only one to a DuckDB file is open at a time.
    unreported = _unreported(context, project).items()
    for asset, checks in sorted(unreported, key=lambda item: list(map(hash, possible_connectors(project, item[0])))):
        outcomes: list[Outcome] = []
        events: list[dg.AssetObservation] = []
        partitions: Sequence[str | None] = [None]
        with guarded(context.log, f"check {asset}", project.policies[asset]) as attempt:
            from .measuring import subjects_of
            from .outcomes import events_of, judge_batches
            from .written import missing_from_outbox

            partitions = _partitions(context, project, asset, checks)
            subjects = subjects_of(context, project, asset, partitions, checks, reader)
            written = (subject.materialization for subject in subjects)
            events += missing_from_outbox(
                context.instance, [e for e in written if e and e.run_id == context.run.run_id]
            )
            for outcome in judge_batches(subjects):
                events += events_of(context.instance, project.key(asset), outcome)
                outcomes.append(outcome)
        judged = {outcome.partition for outcome in outcomes}
        for partition in (each for each in partitions if each not in judged):
            # The sensor hears of it, but it is no batch of the asset's history.
            found = tuple(Finding.unknown(check, f"The check could not run. {attempt.cause}.") for check in checks)
            run_id, now = context.run.run_id, datetime.now(UTC)
            events.append(
                outbox_event(Judgement(asset=asset, at=now, findings=found, partition=partition, run_id=run_id))
            )
            outcomes.append(Outcome(partition, {finding.check: result_of([finding]) for finding in found}))
        yield from events
        yield from _results(context, project, asset, checks, outcomes)


def _unreported(context: dg.AssetCheckExecutionContext, project: Project) -> dict[str, list[str]]:
    """Gives the selected checks that have no result in this run yet, by asset."""
    keys = set(context.selected_asset_check_keys)
    with guarded(context.log, "read this run's results"):
        events = run_events(context.instance, context.run.run_id, {dg.DagsterEventType.ASSET_CHECK_EVALUATION})
        keys -= {each.asset_check_key for each in map(evaluation_in, events) if each and not each.blocking}
    names = defaultdict(set)
    for key in keys:
        names[key.asset_key.to_user_string()].add(key.name)
    return {a: [check for check in project.checks[a] if CHECK_PREFIX + check in names[a]] for a in sorted(names)}


def _partitions(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, checks: Sequence[str]
) -> Sequence[str | None]:
    from .written import latest_partition, unjudged_partitions

    spec = project.specs[asset]
    if since := context.run.tags.get(CATCH_UP_TAG):
        return unjudged_partitions(context.instance, project, asset, checks, float(since))
    return partitions_in_run(context, spec) or [latest_partition(context.instance, spec)]


def _results(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, checks: Sequence[str], outcomes: list[Outcome]
) -> Iterator[Any]:
    spec = project.specs[asset]
    in_run = partitions_in_run(context, spec)
    unchecked = [result for outcome in outcomes for result in outcome.results.values() if result.unchecked]
    if unchecked:
        context.log.info("%s: %s", asset, unchecked[0].description)
    for check in checks:
        blocks = project.policies[asset].blocks(check)
        evaluations = evaluations_of(spec.key, check, outcomes, summary=len(in_run) != 1, blocking=blocks)
        # Only a result blocks, but Dagster raises on one for a partitioned asset in a run with no partition.
        if blocks and evaluations and (in_run or not spec.partitions_def):
            *evaluations, last = evaluations
            fields = {name: getattr(last, name) for name in ("passed", "severity", "description", "metadata")}
            yield from (*evaluations, dg.AssetCheckResult(asset_key=spec.key, check_name=last.check_name, **fields))
        else:
            yield from evaluations
