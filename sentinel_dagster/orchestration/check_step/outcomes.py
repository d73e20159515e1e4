"""Judges each batch of a check step against its history."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import dagster as dg

from ...records.batch import Acceptance, Batch, Window
from ...records.finding import Finding, anomalies_of
from ...records.judgement import Judgement
from ...records.settings.checks import PROFILE_CHECKS
from ...records.wording import counted
from ..definitions.partitions import Timeline, timeline_of
from ..store.events import CHECKPOINT, PROFILE, as_metadata, judgement_events, time_of
from ..store.history import History, read_history
from ..store.recent import last_written
from .judging import evaluate, holds_table, judge_table
from .results import result_of
from .slicing import Slicer
from .subject import Evaluation, Outcome, Result, Subject

MAX_UNJUDGED = 10
"""So many batches that ran without their checks are judged before they become history."""


def judge_batches(subjects: Iterable[Subject]) -> Iterator[Outcome]:
    """Judges batches of one asset, in time order, so that each partition of a range is history to the next."""
    histories: dict[Timeline | None, History] = {}
    slicer = Slicer()
    for subject in sorted(subjects, key=lambda subject: subject.batch.at):
        batch = subject.batch
        earlier = _standing(subject)
        results = _results(replace(subject, checks=earlier), batch, Evaluation(()), History())
        if not (checks := [check for check in subject.checks if check not in earlier]):
            yield Outcome(batch.partition, results, materialization=subject.materialization)
            continue
        timeline = timeline_of(subject.project.specs[subject.asset].partitions_def, batch.partition)
        if timeline:
            batch = batch.model_copy(update={"window": _window(subject, timeline)})
            subject = replace(subject, batch=batch)
        history = histories.get(timeline) or (History() if checks == ["model"] else _history(subject, timeline))
        subject = replace(subject, checks=checks, history=history.batches)
        evaluation = evaluate(subject)
        acceptance = batch.acceptance or (_inherited_acceptance(subject, evaluation.findings) if timeline else None)
        judged = slicer.located(subject, _judged(batch, evaluation.findings, acceptance))
        if timeline:
            histories[timeline] = history.followed_by(judged, subject.policy)
        beside = {PROFILE: as_metadata(judged.profile)} if subject.remeasured else {}
        if checkpoint := history.checkpoint():
            beside[CHECKPOINT] = as_metadata(checkpoint)
        exists = batch.storage_id or batch.run_id or subject.remeasured or not set(checks) <= set(PROFILE_CHECKS)
        yield Outcome(
            batch.partition,
            results | _results(subject, judged, evaluation, history),
            Judgement.of(subject.asset, judged) if exists else None,
            beside,
            evaluation.events,
            subject.materialization,
        )


def events_of(instance: dg.DagsterInstance, key: dg.AssetKey, outcome: Outcome) -> list[dg.AssetObservation]:
    """Gives the observations that record an outcome in the asset's history, and put it before the sensor."""
    judged = judgement_events(instance, key, outcome.judgement, outcome.beside) if outcome.judgement else ()
    return [*outcome.events, *judged]


def _standing(subject: Subject) -> list[str]:
    """Gives the checks whose findings stand, because this same run made them, or left the table as it was."""
    context = subject.context
    is_own = isinstance(context, dg.AssetCheckExecutionContext) and subject.batch.run_id == context.run.run_id
    stand = (subject.reused or is_own) and not subject.remeasured
    found = {finding.check for finding in subject.batch.findings if stand}
    return [check for check in subject.checks if check in found and check in PROFILE_CHECKS]


def _window(subject: Subject, timeline: Timeline) -> Window:
    """As of when the table was measured, which is now unless an event holds its profile."""
    event = None if subject.remeasured else subject.materialization
    measured = time_of(event) if event else datetime.now(UTC)
    return Window(elapsed=timeline.elapsed(subject.batch.partition or "", measured), days=timeline.days)


def _history(subject: Subject, timeline: Timeline | None) -> History:
    """Reads the history, and judges afresh the batches that would otherwise teach unseen.

    Those are the ones since the last that was judged, and those that passed by an acceptance that was just withdrawn.
    """
    policy = subject.policy
    history = read_history(
        subject.context.instance, subject.project.key(subject.asset), subject.batch, timeline, policy
    )
    batches = list(history.batches)
    last = max((n for n, batch in enumerate(batches) if batch.findings or batch.acceptance), default=len(batches))
    newest = max((batch.storage_id or 0 for batch in batches), default=0)
    undone = [n + 1 for n, batch in enumerate(batches) if (batch.withdrawal_id or 0) > newest]
    for n in range(min([max(last + 1, len(batches) - MAX_UNJUDGED), *undone]), len(batches)):
        if holds_table(batches[n]):
            batches[n] = _judged(batches[n], judge_table(batches[n], batches[:n], policy), batches[n].acceptance)
    return replace(history, batches=batches)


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
    still = _judged(batch, [anomaly for anomaly in remaining if anomaly.check in failing], accepted.acceptance)
    return None if any(finding.resolution == "accepted" for finding in still.findings) else accepted.acceptance


def _judged(batch: Batch, findings: Sequence[Finding], acceptance: Acceptance | None) -> Batch:
    """An acceptance covers the batch itself. A model's verdict is about other assets, and may change after it."""
    own = tuple(finding for finding in findings if finding.check != "model")
    verdict = [finding for finding in findings if finding.check == "model"]
    judged = batch.model_copy(update={"findings": own, "acceptance": None})
    if acceptance and own:
        judged = judged.accepted(acceptance)
    return judged.model_copy(update={"findings": (*judged.findings, *verdict)})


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
