"""Follows a run's steps from inside their own process, where alone a live session can be read.

It listens to the run's events, so that no asset is wrapped, and a step that stores nothing is seen too.
"""

import logging
import time
import uuid
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import dagster as dg

from ....orchestration.definitions.project import Project
from ....orchestration.guard import guarded
from ....orchestration.internals import listen
from ..analysis.workload import step_workload
from ..event_logs.scope import STEP_TAG_PREFIX, StepScope
from .clock import own_seconds, own_work
from .notes import StepNote, noted_assets, record_note
from .session import current_session, is_connect, tagged

if TYPE_CHECKING:
    from ..event_logs.live import LiveSession

_Type = dg.DagsterEventType
_STARTS = {_Type.STEP_START, _Type.STEP_RESTARTED}
_ENDS = {_Type.STEP_SUCCESS, _Type.STEP_FAILURE, _Type.STEP_UP_FOR_RETRY}
_OUTPUTS = {_Type.STEP_OUTPUT, _Type.HANDLED_OUTPUT}

_STOPPED = "the session was stopped before the step's last output"
_CONNECT = "a Spark Connect session can't be read live"

# Dagster's own logger drops what is logged from inside a listener. This one reaches the step's stderr.
_log = logging.getLogger(__name__)
_watches: WeakValueDictionary[tuple[int, str], "_RunListener"] = WeakValueDictionary()


def watch(context: dg.InitResourceContext, project: Project) -> None:
    """Call it as a resource starts. Only the first call for a run does anything."""
    if context.instance and context.run:
        key = (id(context.instance), context.run.run_id)
        if key not in _watches:
            _watches[key] = listener = _RunListener(project)
            listen(context.instance, context.run.run_id, listener)


class _RunListener:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._steps: dict[str, _StepListener] = {}
        self._last_materialized: object = None

    def __call__(self, entry: dg.EventLogEntry) -> None:
        if entry.dagster_event and entry.step_key:
            with guarded(_log, f"follow the Spark jobs of {entry.step_key}"):
                self._hear(entry.step_key, entry.dagster_event)

    def _hear(self, step_key: str, event: dg.DagsterEvent) -> None:
        if event.event_type in _STARTS:
            self._last_materialized = None
            self._steps[step_key] = _StepListener(step_key)
            self._steps[step_key].mark_session()
        elif step_key not in self._steps:
            return
        elif event.event_type in _ENDS:
            self._steps.pop(step_key).unmark_session()
        elif event.event_type == _Type.ASSET_MATERIALIZATION:
            # It follows the IO manager's write. A range run has one for each partition, and the first will do.
            if not (event.partition and self._last_materialized == (step_key, event.asset_key)):
                self._steps[step_key].take_note(self._project)
            self._last_materialized = (step_key, event.asset_key)
        elif event.event_type in _OUTPUTS and "." in step_key:  # The inner ops of a graph asset materialize nothing.
            self._steps[step_key].take_note(self._project)


class _StepListener:
    def __init__(self, step_key: str) -> None:
        self._step_key = step_key
        self._tag = STEP_TAG_PREFIX + uuid.uuid4().hex
        self._started = _now()
        self._own_seconds_before = own_seconds()
        self._marks = ExitStack()
        self._live: LiveSession | None = None

    def mark_session(self) -> None:
        if session := current_session():
            self._marks.enter_context(tagged(session, self._tag))

    def unmark_session(self) -> None:
        self._marks.close()

    def take_note(self, project: Project) -> None:
        context = dg.OpExecutionContext.get()
        if not (assets := noted_assets(context, project)):
            return
        own_ms = round(1000 * (own_seconds() - self._own_seconds_before))
        scope = StepScope(started=self._started, ended=_now(), tag=self._tag, own_ms=own_ms)
        with own_work():
            news = self._news(scope)
        if news is not None:
            is_range = context.has_partition_key_range and not context.has_partition_key
            partitions = len(context.partition_keys) if is_range else 1
            note = StepNote(step=self._step_key, assets=assets, scope=scope, partitions=partitions)
            record_note(context, project, note.model_copy(update=news))

    def _news(self, scope: StepScope) -> dict[str, Any] | None:
        """The fields of a new note, unless Spark has run nothing since the last."""
        with guarded(_log, f"read the Spark session of {self._step_key}") as attempt:
            return self._read(current_session(), scope)
        return {"problem": f"the Spark session could not be read ({attempt.cause})"}

    def _read(self, session: Any, scope: StepScope) -> dict[str, Any] | None:
        if session is None:
            return {"problem": _STOPPED} if self._live else {}
        if is_connect(session):
            identity = {"app_id": session.conf.get("spark.app.id", None), "connect_session": session.session_id}
            return {"problem": _CONNECT, "scope": scope.model_copy(update=identity)}

        from ..event_logs.live import LiveSession

        if not (self._live and self._live.app_id == session.sparkContext.applicationId):
            self._live = LiveSession(session)
        if not self._live.has_news():
            return None
        scope = scope.model_copy(update={"app_id": self._live.app_id})
        return {"scope": scope, "work": step_workload(self._live.read(scope), scope)}


def _now() -> int:
    return int(1000 * time.time())
