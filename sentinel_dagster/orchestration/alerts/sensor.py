"""One tick."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from time import monotonic

import dagster as dg

from ...records.stored import UnreadableRecord
from ...records.wording import counted, listed
from ..definitions.project import Project
from ..internals import location_of
from ..store import sensor_state as ledgers
from ..store.feeds import glance
from ..store.sensor_state import Cursor, SensorState
from .deliver.dispatch import Dispatch
from .deliver.incidents_asset import show, status_line
from .deliver.sender import Clock
from .enrich.compose import Composer
from .enrich.lineage import Lineage
from .ingest.intake import Intake

TICK_BUDGET = 50
"""Seconds, of the 60 that Dagster allows."""
MAX_SLEEP = timedelta(minutes=5)
"""A full tick now and then finds a new channel, a removed asset, and an event that committed far out of order."""


def evaluate(context: dg.SensorEvaluationContext, project: Project, clock: Clock = lambda: datetime.now(UTC)) -> str:
    """Gives the sentence that the UI shows for the tick."""
    deadline, now, instance = monotonic() + TICK_BUDGET, clock(), context.instance
    cursor, seen, preview = _cursor(context), glance(instance), _is_preview(context)
    if cursor and cursor.glance == seen and now < cursor.wake_at and not preview:
        return cursor.status

    ledger = _ledger(context, project, cursor, now)
    lineage = Lineage(instance, project)
    intake = Intake(instance, project, ledger, lineage, now)
    intake.run()
    for problem in intake.problems:
        context.log.error(problem)
    dispatch = Dispatch(instance, project, ledger, context.log, clock)
    if preview:
        return _preview(dispatch.pending(now), ledger)

    dispatch.queue(intake.outside_outbox)
    if any(dispatch.pending(now).values()):
        # Whatever a tick that is killed has sent, the next then repeats under the same ids.
        ledgers.save(instance, ledger, project, now)
    composer = Composer(instance, project, lineage, now, alone=set(ledgers.names(instance)) <= {ledger.name})
    try:
        delivered = dispatch.deliver(composer.compose, now, deadline)
        show(instance, ledger, now)
        dispatch.close_finished(now)
    finally:
        ledgers.save(instance, ledger, project, now)

    wake_at = now if intake.behind else min([*dispatch.next_turns(now), *_appointments(ledger, now)])
    cursor = Cursor(ledger=ledger.name, glance=seen, wake_at=wake_at, status=status_line(ledger))
    context.update_cursor(json.dumps(cursor.pack()))
    return (f"Sent {counted(delivered, 'message')}. " if delivered else "") + cursor.status


def _is_preview(context: dg.SensorEvaluationContext) -> bool:
    """The daemon passes the times of the sensor's past, and a test has no code location. A preview is neither."""
    timeless = context.last_sensor_start_time is None and context.last_tick_completion_time is None
    return timeless and location_of(context) is not None


def _preview(pending: dict[str, list[str]], ledger: SensorState) -> str:
    plans = [f"{channel} would get {listed(messages)}." for channel, messages in pending.items() if messages]
    return " ".join(["Preview: nothing was sent.", status_line(ledger), *plans])


def _cursor(context: dg.SensorEvaluationContext) -> Cursor | None:
    """People can edit it in the UI. Nothing is lost without it."""
    with suppress(UnreadableRecord):
        return Cursor.unpack(ledgers.parsed(context.cursor))
    return None


def _ledger(context: dg.SensorEvaluationContext, project: Project, cursor: Cursor | None, now: datetime) -> SensorState:
    if location := location_of(context):
        name = f"{location}/{context.repository_name}"
    else:
        name = cursor.ledger if cursor else ledgers.default_name(project)
    try:
        return ledgers.load(context.instance, name) or ledgers.new_ledger(name, now)
    except UnreadableRecord as error:
        context.log.error(f"Starting afresh from the last day's events, so alerts may repeat: {error}.")
        return ledgers.new_ledger(name, now)


def _appointments(ledger: SensorState, now: datetime) -> list[datetime]:
    return [
        now + MAX_SLEEP,
        *(now for incident in ledger.incidents.values() if incident.held_since),
        *(silence.until for silence in ledger.silences.values()),
        *(watch.at for watch in ledger.watches.values()),
    ]
