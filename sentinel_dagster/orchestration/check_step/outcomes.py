"""Judges each batch of a check step against its history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

import dagster as dg

from ...records.batch import Acceptance, Batch
from ...records.checks import PROFILE_CHECKS
from ...records.finding import Finding, anomalies_of
from ...records.judgement import Judgement
from ...records.wording import counted
from ..definitions.partitions import Timeline, timeline_of
from ..definitions.project import Project
from ..store.events import CHECKPOINT, PROFILE, as_metadata, judgement_events
from ..store.history import History, read_history
from ..store.recent import last_written
from .judging import evaluate, judge_table
from .measuring import subject_of
from .results import Result, result_of
from .subject import Evaluation, Outcome, Subject


def judge_batches(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    checks: Sequence[str],
    partitions: Sequence[str | None],
) -> Iterator[tuple[str | None, Outcome]]:
    """In time order, so that each partition of a range is history to the next."""
    spec, policy = project.specs[asset], project.policies[asset]
    histories: dict[Timeline | None, History] = {}
    subjects = (subject_of(context, project, asset, partition, checks) for partition in partitions)
    for found in sorted(subjects, key=lambda subject: subject.batch.at):
        batch, timeline = found.batch, timeline_of(spec.partitions_def, found.batch.partition)
        history = histories.get(timeline) or (
            History()
            if list(checks) == ["model"]
            else read_history(context.instance, spec.key, batch, timeline, policy)
        )
        subject = replace(found, history=history.batches)
        evaluation = evaluate(subject)
        acceptance = batch.acceptance or (_inherited_acceptance(subject, evaluation.findings) if timeline else None)
        judged = _judged(batch, evaluation.findings, acceptance)
        if timeline:
            histories[timeline] = history.followed_by(judged, policy)
        events = [*evaluation.events, *_record(subject, judged, history)]
        yield batch.partition, Outcome(_results(subject, judged, evaluation, history), events, subject.materialization)


def _inherited_acceptance(subject: Subject, findings: Sequence[Finding]) -> Acceptance | None:
    """A rerun replaces its partition, but stays accepted as long as it looks like the batch that was."""
    failing = {anomaly.check for anomaly in anomalies_of(findings)}
    if not failing or not failing <= set(PROFILE_CHECKS):
        return None
    batch, key = subject.batch, subject.project.key(subject.asset)
    versions = last_written(subject.context.instance, key, batch.partition, limit=2)
    accepted = next((version for version in versions if version.acceptance), None)
    if accepted is None:
        return None
    just_before = accepted.model_copy(update={"at": batch.at - timedelta(seconds=1)})
    remaining = anomalies_of(judge_table(batch, [*subject.history, just_before], subject.policy))
    return None if failing & {anomaly.check for anomaly in remaining} else accepted.acceptance


def _judged(batch: Batch, findings: Sequence[Finding], acceptance: Acceptance | None) -> Batch:
    """An acceptance covers the batch itself. A model's verdict is about other assets, and may change after it."""
    own = tuple(finding for finding in findings if finding.check != "model")
    verdict = [finding for finding in findings if finding.check == "model"]
    judged = batch.model_copy(update={"findings": own, "acceptance": None})
    if acceptance and own:
        judged = judged.accepted(acceptance)
    return judged.model_copy(update={"findings": (*judged.findings, *verdict)})


def _record(subject: Subject, judged: Batch, history: History) -> Iterator[dg.AssetObservation]:
    if not (subject.materialization or subject.remeasured) and set(subject.checks) <= set(PROFILE_CHECKS):
        return
    beside = {PROFILE: as_metadata(judged.profile)} if subject.remeasured else {}
    if checkpoint := history.checkpoint():
        beside[CHECKPOINT] = as_metadata(checkpoint)
    key = subject.project.key(subject.asset)
    yield from judgement_events(subject.context.instance, key, Judgement.of(subject.asset, judged), beside)


def _results(subject: Subject, judged: Batch, evaluation: Evaluation, history: History) -> dict[str, Result]:
    graph = subject.project.graph
    at_risk = graph.downstream(subject.asset) if judged.anomalies else {}
    notes = list(judged.profile.notes)
    if history.unreadable:
        notes.append(f"Skipped {counted(len(history.unreadable), 'earlier record')}: {history.unreadable[-1]}.")
    return {
        check: result_of(
            [finding for finding in judged.findings if finding.check == check],
            at_risk=at_risk,
            graph=graph,
            notes=notes if check in PROFILE_CHECKS else (),
            extra=evaluation.metadata.get(check),
        )
        for check in subject.checks
    }
