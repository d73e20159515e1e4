"""How one check's failure goes on, and how it ends."""

from collections.abc import Sequence
from datetime import datetime

from ..records.finding import Finding
from ..records.incident import FailedBatch, Failure
from ..records.notification import Ending
from .check_event import CheckEvent


def new_failure(check_event: CheckEvent, check: str, anomalies: Sequence[Finding]) -> Failure:
    judgement = check_event.judgement
    failed = FailedBatch(
        findings=tuple(finding.model_copy(update={"evidence": {}}) for finding in anomalies),
        at=judgement.at,
        seen_at=check_event.seen_at,
        partition=judgement.partition,
        run_id=judgement.run_id,
    )
    return Failure(
        asset=judgement.asset,
        check=check,
        series=check_event.series,
        latest=failed,
        storage_id=judgement.storage_id,
        flagged={} if judgement.partition is None else {judgement.partition: check_event.seen_at},
    )


def continued(failure: Failure, again: Failure) -> Failure:
    """A backfill may go newest first, so the latest batch is not always the last one seen."""
    latest = again.latest if failure.ending or again.latest.at >= failure.latest.at else failure.latest
    worst = max(latest, again.worst, failure.worst, key=lambda failed: failed.severity)
    return failure.model_copy(
        update={
            "latest": latest,
            "peak": None if worst is latest else worst,
            "flagged": failure.flagged | again.flagged,
            "ending": None,
            "ended_at": None,
        }
    )


def after_pass(failure: Failure, check_event: CheckEvent, passes: Sequence[Finding], now: datetime) -> Failure:
    """A pass clears its own partition, and ends the failure unless a later batch is still failing."""
    partition, latest = check_event.judgement.partition, failure.latest
    comparable = (partition is None) == (latest.partition is None)
    if comparable and check_event.series != failure.series:
        return failure
    if partition in failure.flagged:
        flagged = {key: seen_at for key, seen_at in failure.flagged.items() if key != partition}
        failure = failure.model_copy(update={"flagged": flagged})
    if failure.ending or (comparable and check_event.judgement.at < latest.at):
        return failure
    return ended(failure, _ending(check_event, passes), now)


def ended(failure: Failure, ending: Ending, now: datetime) -> Failure:
    return failure.model_copy(update={"ending": ending, "ended_at": now})


def _ending(check_event: CheckEvent, passes: Sequence[Finding]) -> Ending:
    if check_event.judgement.acceptance:
        return "accepted"
    return next((finding.resolution for finding in passes if finding.resolution), "recovered")
