"""What a check op yields: each batch's judgement for the record, and each check's result."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from ...records.checks import CHECK_PREFIX
from ...records.finding import Finding
from ...records.judgement import Judgement
from ..capture.io_managers import partitions_in_run
from ..definitions.project import Project
from ..guard import guarded
from ..internals import evaluation_target
from ..store.events import outbox_event
from .results import result_of, summary_of
from .subject import Outcome


def run_checks(context: dg.AssetCheckExecutionContext, project: Project, asset: str) -> Iterator[Any]:
    """Never raises: a crash in a check would spend the user's retries and stop their run."""
    selected = {check.name for check in context.selected_asset_check_keys}
    checks = [check for check in project.checks[asset] if CHECK_PREFIX + check in selected]
    outcomes: dict[str | None, Outcome] = {}
    partitions: Sequence[str | None] = [None]
    with guarded(context.log, f"check {asset}", project.policies[asset]) as attempt:
        from .measuring import latest_partition
        from .outcomes import judge_batches

        spec = project.specs[asset]
        partitions = partitions_in_run(context, spec) or [latest_partition(context.instance, spec)]
        outcomes.update(judge_batches(context, project, asset, checks, partitions))
    for partition in partitions:
        if partition not in outcomes:
            outcomes[partition] = _failure(asset, checks, partition, context.run.run_id, attempt.cause)

    for outcome in outcomes.values():
        yield from outcome.events
    for check in checks:
        yield from _results(context, project.specs[asset], check, outcomes)


def _results(
    context: dg.AssetCheckExecutionContext, spec: dg.AssetSpec, check: str, outcomes: Mapping[str | None, Outcome]
) -> Iterator[Any]:
    key, name, in_run = spec.key, CHECK_PREFIX + check, partitions_in_run(context, spec)
    results = {partition: outcome.results[check] for partition, outcome in outcomes.items()}
    if None in results or len(in_run) == 1:
        (overall,) = results.values()
    else:
        # An `AssetCheckResult` records a partition only where the run has exactly one.
        for partition, outcome in outcomes.items():
            target = evaluation_target(outcome.materialization) if outcome.materialization else None
            fields = results[partition].fields()
            yield dg.AssetCheckEvaluation(key, name, partition=partition, target_materialization_data=target, **fields)
        overall = summary_of({str(partition): result for partition, result in results.items()})
    if spec.partitions_def and not in_run:  # Dagster raises on an `AssetCheckResult` there.
        yield dg.AssetCheckEvaluation(key, name, **overall.fields())
    else:
        yield dg.AssetCheckResult(asset_key=key, check_name=name, **overall.fields())


def _failure(asset: str, checks: Sequence[str], partition: str | None, run_id: str, cause: str) -> Outcome:
    """The sensor hears of it, but it is no batch of the asset's history."""
    findings = tuple(Finding.unknown(check, f"The check could not run. {cause}.") for check in checks)
    judgement = Judgement(asset=asset, at=datetime.now(UTC), findings=findings, partition=partition, run_id=run_id)
    return Outcome({finding.check: result_of([finding]) for finding in findings}, [outbox_event(judgement)])
