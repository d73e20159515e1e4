"""Decides how one check's failure goes on with each new result, and when it ends."""

from collections.abc import Sequence
from datetime import datetime

from ..records.alerts.incident import FailedBatch, Failure
from ..records.alerts.notification import Ending
from ..records.batch import Acceptance
from ..records.finding import Finding, Severity, anomalies_of
from ..records.judgement import Judgement
from ..records.settings.checks import DATA_CHECKS, check_named
from .check_event import CheckEvent
from .repeats import Outcome

MAX_ALSO = 100
_UNJUDGED_RULES = {"skipped", "excused", "no_table"}
"""The rules whose findings judge nothing, and pass only so that Dagster shows no failure."""
_RULES_WITHOUT_HISTORY = {"empty", "min_rows", "max_null_rate", "all_null", "max_seconds", "min", "max"}
"""The rules that need no history, so that a check applies them even while it is learning."""


def new_failure(
    check_event: CheckEvent, check: str, anomalies: Sequence[Finding], previous_id: int | None = None
) -> Failure:
    judgement = check_event.judgement
    failed = FailedBatch(
        findings=tuple(map(_without_evidence, anomalies)),
        at=judgement.at,
        seen_at=check_event.seen_at,
        partition=judgement.partition,
        run_id=judgement.run_id,
        storage_id=judgement.storage_id,
        previous_id=previous_id,
    )
    return Failure(
        asset=judgement.asset,
        check=check,
        series=check_event.series,
        latest=failed,
        storage_id=judgement.storage_id,
        flagged={} if judgement.partition is None else {judgement.partition: check_event.seen_at},
        declared=check_event.declared,
        told=(),
    )


def narrowed(failure: Failure, findings: Sequence[Finding], origin: str | None) -> Failure:
    """Gives a failure with only some of its latest findings, which blame `origin`."""
    latest = failure.latest.model_copy(update={"findings": tuple(findings)})
    return failure.model_copy(update={"latest": latest, "origin": None if origin == failure.asset else origin})


def without(failure: Failure, findings: Sequence[Finding]) -> Failure | None:
    """Takes back some findings of which nobody was told. It gives None if nothing is left."""
    subjects = {finding.subject for finding in findings}
    kept = [finding for finding in failure.latest.findings if finding not in findings]
    left = anomalies_of([*kept, *(finding for finding in failure.told or () if finding.subject in subjects)])
    # If all that it told of has passed, it still has to end with a message.
    return narrowed(failure, left or failure.told or (), failure.origin) if left or failure.told else None


def is_known(finding: Finding, known: Sequence[Finding], *, same_rule: bool = False) -> bool:
    """Says whether some findings already have this one's fault, at least as badly."""
    return any(
        each.subject == finding.subject
        and (each.severity or Severity.LOW) >= (finding.severity or Severity.LOW)
        and each.status == finding.status
        and (each.rule == finding.rule or not same_rule)
        for each in known
    )


def continued(failure: Failure, again: Failure) -> Failure:
    """Adds one more failed batch to a failure. A batch that could not be measured never hides one that was."""
    if again.latest.unmeasured and not (failure.latest.unmeasured or failure.ending):
        return failure
    if failure.latest.unmeasured and not again.latest.unmeasured:
        return again
    # A backfill may go newest first, so the latest batch is not always the last one seen.
    is_earlier = _is_earlier(again.latest.partition, again.latest.at, again.storage_id, failure)
    latest = failure.latest if is_earlier and not failure.ending else again.latest
    worst = max(latest, again.worst, failure.worst, key=lambda failed: failed.severity)
    return failure.model_copy(
        update={
            "latest": latest,
            "peak": None if worst is latest else worst,
            "flagged": failure.flagged | again.flagged,
            "told": failure.latest.findings if failure.told is None else failure.told,
            "recalled": (failure.recalled and repeats(again, failure)) or (again.recalled and bool(failure.ending)),
            "ending": None,
            "ended_at": None,
            "cleared_at": None,
            "cleared_id": None,
        }
    )


