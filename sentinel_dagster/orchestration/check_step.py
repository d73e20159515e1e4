"""What a check op does: find each batch, judge it, record the judgement and report the results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from ..records.batch import Batch
from ..records.finding import Finding
from ..records.judgement import Judgement
from ..records.policy import CHECK_PREFIX, TABLE_CHECKS
from ..records.wording import counted
from .capture import partitions_in_run
from .evaluation import Evaluation, Subject
from .events import CHECKPOINT, PROFILE, as_metadata, judgement_events, outbox_event
from .guard import guarded
from .internals import evaluation_target
from .partitions import Timeline, timeline_of
from .presentation import Result, result_of, summary_of
from .project import Project


@dataclass(frozen=True)
class _Outcome:
    results: dict[str, Result]
    events: Sequence[dg.AssetObservation] = ()
    materialization: dg.EventLogRecord | None = None


def run_checks(context: dg.AssetCheckExecutionContext, project: Project, asset: str) -> Iterator[Any]:
    """Never raises: a crash in a check would spend the user's retries and stop their run."""
    key, selected = project.key(asset), {check.name for check in context.selected_asset_check_keys}
    checks = [check for check in project.checks[asset] if CHECK_PREFIX + check in selected]
    outcomes: dict[str | None, _Outcome] = {}
    partitions: Sequence[str | None] = [None]
    with guarded(context.log, f"check {asset}") as attempt:
        partitions = partitions_in_run(context, project.specs[asset]) or partitions
        outcomes.update(_judge_all(context, project, asset, checks, partitions))
    for partition in partitions:
        if partition not in outcomes:
            outcomes[partition] = _failure(context, project, asset, checks, partition, attempt.error)

    for outcome in outcomes.values():
        yield from outcome.events
    for check in checks:
        name, results = CHECK_PREFIX + check, {str(p): outcome.results[check] for p, outcome in outcomes.items()}
        if len(outcomes) == 1:
            (result,) = results.values()
        else:  # In a range run an `AssetCheckResult` records no partition.
            result = summary_of(results)
            for partition, outcome in outcomes.items():
                target = outcome.materialization and evaluation_target(outcome.materialization)
                yield dg.AssetCheckEvaluation(
                    key,
                    name,
                    partition=partition,
                    target_materialization_data=target,
                    **results[str(partition)].fields(),
                )
        yield dg.AssetCheckResult(asset_key=key, check_name=name, **result.fields())


def _judge_all(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    checks: Sequence[str],
    partitions: Sequence[str | None],
) -> Iterator[tuple[str | None, _Outcome]]:
    """In time order, so that each partition of a range is history to the next."""
    from .history import History, read_history
    from .judging import evaluate
    from .measuring import targets

    spec, policy = project.specs[asset], project.policies[asset]
    histories: dict[Timeline | None, History] = {}
    found = targets(context, project, asset, partitions, tables=not set(checks).isdisjoint(TABLE_CHECKS))
    for target in sorted(found, key=lambda target: target.batch.at):
        batch, timeline = target.batch, timeline_of(spec.partitions_def, target.batch.partition)
        history = histories.get(timeline) or read_history(context.instance, spec.key, batch, timeline, policy)
        evaluation = evaluate(
            Subject(
                context=context,
                project=project,
                asset=asset,
                policy=policy,
                checks=checks,
                batch=batch,
                history=history.batches,
                materialization=target.materialization,
            )
        )
        judged = _judged(batch, evaluation.findings)
        if timeline:
            histories[timeline] = history.followed_by(judged, policy)

        beside = {PROFILE: as_metadata(batch.profile)} if target.measured_here else {}
        if checkpoint := history.checkpoint():
            beside[CHECKPOINT] = as_metadata(checkpoint)
        events = list(evaluation.events)
        if target.materialization or target.measured_here or not set(checks) <= set(TABLE_CHECKS):
            events += judgement_events(context.instance, spec.key, Judgement.of(asset, judged), beside)
        notes = [*batch.profile.notes, *_skipped(history.unreadable)]
        results = _results(project, asset, checks, judged.findings, evaluation, notes)
        yield batch.partition, _Outcome(results, events, target.materialization)


def _judged(batch: Batch, findings: Sequence[Finding]) -> Batch:
    """An accepted batch stays accepted when it is checked again. A model's verdict may change after that."""
    own = batch.model_copy(update={"findings": tuple(finding for finding in findings if finding.check != "model")})
    own = (
        own.accepted(own.acceptance) if own.acceptance and own.findings else own.model_copy(update={"acceptance": None})
    )
    verdict = [finding for finding in findings if finding.check == "model"]
    return own.model_copy(update={"findings": (*own.findings, *verdict)})


def _results(
    project: Project,
    asset: str,
    checks: Sequence[str],
    findings: Sequence[Finding],
    evaluation: Evaluation,
    notes: Sequence[str],
) -> dict[str, Result]:
    at_risk = project.graph.downstream(asset) if any(finding.failed for finding in findings) else {}
    return {
        check: result_of(
            [finding for finding in findings if finding.check == check],
            at_risk=at_risk,
            graph=project.graph,
            notes=notes if check in TABLE_CHECKS else (),
            extra=evaluation.metadata.get(check),
        )
        for check in checks
    }


def _skipped(unreadable: Sequence[str]) -> list[str]:
    return [f"Skipped {counted(len(unreadable), 'earlier record')}: {unreadable[-1]}."] if unreadable else []


def _failure(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    checks: Sequence[str],
    partition: str | None,
    error: BaseException,
) -> _Outcome:
    """The sensor hears of it, but it is no batch of the asset's history."""
    findings = tuple(Finding.broken(check, error) for check in checks)
    judgement = Judgement(
        asset=asset, at=datetime.now(UTC), findings=findings, partition=partition, run_id=context.run.run_id
    )
    return _Outcome({finding.check: result_of([finding]) for finding in findings}, [outbox_event(judgement)])
