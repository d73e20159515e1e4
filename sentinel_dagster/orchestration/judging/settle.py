"""The second stage of the path: judges batches against their history. It writes nothing, and so can be repeated."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import dagster as dg

from ...records.batch import Acceptance, Batch, Window
from ...records.finding import Finding, anomalies_of
from ...records.settings.checks import CHECKS, DATA_CHECKS, PROFILE_CHECKS
from ...records.wording import counted
from ..definitions.partitions import Timeline, timeline_of
from ..definitions.project import Project
from ..guard import guarded
from ..store.events import time_of
from ..store.history import History, read_history
from ..store.recent import last_written
from .acquire import POSTPONED, Acquired, Measurement
from .deploys import with_code, with_deploys
from .evaluate import evaluate, holds_table, judge_table
from .publish import Settled
from .results import results_of
from .slicing import Slicer
from .subject import Evaluation, Subject
from .watching import Watcher

MAX_UNJUDGED = 10
"""The most batches that ran without their checks and are judged before they serve as history."""


def settle(
    instance: dg.DagsterInstance,
    log: logging.Logger,
    project: Project,
    asset: str,
    batches: Sequence[Acquired],
    checks: Sequence[str],
) -> list[Settled]:
    """Judges batches of one asset in time order, so that each partition of a range is history to the next.

    It never raises. A batch that can't be judged gets warnings that name the cause.
    """
    judge, settled = _Judge(), []
    for acquired in sorted(batches, key=lambda each: each.stored.at):
        subject = Subject(
            instance=instance,
            log=log,
            project=project,
            asset=asset,
            checks=checks,
            batch=acquired.stored,
            materialization=acquired.materialization,
        )
        with guarded(log, f"check {asset}", subject.policy) as attempt:
            settled.append(judge.settle(subject, acquired))
        if attempt.cause:
            settled.append(Settled.failed(acquired, checks, f"The check could not run. {attempt.cause}."))
    return settled


@dataclass
class _Judge:
    """Holds what the batches of one call share: their histories, and the allowance for finding suspect rows."""

    histories: dict[Timeline, History] = field(default_factory=dict)
    slicer: Slicer = field(default_factory=Slicer)
    watcher: Watcher = field(default_factory=Watcher)

    def settle(self, subject: Subject, acquired: Acquired) -> Settled:
        stored, measurement, checks = acquired.stored, acquired.measurement, subject.checks
        # A feature's check may depend on more than the batch, so its findings never stand.
        due = [check for check in checks if measurement or check not in PROFILE_CHECKS or not acquired.is_judged(check)]
        if not due:
            return Settled(acquired, stored, results_of(stored, checks, subject.asset, subject.project))
        if measurement and (problem := _would_lose_profile(stored, measurement)):
            return Settled.failed(acquired, checks, problem)

        timeline = timeline_of(subject.project.specs[subject.asset].partitions_def, stored.partition)
        subject = replace(subject, checks=due, batch=_as_measured(acquired, timeline))
        history = self._history(subject, timeline)
        subject = with_code(replace(subject, history=history.batches))
        evaluation = _evaluated(subject, measurement)
        evaluation = replace(evaluation, findings=with_deploys(subject, evaluation.findings))
        acceptance = subject.batch.acceptance or (_inherited(subject, evaluation.findings) if timeline else None)
        judged, confirmations = self.watcher.watched(subject, _judged(subject.batch, evaluation.findings, acceptance))
        judged = self.slicer.located(subject, judged, acquired)
        standing = (finding for finding in stored.findings if finding.check not in due)
        judged = judged.model_copy(update={"findings": (*standing, *judged.findings), "acceptance": acceptance})
        if timeline:
            self.histories[timeline] = history.followed_by(judged, subject.policy)

        skipped = history.unreadable
        notes = [f"Skipped {counted(len(skipped), 'earlier record')}: {skipped[-1]}."] if skipped else []
        results = results_of(judged, checks, subject.asset, subject.project, notes, evaluation.metadata)
        return Settled(acquired, judged, results, [*evaluation.events, *confirmations], history.upkeep())

    def _history(self, subject: Subject, timeline: Timeline | None) -> History:
        if timeline and timeline in self.histories:
            return self.histories[timeline]
        if not any(CHECKS[check].uses_history for check in subject.checks):
            return History()
        key = subject.project.key(subject.asset)
        history = read_history(subject.instance, key, subject.batch, timeline, subject.policy)
        return replace(history, batches=_all_judged(subject, history.batches))


def _would_lose_profile(stored: Batch, measurement: Measurement) -> str | None:
    """Gives the problem of a failed second reading, which must not replace what the first one found."""
    was_measured = stored.findings and holds_table(stored.profile)
    return (
        next(iter(measurement.profile.problems.values()), None)
        if was_measured and not holds_table(measurement.profile)
        else None
    )


def _as_measured(acquired: Acquired, timeline: Timeline | None) -> Batch:
    """Gives the batch with its newest profile, and with the share of its time partition that had passed by then."""
    batch, event, measurement = acquired.stored, acquired.materialization, acquired.measurement
    if measurement and measurement.profile != batch.profile:
        batch, event = batch.model_copy(update={"profile": measurement.profile, "acceptance": None}), None
    if timeline is None:
        return batch
    elapsed = timeline.elapsed(batch.partition or "", time_of(event) if event else datetime.now(UTC))
    return batch.model_copy(update={"window": Window(elapsed=elapsed, days=timeline.days)})


def _evaluated(subject: Subject, measurement: Measurement | None) -> Evaluation:
    """Runs the checks. Those whose table is to be read later get a finding that stands in until then."""
    if not (measurement and measurement.postponed):
        return evaluate(subject)
    waiting = [check for check in subject.checks if check in DATA_CHECKS]
    reason = subject.batch.profile.problems[DATA_CHECKS[0]]
    state = {"rule": POSTPONED} | (
        {"status": "unchecked", "severity": None} if measurement.postponed == "unchecked" else {}
    )
    findings = [Finding.unknown(check, reason).model_copy(update=state) for check in waiting]
    others = evaluate(replace(subject, checks=[check for check in subject.checks if check not in waiting]))
    return Evaluation.joined([Evaluation(findings), others])


def _all_judged(subject: Subject, history: Sequence[Batch]) -> list[Batch]:
    """Judges the earlier batches that would otherwise teach though they may be bad.

    Those are the ones since the last that was judged, and those that passed by an acceptance that was just withdrawn.
    """
    batches = list(history)
    last = max((n for n, batch in enumerate(batches) if batch.findings or batch.acceptance), default=len(batches))
    newest = max((batch.storage_id or 0 for batch in batches), default=0)
    undone = [n + 1 for n, batch in enumerate(batches) if (batch.withdrawal_id or 0) > newest]
    for n in range(min([max(last + 1, len(batches) - MAX_UNJUDGED), *undone]), len(batches)):
        if holds_table((batch := batches[n]).profile):
            batches[n] = _judged(batch, judge_table(batch, batches[:n], subject.policy), batch.acceptance)
    return batches


def _inherited(subject: Subject, findings: Sequence[Finding]) -> Acceptance | None:
    """Gives the acceptance of a partition's earlier run, which holds for a rerun as long as that looks the same."""
    failing = {anomaly.check for anomaly in anomalies_of(findings)}
    if not failing or not failing <= set(PROFILE_CHECKS):
        return None
    batch, key = subject.batch, subject.project.key(subject.asset)
    versions = last_written(subject.instance, key, batch.partition, limit=2)
    accepted = next((version for version in versions if version.acceptance), None)
    if accepted is None:
        return None
    just_before = accepted.model_copy(update={"at": batch.at - timedelta(seconds=1)})
    remaining = anomalies_of(judge_table(batch, [*subject.history, just_before], subject.policy))
    still = _judged(batch, [anomaly for anomaly in remaining if anomaly.check in failing], accepted.acceptance)
    return None if any(finding.resolution == "accepted" for finding in still.findings) else accepted.acceptance


def _judged(batch: Batch, findings: Sequence[Finding], acceptance: Acceptance | None) -> Batch:
    """Gives the batch with these findings, of which those that an acceptance covers pass."""
    covered = tuple(finding for finding in findings if CHECKS[finding.check].covered_by_acceptance)
    others = [finding for finding in findings if not CHECKS[finding.check].covered_by_acceptance]
    judged = batch.model_copy(update={"findings": covered, "acceptance": None})
    if acceptance and covered:
        judged = judged.accepted(acceptance)
    return judged.model_copy(update={"findings": (*judged.findings, *others)})