def after_result(
    failure: Failure,
    event: CheckEvent,
    findings: Sequence[Finding],
    now: datetime,
    elsewhere: Sequence[Finding],
    *,
    is_aside: bool,
) -> Failure:
    """Updates a failure with a result of its check. `elsewhere` holds its anomalies, which are about other things.

    Only a real pass counts. It clears its own partition. It ends the failure if it is of the failed batch, or of a
    later one. `is_aside` rules the latter out: the batch is of the same backfill, or an old one that was read again.
    """
    judgement, latest = event.judgement, failure.latest
    comparable = (judgement.partition is None) == (latest.partition is None)
    if comparable and event.series != failure.series:
        return failure
    if (minor := anomalies_of(f for f in findings if f not in elsewhere)) and not latest.unmeasured:
        milder = new_failure(event, failure.check, minor).model_copy(update={"flagged": {}})
        return failure if failure.ending else continued(failure, milder)
    accepted = all(_covered(anomaly, judgement.acceptance) for anomaly in latest.findings)
    if not (accepted or all(_cleared(anomaly, findings, judgement) for anomaly in latest.findings)):
        return failure
    if judgement.partition in failure.flagged:
        flagged = {key: seen_at for key, seen_at in failure.flagged.items() if key != judgement.partition}
        failure = failure.model_copy(update={"flagged": flagged})
    rerun = judgement.partition is not None and judgement.partition == latest.partition
    is_earlier = _is_earlier(judgement.partition, judgement.at, judgement.storage_id, failure)
    is_later = not (is_earlier or (is_aside and judgement.partition is not None))
    if failure.ending or (comparable and not (rerun or is_later)):
        return failure
    resolution = next((finding.resolution for finding in findings if finding.resolution), None)
    is_new = (judgement.storage_id or 0) > (latest.storage_id or 0)
    cleared = {"cleared_at": event.seen_at, "cleared_id": judgement.storage_id if is_new else None}
    return ended(failure.model_copy(update=cleared), "accepted" if accepted else resolution or "recovered", now)


def ended(failure: Failure, ending: Ending, now: datetime) -> Failure:
    return failure.model_copy(update={"ending": ending, "ended_at": now})


def repeats(failure: Failure, earlier: Failure) -> bool:
    """Says whether a rerun shows only what is known: the same fault, no worse, in a partition that stayed flagged."""
    known = {_fault(finding) for batch in (earlier.latest, earlier.worst) for finding in batch.findings}
    return (
        failure.key == earlier.key
        and failure.latest.partition in earlier.flagged
        and failure.latest.severity <= earlier.worst.severity
        and known.issuperset(map(_fault, failure.latest.findings))
    )


def outcome_of(findings: Sequence[Finding]) -> Outcome | None:
    """Sums up one check's findings. None means that the check did not judge the batch."""
    statuses = {finding.status for finding in findings if finding.failed or finding.rule not in _UNJUDGED_RULES}
    if "fail" in statuses:
        return "fail"
    if "unknown" in statuses:
        return "unknown"
    return "pass" if statuses & {"pass", "learning"} else None


def _is_earlier(partition: str | None, at: datetime, storage_id: int | None, failure: Failure) -> bool:
    """Says whether a batch comes before a failure. Storage ids decide where they can, since a clock may jump back."""
    if partition == failure.latest.partition and storage_id and failure.storage_id and check_named(failure.check):
        return storage_id < failure.storage_id
    return at < failure.latest.at


def _without_evidence(finding: Finding) -> Finding:
    """Drops the evidence, which is large, but for the other columns that the finding stands for."""
    also = finding.evidence.get("also")
    return finding.replace(evidence={"also": also[:MAX_ALSO]} if also else {})


def _fault(finding: Finding) -> tuple[str, str | None, str | None]:
    return finding.rule, finding.column, finding.segment


def _covered(anomaly: Finding, acceptance: Acceptance | None) -> bool:
    return acceptance is not None and (acceptance.covers(anomaly) or _covered(anomaly, acceptance.earlier))


def _cleared(anomaly: Finding, findings: Sequence[Finding], judgement: Judgement) -> bool:
    """Says whether some findings show that an anomaly is over, and don't just leave it unjudged."""
    if anomaly.status == "unknown":  # Any sign that the table was measured will do, also in another check of it.
        beside = [f for f in judgement.findings if f.check in DATA_CHECKS and anomaly.check in DATA_CHECKS]
        return any(f.status in ("pass", "fail", "learning") and f.rule != "no_table" for f in (*findings, *beside))

    def judges(finding: Finding) -> bool:
        if finding.status == "learning":
            return anomaly.rule in _RULES_WITHOUT_HISTORY
        return finding.status in ("pass", "fail") and finding.rule not in _UNJUDGED_RULES and not finding.watched

    # A check may judge one column, segment or budget and not another, so the nearest findings decide.
    same_subject = [f for f in findings if _fault(f)[1:] == _fault(anomaly)[1:]]
    same_rule = [f for f in same_subject if f.rule == anomaly.rule and f.metric == anomaly.metric]
    same_metric = [f for f in same_subject if f.metric == anomaly.metric]
    return any(map(judges, same_rule or same_metric or same_subject or findings))
