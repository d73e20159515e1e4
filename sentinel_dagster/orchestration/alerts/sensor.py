"""One tick of the alert sensor: it reads the new events, sends what is due, and saves its state."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from hashlib import sha256
from time import monotonic

import dagster as dg

from ...incidents.repeats import short_hash
from ...records.stored import Record, UnreadableRecord
from ...records.wording import cause, counted, listed
from ..definitions.project import Project
from ..internals import code_location_of
from ..store.sensor_state import LOOKBACK, SensorState
from ..store.state_store import StateStore
from .deliver.coverage_asset import Refresh, show_coverage
from .deliver.dispatch import Dispatcher
from .deliver.incidents_asset import location_of, show, status_line
from .deliver.sender import Clock
from .enrich.compose import Composer
from .ingest.ingester import Ingester, events_fingerprint
from .lineage import Lineage
from .routing import project_routes

TICK_BUDGET = 50
"""The seconds that a tick may take, of the 60 that Dagster allows."""
MAX_SLEEP = timedelta(minutes=30)
"""The longest time between two ticks that load the state, in case the fingerprint has missed something."""
MAX_UNSAVED_READS, MAX_UNSAVED_TIME = 50, timedelta(hours=1)
"""Events that changed no incident are cheaper to read again than to store, until they are this many or this old."""


class Cursor(Record):
    """Lets a tick return at once while nothing has happened. People can edit it, so nothing is lost without it."""

    state_name: str
    fingerprint: str
    """A hash of the newest events and of the project's definitions."""
    written_at: datetime
    wake_at: datetime
    """The time at which something is due, even if the fingerprint stays the same."""
    status: str
    coverage: Refresh = Refresh()


def evaluate(context: dg.SensorEvaluationContext, project: Project, clock: Clock = lambda: datetime.now(UTC)) -> str:
    """Runs one tick, and gives the sentence that the UI shows for it."""
    deadline, now, instance = monotonic() + TICK_BUDGET, clock(), context.instance
    cursor, preview = _cursor(context), _is_preview(context)
    events, definitions = events_fingerprint(instance), _definitions_hash(project)
    fingerprint = events + definitions
    if cursor and cursor.fingerprint == fingerprint and cursor.written_at <= now < cursor.wake_at and not preview:
        return cursor.status

    store, lineage = StateStore(instance, context.log.error), Lineage(instance, project)
    state = _load(context, store, project, cursor, now)
    ingester = Ingester(instance, project, state, lineage, now, context.log.error)
    ingester.run()
    dispatcher = Dispatcher(instance, project, state, context.log, clock, now)
    if preview:
        plans = [f"{channel} would get {listed(messages)}." for channel, messages in dispatcher.pending().items()]
        return " ".join(["Preview: nothing was sent.", status_line(state, state.worst_first()), *plans])

    dispatcher.queue_records(ingester.outside_outbox)
    dispatcher.queue_summaries(ingester.run_summaries)
    dispatcher.queue_notices(ingester.notices)
    if dispatcher.pending():
        store.save(state, now)  # If this tick is killed, the next repeats its messages under the same ids.
    own_names, failing = {state.name, *state.former_names}, state.worst_first()
    composer = Composer(instance, project, lineage, now, alone=lambda: own_names.issuperset(store.names()))
    try:
        delivered = dispatcher.deliver(composer.compose, deadline)
        show(instance, project, state, failing, now)
        dispatcher.close_ended_incidents()
    finally:
        is_minor = ingester.reads < MAX_UNSAVED_READS and now - (state.saved_at or now) < MAX_UNSAVED_TIME
        store.save(state, now, progress_too=ingester.behind or not is_minor)

    coverage = cursor.coverage if cursor else Refresh()
    due = coverage.due_at(definitions, events, now)
    if due and due <= now and not ingester.behind:
        shown = _show_coverage(context, project, state, coverage, deadline)
        if shown is None:
            coverage = coverage.model_copy(update={"begun": coverage.begun or events})
        else:
            coverage, due = coverage.following(definitions, events, now, shown), None

    wake_at = min([now + MAX_SLEEP, *ingester.wake_times(), *dispatcher.wake_times(), *filter(None, [due])])
    status = status_line(state, failing)
    cursor = Cursor(
        state_name=state.name,
        fingerprint=fingerprint,
        written_at=now,
        wake_at=wake_at,
        status=status,
        coverage=coverage,
    )
    context.update_cursor(cursor.as_json())
    return (f"Sent {counted(delivered, 'message')}. " if delivered else "") + status


def _show_coverage(
    context: dg.SensorEvaluationContext, project: Project, state: SensorState, last: Refresh, deadline: float
) -> str | None:
    try:
        return show_coverage(context.instance, project, location_of(state.name), last, deadline)
    except Exception as error:  # It must not cost the tick its cursor, nor be tried again on every tick.
        context.log.error(f"The asset sentinel/coverage could not be brought up to date. {cause(error)}.")
        return last.shown


def _is_preview(context: dg.SensorEvaluationContext) -> bool:
    """Says whether the UI's Preview runs this tick. It has a code location, but not the times of earlier ticks."""
    timeless = context.last_sensor_start_time is None and context.last_tick_completion_time is None
    return timeless and code_location_of(context) is not None


def _cursor(context: dg.SensorEvaluationContext) -> Cursor | None:
    with suppress(ValueError):
        return Cursor.model_validate_json(context.cursor or "")
    return None


@lru_cache(maxsize=8)
def _definitions_hash(project: Project) -> str:
    """Gives a hash of what a deploy may change about who hears of what, so that the deploy wakes the sensor."""
    channels = [(route.id, route.min_severity, sorted(route.assets or ())) for route in project_routes(project)]
    options = [
        getattr(project.settings, name) for name in ("min_severity", "remind_after", "other_checks", "late_data")
    ]
    return short_hash((channels, options, project.checks, list(project.specs), sorted(project.other_checks)))


def _load(
    context: dg.SensorEvaluationContext, store: StateStore, project: Project, cursor: Cursor | None, now: datetime
) -> SensorState:
    """Gives the code location's state. A location that was renamed takes over the state that knows its assets."""
    own = sorted(project.own_assets)
    if location := code_location_of(context):
        name = f"{location}/{context.repository_name}"
    else:  # As in a test.
        name = cursor.state_name if cursor else sha256("\n".join(own).encode()).hexdigest()[:12]
    try:
        state = store.load(name) or store.find(project.own_assets)
    except UnreadableRecord as error:
        context.log.error(f"Starting afresh from the last day's events, so alerts may repeat: {error}.")
        state = None
    state = state or SensorState(name=name, since=now - LOOKBACK)
    if state.name != name:
        state.name, state.former_names = name, (*state.former_names, state.name)
    if state.saved_at and state.saved_at > now:
        state.rewind(now)
    state.landmarks = tuple(own[:: len(own) // 20 + 1])
    return state
