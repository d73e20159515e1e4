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
from ..store import sensor_state
from ..store.feeds import fingerprint
from ..store.sensor_state import Cursor, SensorState
from .deliver.dispatch import Dispatcher
from .deliver.incidents_asset import show, status_line
from .deliver.sender import Clock
from .enrich.compose import Composer
from .ingest.ingester import Ingester
from .lineage import Lineage

TICK_BUDGET = 50
"""Seconds, of the 60 that Dagster allows."""
MAX_SLEEP = timedelta(minutes=5)
"""A full tick now and then finds a new channel, a removed asset, and an event that committed far out of order."""


def evaluate(context: dg.SensorEvaluationContext, project: Project, clock: Clock = lambda: datetime.now(UTC)) -> str:
    """Gives the sentence that the UI shows for the tick."""
    deadline, now, instance = monotonic() + TICK_BUDGET, clock(), context.instance
    cursor, seen, preview = _cursor(context), fingerprint(instance), _is_preview(context)
    if cursor and cursor.glance == seen and now < cursor.wake_at and not preview:
        return cursor.status

    state = _state(context, project, cursor, now)
    lineage = Lineage(instance, project)
    ingester = Ingester(instance, project, state, lineage, now)
    ingester.run()
    for problem in ingester.problems:
        context.log.error(problem)
    dispatcher = Dispatcher(instance, project, state, context.log, clock)
    if preview:
        return _preview(dispatcher.pending(now), state)

    dispatcher.queue(ingester.outside_outbox)
    if any(dispatcher.pending(now).values()):
        # Whatever a tick that is killed has sent, the next then repeats under the same ids.
        sensor_state.save(instance, state, project, now)
    composer = Composer(instance, project, lineage, now, alone=set(sensor_state.names(instance)) <= {state.name})
    try:
        delivered = dispatcher.deliver(composer.compose, now, deadline)
        show(instance, state, now)
        dispatcher.close_finished(now)
    finally:
        sensor_state.save(instance, state, project, now)

    wake_at = now if ingester.behind else min([*dispatcher.next_send_times(now), *_wake_times(state, now)])
    cursor = Cursor(ledger=state.name, glance=seen, wake_at=wake_at, status=status_line(state))
    context.update_cursor(json.dumps(cursor.pack()))
    return (f"Sent {counted(delivered, 'message')}. " if delivered else "") + cursor.status


def _is_preview(context: dg.SensorEvaluationContext) -> bool:
    """The daemon passes the times of the sensor's past, and a test has no code location. A preview is neither."""
    timeless = context.last_sensor_start_time is None and context.last_tick_completion_time is None
    return timeless and location_of(context) is not None


def _preview(pending: dict[str, list[str]], state: SensorState) -> str:
    plans = [f"{channel} would get {listed(messages)}." for channel, messages in pending.items() if messages]
    return " ".join(["Preview: nothing was sent.", status_line(state), *plans])


def _cursor(context: dg.SensorEvaluationContext) -> Cursor | None:
    """People can edit it in the UI. Nothing is lost without it."""
    with suppress(UnreadableRecord):
        return Cursor.unpack(sensor_state.parsed(context.cursor))
    return None


def _state(context: dg.SensorEvaluationContext, project: Project, cursor: Cursor | None, now: datetime) -> SensorState:
    if location := location_of(context):
        name = f"{location}/{context.repository_name}"
    else:
        name = cursor.ledger if cursor else sensor_state.default_name(project)
    try:
        return sensor_state.load(context.instance, name) or sensor_state.new_state(name, now)
    except UnreadableRecord as error:
        context.log.error(f"Starting afresh from the last day's events, so alerts may repeat: {error}.")
        return sensor_state.new_state(name, now)


def _wake_times(state: SensorState, now: datetime) -> list[datetime]:
    return [
        now + MAX_SLEEP,
        *(now for incident in state.incidents.values() if incident.held_since),
        *(silence.until for silence in state.silences.values()),
        *(timer.at for timer in state.watches.values()),
    ]
