"""A model's verdict as of now. It is computed afresh from the event log, so it never waits for a sensor."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime

import dagster as dg

from ....orchestration.definitions.project import KeyLike, Project
from ....orchestration.store.column_lineage import column_lineage
from ....records.verdict import LEVELS, Verdict
from ....records.wording import listed
from ..inputs import ModelInputs
from ..verdict import verdict_of
from .baseline import Baseline
from .comparisons import Comparisons
from .event_log import EventLog
from .last_verdict import LastVerdict, VerdictCursor, last_verdict
from .versions import version_of


def models_of(project: Project) -> list[str]:
    return [asset for asset, policy in project.policies.items() if policy.model]


def model_named(project: Project, key: KeyLike) -> str:
    name, models = project.name(key), models_of(project)
    if name not in models:
        known = f" The models are {listed(models)}." if models else ""
        raise ValueError(f"{name!r} isn't marked as a model: give it Policy(model=True).{known}")
    return name


def check_partition(log: EventLog, model: str, partition: str) -> None:
    """A misspelt one would count as never trained, and so get through a gate."""
    partitions = log.project.specs[model].partitions_def
    if partitions is None:
        raise ValueError(f"{model} has no partitions, so it has no partition {partition!r}.")
    with dg.partition_loading_context(dynamic_partitions_store=log.instance):
        if not partitions.has_partition_key(partition):
            raise ValueError(f"{model} has no partition {partition!r}.")


def current_verdict(
    instance: dg.DagsterInstance,
    project: Project,
    asset: str,
    partition: str | None = None,
    *,
    judge: str | None = None,
) -> Verdict:
    """For a partitioned model and no `partition`, the worst of its newest ones. Only a named `judge` is asked."""
    log = EventLog(instance, project)
    if partition:
        check_partition(log, asset, partition)
    cases = [inputs_of(log, asset, each) for each in ([partition] if partition else log.newest_partitions(asset))]
    judged = [(verdict_on(log, inputs, past), inputs, past) for inputs, past in cases]
    verdict, inputs, past = max(judged, key=lambda entry: LEVELS.index(entry[0].level))
    return verdict_on(log, inputs, past, judge=judge) if judge else verdict


def verdict_on(log: EventLog, inputs: ModelInputs, past: LastVerdict, *, judge: str | None = None) -> Verdict:
    """An opinion stands for as long as the changes that it was given are the same, so each is paid for once."""
    verdict = verdict_of(inputs, at=datetime.now(UTC))
    opinion = past.verdict.opinion if past.verdict and _gist(past.verdict) == _gist(verdict) else None
    if opinion and not opinion.failure and opinion.judge == (judge or log.project.settings.judge):
        return verdict.with_opinion(opinion)
    if judge and verdict.changes:
        from ..judge import opinion_of

        return verdict.with_opinion(opinion_of(judge, inputs, verdict))
    return verdict


def _gist(verdict: Verdict) -> set[tuple[str, ...]]:
    return {(change.asset, change.column, change.kind, change.link) for change in verdict.changes}


def inputs_of(
    log: EventLog, model: str, partition: str | None, *, scored: Collection[str] = ()
) -> tuple[ModelInputs, LastVerdict]:
    project, versions = log.project, log.versions(model, partition)
    series = log.series_of(model, partition)
    inputs = ModelInputs(
        model=model, graph=project.graph, policies=project.policies, partition=partition, series=series
    )
    written = versions.written()
    if written is None:
        return replace(inputs, unverified=["Everything: the model has no materialization."]), LastVerdict(
            VerdictCursor()
        )
    training = version_of(written)
    past = last_verdict(versions, training.storage_id)
    baseline = Baseline(log, model, training)
    pairing = Comparisons(log, model, training, past.bookmark.accepted_at, scored)
    comparisons = [c for (asset, reader), read in baseline.read.items() for c in pairing.of(asset, reader, read)]
    no_inputs = [] if baseline.read else [f"{model} has no inputs: declare its training data as a dependency."]
    return replace(
        inputs,
        trained_at=datetime.fromtimestamp(training.timestamp, UTC),
        training_run=training.run_id,
        acceptance=past.bookmark.acceptance,
        comparisons=comparisons,
        lineage=column_lineage(project.graph.upstream(model), log.instance, project),
        unverified=[*no_inputs, *pairing.unverified, *baseline.unverified],
    ), past
