"""Computes a model's verdict afresh from the event log, so that it never waits for a sensor."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import dagster as dg

from ....orchestration.definitions.project import KeyLike, Project
from ....orchestration.judging.results import table_of
from ....orchestration.store.column_lineage import column_lineage
from ....records.wording import listed
from ..inputs import ModelInputs
from ..records import LEVELS, LINKS, Verdict
from ..verdict import verdict_of
from .baseline import Baseline, ComparisonBuilder
from .event_log import EventLog, version_of
from .staleness import LastVerdict, last_verdict


def models_of(project: Project) -> list[str]:
    return [asset for asset, policy in project.policies.items() if policy.model]


def model_named(project: Project, key: KeyLike) -> str:
    name, models = project.name(key), models_of(project)
    if name not in models:
        known = f" The models are {listed(models)}." if models else ""
        raise ValueError(f"{name!r} isn't marked as a model: give it Policy(model=True).{known}")
    return name


def current_verdict(
    instance: dg.DagsterInstance, project: Project, model: str, partition: str | None = None, judge: str | None = None
) -> Verdict:
    """Computes the verdict on one partition of a model or, given none, the worst of its newest ones."""
    log = EventLog(instance, project)
    if partition:
        log.check_partition(model, partition)
    return worst_verdict(log, model, [partition] if partition else log.newest_partitions(model), judge=judge)[0]


def worst_verdict(
    log: EventLog, model: str, partitions: Sequence[str | None], scored: Collection[str] = (), judge: str | None = None
) -> tuple[Verdict, LastVerdict]:
    """Computes the worst verdict on these partitions, and gives its bookmark too. It asks `judge`, if named."""
    judge_named, judged = judge or log.project.settings.judge, []
    for inputs, last in (inputs_of(log, model, partition, scored) for partition in partitions):
        verdict = verdict_of(inputs, at=datetime.now(UTC))
        # An opinion stands for as long as the changes that it was given are the same, so each is paid for once.
        opinion = last.verdict.opinion if last.verdict and _change_keys(last.verdict) == _change_keys(verdict) else None
        if opinion and not opinion.failure and opinion.judge == judge_named:
            verdict = verdict.with_opinion(opinion)
        judged.append((verdict, inputs, last))
    verdict, inputs, last = max(judged, key=lambda entry: LEVELS.index(entry[0].level))
    if judge and verdict.changes and not verdict.opinion:
        from ..judge import opinion_of

        verdict = verdict.with_opinion(opinion_of(judge, inputs, verdict))
    return verdict, last


def _change_keys(verdict: Verdict) -> set[tuple[str, ...]]:
    return {(change.asset, change.column, change.kind, change.link) for change in verdict.changes}


def inputs_of(
    log: EventLog, model: str, partition: str | None, scored: Collection[str] = ()
) -> tuple[ModelInputs, LastVerdict]:
    """Reads what a verdict is computed from. `scored` names upstream partitions to compare beside the newest."""
    graph, versions, series = log.project.graph, log.versions(model, partition), log.series_of(model, partition)
    inputs = partial(ModelInputs, model=model, graph=graph, policies=log.project.policies, partition=partition)
    if (written := versions.written()) is None:
        return inputs(series=series, unverified=["Everything: the model has no materialization."]), LastVerdict()
    training, last = version_of(written), last_verdict(versions, written.storage_id)
    baseline = Baseline(log, model, training)
    gaps = [] if baseline.read else [f"{model} has no inputs: declare its training data as a dependency."]
    builder = ComparisonBuilder(log, model, training, last.accepted_at, scored, gaps)
    return inputs(
        series=series,
        trained_at=datetime.fromtimestamp(training.timestamp, UTC),
        training_run=training.run_id,
        acceptance=last.acceptance,
        comparisons=[c for (asset, reader), read in baseline.read.items() for c in builder.of(asset, reader, read)],
        lineage=column_lineage(graph.upstream(model), log.instance, log.project),
        unverified=gaps + baseline.unverified,
    ), last


def verdict_metadata(verdict: Verdict) -> dict[str, Any]:
    """Converts a verdict to the metadata that Dagster's UI shows."""
    risks = [{"path": r.path, "level": r.level, "link": LINKS[r.link], "next step": r.next_step} for r in verdict.risks]
    claims = [{"claim": c.text, "cites": " ".join(c.cites)} for c in verdict.opinion.claims] if verdict.opinion else []
    tables = {"risks": risks, "judge": claims, "unverified": [{"what": gap} for gap in verdict.unverified]}
    return {"verdict": verdict.level} | {name: table_of(rows) for name, rows in tables.items() if rows}
