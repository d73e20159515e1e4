"""Turns judgements in Dagster's log into what the tracker takes."""

from datetime import datetime, timedelta

import dagster as dg

from ....incidents.check_event import LATE, CheckEvent
from ....records.alerts.incident import Failure
from ....records.judgement import Judgement
from ....records.settings.checks import CHECK_PREFIX
from ...definitions.partitions import timeline_of
from ...definitions.project import Project
from ...store.events import JUDGEMENT, stored_in, time_of

UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, dg.DagsterEventLogInvalidForRun)
"""The errors that make us skip an event. Any other, such as an outage, ends the tick and so loses nothing."""
_UNDECLARED_FOR = timedelta(days=35)
"""The time without a result after which a check that no definition declares counts as removed."""


def own_judgement(event: dg.EventLogRecord, project: Project) -> Judgement | None:
    """Gives an outbox event's judgement, unless it is another code location's. Raises `UnreadableRecord`."""
    judgement = stored_in(event, JUDGEMENT, Judgement)
    return judgement if judgement and project.checks.get(judgement.asset) else None


def check_event_of(judgement: Judgement, event: dg.EventLogRecord, project: Project) -> CheckEvent:
    series, _ = series_and_start(project, judgement.asset, judgement.partition)
    by_hand = judgement.acceptance or judgement.withdraws
    run_id = event.run_id or (None if by_hand else judgement.run_id)  # The catch-up sensor speaks for the batch's run.
    return CheckEvent(judgement=judgement, seen_at=time_of(event), series=series, run_id=run_id)


def still_defined(failure: Failure, project: Project, now: datetime) -> bool:
    """Says whether the failure's asset and check are still in the project, so that a pass could end it."""
    ours, others = failure.check.removeprefix(CHECK_PREFIX), project.settings.other_checks
    if not failure.declared:
        return others and failure.asset in project.specs and now - failure.latest.seen_at < _UNDECLARED_FOR
    if failure.check == CHECK_PREFIX + LATE:
        return project.settings.late_data and failure.asset in project.policies
    return (others and (failure.asset, failure.check) in project.other_checks) or (
        ours != failure.check and ours in project.checks.get(failure.asset, ())
    )


def series_and_start(project: Project, asset: str, partition: str | None) -> tuple[str, datetime | None]:
    """Gives a partition's key without its time dimension, and its start if it has a time."""
    spec = project.specs.get(asset)
    try:
        timeline = timeline_of(spec.partitions_def if spec else None, partition)
    except ValueError:  # The key is of an earlier partitioning.
        timeline = None
    if timeline is None or partition is None:
        return partition or "", None
    return timeline.before + timeline.after, timeline.start_of(partition)
