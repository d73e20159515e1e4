"""One tick: reads the new events, delivers what is due, and saves the state."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from time import monotonic

import dagster as dg

from ...records.stored import Stored, UnreadableRecord
from ...records.wording import counted, listed
from ..definitions.project import Project
from ..internals import location_of
from ..store.event_state_store import EventStateStore
from ..store.sensor_state import LOOKBACK, SensorState
from ..store.state_store import StateStore, find_state
from .deliver.dispatch import Dispatcher
from .deliver.incidents_asset import show, status_line
from .deliver.sender import Clock
from .enrich.compose import Composer
from .ingest.ingester import Ingester, events_fingerprint
from .lineage import Lineage

TICK_BUDGET = 50
"""Seconds, of the 60 that Dagster allows."""
MAX_SLEEP = timedelta(minutes=5)
"""A full tick now and then finds a new channel, a removed asset, and an event that committed far out of order."""


class Cursor(Stored):
    """Says when the state is worth loading. People can edit it in the UI, so nothing is lost without it."""

    ledger: str
    """The state's name."""
    glance: str
    """The newest events' fingerprint. While it holds, there is nothing to do until `wake_at`."""
    wake_at: datetime
    status: str
    progress: str = ""
    """As `StateStore.progress`."""


def evaluate(context: dg.SensorEvaluationContext, project: Project, clock: Clock = lambda: datetime.now(UTC)) -> str:
    """Runs one tick, and gives the sentence that the UI shows for it."""
    deadline, now, instance = monotonic() + TICK_BUDGET, clock(), context.instance
    cursor, seen, preview = _cursor(context), events_fingerprint(instance, project), _is_preview(context)
    if cursor and cursor.glance == seen and now < cursor.wake_at and not preview:
        return cursor.status

    store = EventStateStore(instance, cursor.progress if cursor else "")
    state = _load(context, store, project, cursor, now)
    lineage = Lineage(instance, project)
    ingester = Ingester(instance, project, state, lineage, now, context.log.error)
    ingester.run()
    dispatcher = Dispatcher(instance, project, state, context.log, clock)
    pending = dispatcher.pending(now)
    if preview:
        state.pack_incidents(lambda incident: None)
        plans = [f"{channel} would get {listed(messages)}." for channel, messages in pending.items() if messages]
        return " ".join(["Preview: nothing was sent.", status_line(state), *plans])

    dispatcher.queue(ingester.outside_outbox)
    dispatcher.queue_summaries(ingester.run_summaries, now)
    if any(pending.values()):
        # Whatever a tick that is killed has sent, the next then repeats under the same ids.
        unpacked = list(state.incidents)
        state.pack_incidents(lambda incident: 0)
        _save(store, state, project, now)
        state.unpack_incidents(unpacked, context.log.error)
    composer = Composer(instance, project, lineage, now, alone=lambda: _is_alone(store, state))
    try:
        delivered = dispatcher.deliver(composer.compose, now, deadline)
        touched = dict(state.incidents)
        send_times = dispatcher.pack(now)
        show(instance, project, state, touched, now)
    finally:
        _save(store, state, project, now)

    busy = ingester.behind or any(incident.held_since for incident in touched.values())
    wake_at = now if busy else min([*send_times, *_wake_times(state, now)])
    cursor = Cursor(ledger=state.name, glance=seen, wake_at=wake_at, status=status_line(state), progress=store.progress)
    context.update_cursor(json.dumps(cursor.pack()))
    return (f"Sent {counted(delivered, 'message')}. " if delivered else "") + cursor.status


def _is_preview(context: dg.SensorEvaluationContext) -> bool:
    """The daemon passes the times of the sensor's past, and a test has no code location. A preview is neither."""
    timeless = context.last_sensor_start_time is None and context.last_tick_completion_time is None
    return timeless and location_of(context) is not None


def _cursor(context: dg.SensorEvaluationContext) -> Cursor | None:
    with suppress(UnreadableRecord):
        return Cursor.from_text(context.cursor)
    return None


def _load(
    context: dg.SensorEvaluationContext, store: StateStore, project: Project, cursor: Cursor | None, now: datetime
) -> SensorState:
    """Gives the code location's state. One that was renamed takes over the state that knows its assets."""
    if location := location_of(context):
        name = f"{location}/{context.repository_name}"
    else:  # As in a test.
        name = cursor.ledger if cursor else sha256("\n".join(sorted(project.own_assets)).encode()).hexdigest()[:12]
    try:
        state = store.load(name) or find_state(store, project.own_assets)
    except UnreadableRecord as error:
        context.log.error(f"Starting afresh from the last day's events, so alerts may repeat: {error}.")
        state = None
    if state and state.name != name:
        state.name, state.former_names = name, (*state.former_names, state.name)
    return state or SensorState(name=name, since=now - LOOKBACK)


def _save(store: StateStore, state: SensorState, project: Project, now: datetime) -> None:
    own = sorted(project.own_assets)
    state.landmarks, state.saved_at = tuple(own[:: len(own) // 20 + 1]), now
    store.save(state)


def _is_alone(store: StateStore, state: SensorState) -> bool:
    return set(store.names()) <= {state.name, *state.former_names}


def _wake_times(state: SensorState, now: datetime) -> list[datetime]:
    soonest = min((entry.wake_at for entry in state.index.values() if entry.wake_at), default=None)
    return [
        now + MAX_SLEEP,
        *([datetime.fromtimestamp(soonest, UTC)] if soonest else []),
        *(silence.until for silence in state.silences.values()),
        *(timer.at for timer in state.late_timers.values()),
    ]
