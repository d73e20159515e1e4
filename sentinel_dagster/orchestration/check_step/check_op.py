"""The body of a check step, which judges each selected check that has no result in the run yet.

It serves the shared step, the step of a blocking check, Execute, the catch-up run and the job for external assets.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from ...records.judgement import Judgement
from ...records.settings.checks import CHECK_PREFIX
from ..capture.stored.reader import TableReader
from ..definitions.partitions import partitions_in_run
from ..definitions.project import Project
from ..guard import guarded
from ..internals import evaluation_in, with_fields
from ..judging.acquire import Acquired, acquire
from ..judging.publish import Event, Settled, publish, summaries_of
from ..judging.settle import settle
from ..store.backups import belongs_outside_runs
from ..store.events import JUDGEMENT, stored_in
from ..store.run_logs import events_of_run, materializations_of_run
from .measuring import start_acquiring, start_source
from .sources import sources_to_read


def run_checks(context: dg.AssetCheckExecutionContext, project: Project) -> Iterator[Any]:
    """Yields each asset's events and results as soon as it is judged, parents first, while later tables are read.

    It never raises, since a crash in a check would spend the user's retries and stop their run.
    """
    due, sources = _without_result(context, project), {}
    with guarded(context.log, "find the sources to read"):
        sources = dict(sources_to_read(context, project, due))
    checks = due | {source: list(project.checks[source]) for source in sources}
    assets = [asset for asset in project.graph.parents_first if asset in checks]
    with TableReader(context, project, assets) as reader:
        started: dict[str, Callable[[], list[Acquired]] | str] = {}
        for asset in assets:
            with guarded(context.log, f"check {asset}", project.policies[asset]) as attempt:
                if asset in sources:
                    started[asset] = start_source(context, project, asset, sources[asset], reader)
                else:
                    started[asset] = start_acquiring(context, project, asset, checks[asset], reader)
            started.setdefault(asset, attempt.cause)
        for asset in assets:
            events = _events(context, project, asset, checks[asset], started.pop(asset))
            yield from _as_dagster_takes_them(context, project, asset, events, is_selected=asset in due)


def _without_result(context: dg.AssetCheckExecutionContext, project: Project) -> dict[str, list[str]]:
    """Gives the selected checks that have no result in this run yet, by asset."""
    keys = set(context.selected_asset_check_keys)
    with guarded(context.log, "read this run's results"):
        events = events_of_run(context.instance, context.run.run_id, {dg.DagsterEventType.ASSET_CHECK_EVALUATION})
        # A blocking check has to block again when its step is retried.
        keys -= {each.asset_check_key for each in map(evaluation_in, events or ()) if each and not each.blocking}
        keys -= _judged_in_own_steps(context, project) if events is None else set()
    names = defaultdict(set)
    for key in keys:
        names[key.asset_key.to_user_string()].add(key.name)
    return {a: [check for check in project.checks[a] if CHECK_PREFIX + check in names[a]] for a in names}


def _judged_in_own_steps(context: dg.AssetCheckExecutionContext, project: Project) -> set[dg.AssetCheckKey]:
    """Gives the checks that need no further result, going by the findings in this run's materializations."""
    events = materializations_of_run(context.instance, context.run)
    return {
        dg.AssetCheckKey(project.key(judgement.asset), CHECK_PREFIX + finding.check)
        for judgement in filter(None, (stored_in(event, JUDGEMENT, Judgement) for event in events))
        for finding in judgement.findings
        if not project.policy(judgement.asset).blocks(finding.check)
    }


def _events(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    checks: Sequence[str],
    acquired: Callable[[], list[Acquired]] | str,
) -> list[Event]:
    """Leads an asset's batches down the path. `acquired` waits for them, or says why they could not be found."""
    spec, instance = project.specs[asset], context.instance
    partitions = partitions_in_run(context, spec)

    def events_of(batches: Sequence[Settled]) -> list[Event]:
        return [
            *publish(instance, spec.key, batches),
            *(() if len(partitions) == 1 else summaries_of(spec.key, batches)),
        ]

    if not isinstance(acquired, str):
        with guarded(context.log, f"check {asset}", project.policies[asset]) as attempt:
            return events_of(settle(instance, context.log, project, asset, acquired(), checks))
        acquired = attempt.cause
    keys: Sequence[str | None] = partitions or [None]
    unknown = (acquire(instance, project, asset, partition, None) for partition in keys)
    return events_of([Settled.failed(each, checks, f"The check could not run. {acquired}.") for each in unknown])


def _as_dagster_takes_them(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, events: Sequence[Event], *, is_selected: bool
) -> Iterator[Any]:
    """Turns the last evaluation of each blocking check into an `AssetCheckResult`, since only that can stop a run."""
    spec, policy = project.specs[asset], project.policies[asset]
    last = {event.check_name: event for event in events if isinstance(event, dg.AssetCheckEvaluation)}
    # Dagster raises on a result for a partitioned asset in a run with no partition.
    can_block = spec.partitions_def is None or bool(partitions_in_run(context, spec))
    blocking = {id(each) for name, each in last.items() if can_block and policy.blocks(name.removeprefix(CHECK_PREFIX))}
    for event in events:
        if isinstance(event, dg.AssetCheckEvaluation) and not is_selected:  # A source's models are already built.
            yield with_fields(event, blocking=False)
        elif isinstance(event, dg.AssetCheckEvaluation) and id(event) in blocking:
            fields = {
                name: getattr(event, name) for name in ("check_name", "passed", "severity", "description", "metadata")
            }
            yield dg.AssetCheckResult(asset_key=spec.key, **fields)
        elif belongs_outside_runs(event):
            with guarded(context.log, f"back up the history of {asset}", policy):
                context.instance.report_runless_asset_event(event)
        else:
            yield event
