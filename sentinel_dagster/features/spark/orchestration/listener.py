"""Follows a run's steps from inside their own process, the only place where a live session can be read.

It listens to the run's events, so that no asset is wrapped, and a step that stores nothing is seen too.
"""

import logging
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from ....orchestration.definitions.project import Project
from ....orchestration.guard import guarded
from ....profiling.spark.tagging import is_connect, is_running, job_tag
from ..analysis.workload import step_workload
from ..event_logs.application import STEP_TAG_PREFIX, StepScope
from ..event_logs.live import LiveSession
from .notes import StepNote, noted_assets, record_note

_Type = dg.DagsterEventType
_STARTS = {_Type.STEP_START, _Type.STEP_RESTARTED}
_ENDS = {_Type.STEP_SUCCESS, _Type.STEP_FAILURE, _Type.STEP_UP_FOR_RETRY}
_OUTPUTS = {_Type.STEP_OUTPUT, _Type.HANDLED_OUTPUT}

# Dagster's own logger drops what is logged from inside a listener. This one reaches the step's stderr.
_log = logging.getLogger(__name__)
_PLAN_TEXT_LIMIT = "spark.sql.maxMetadataStringLength"
_LONG_ENOUGH = "4096"


@dataclass
class _Step:
    """One attempt of a step, while it runs."""

    own_seconds_before: float
    started: int = field(default_factory=lambda: int(1000 * time.time()))
    tag: str = field(default_factory=lambda: STEP_TAG_PREFIX + uuid.uuid4().hex)
    tagging: ExitStack = field(default_factory=ExitStack)
    live: LiveSession | None = None
    last_materialized: dg.AssetKey | None = None


class RunListener:
    """Tags each step's Spark jobs, and records a note of them after each of its outputs."""

    def __init__(self, project: Project, own_seconds: Callable[[], float]) -> None:
        self._project = project
        self._own_seconds = own_seconds
        self._steps: dict[str, _Step] = {}

    def __call__(self, entry: dg.EventLogEntry) -> None:
        if entry.dagster_event and entry.step_key:
            with guarded(_log, f"follow the Spark jobs of {entry.step_key}"):
                self._handle(entry.step_key, entry.dagster_event)

    def _handle(self, key: str, event: dg.DagsterEvent) -> None:
        if event.event_type in _STARTS:
            self._steps[key] = _Step(self._own_seconds())
            if session := current_session():
                self._steps[key].tagging.enter_context(tagged(session, self._steps[key].tag))
        elif (step := self._steps.get(key)) is None:
            return
        elif event.event_type in _ENDS:
            self._steps.pop(key).tagging.close()
        elif event.event_type == _Type.ASSET_MATERIALIZATION:
            # It follows the IO manager's write. A range run has one for each partition, and the first will do.
            if not (event.partition and step.last_materialized == event.asset_key):
                self._take_note(key, step)
            step.last_materialized = event.asset_key
        elif event.event_type in _OUTPUTS and "." in key:  # The inner ops of a graph asset materialize nothing.
            self._take_note(key, step)

    def _take_note(self, key: str, step: _Step) -> None:
        context, project = dg.OpExecutionContext.get(), self._project
        if not (assets := noted_assets(context, project)):
            return
        own_ms = round(1000 * (self._own_seconds() - step.own_seconds_before))
        scope = StepScope(started=step.started, ended=int(1000 * time.time()), tag=step.tag, own_ms=own_ms)
        policy = max(map(project.policy, assets), key=lambda policy: len(policy.private))
        with project.own_work(), guarded(_log, f"read the Spark session of {key}", policy) as attempt:
            news = _note_fields(step, scope)
        if attempt.cause:
            news = {"problem": f"the Spark session could not be read ({attempt.cause})"}
        if news is not None:
            is_range = context.has_partition_key_range and not context.has_partition_key
            note = StepNote(
                step=key, assets=assets, scope=scope, partitions=len(context.partition_keys) if is_range else 1
            )
            record_note(context, project, note.model_copy(update=news))


def _note_fields(step: _Step, scope: StepScope) -> dict[str, Any] | None:
    """Reads the session into the fields of a new note, or gives None if Spark has run nothing since the last."""
    session = current_session()
    if session is None:
        return {"problem": "the session was stopped before the step's last output"} if step.live else {}
    if is_connect(session):
        identity = {"app_id": session.conf.get("spark.app.id", None), "connect_session": session.session_id}
        return {"problem": "a Spark Connect session can't be read live", "scope": scope.model_copy(update=identity)}
    if not (step.live and step.live.app_id == session.sparkContext.applicationId):
        step.live = LiveSession(session)
    if not step.live.has_new_jobs():
        return None
    scope = scope.model_copy(update={"app_id": step.live.app_id})
    return {"scope": scope, "work": step_workload(step.live.read(scope), scope)}


def current_session() -> Any:
    for name in ("pyspark.sql.connect.session", "pyspark.sql.session"):
        if module := sys.modules.get(name):
            with suppress(module.PySparkRuntimeError):
                if is_running(session := module.SparkSession.active()):
                    return session
    return None


@contextmanager
def tagged(session: Any, tag: str) -> Iterator[None]:
    """Tags this thread's jobs, and lets plans list all of a scan's paths, which Spark cuts at 100 characters."""
    lengthen = not is_connect(session) and session.conf.get(_PLAN_TEXT_LIMIT, None) is None
    if lengthen:
        session.conf.set(_PLAN_TEXT_LIMIT, _LONG_ENOUGH)
    with job_tag(session, tag):
        yield
    if lengthen and is_running(session) and session.conf.get(_PLAN_TEXT_LIMIT, None) == _LONG_ENOUGH:
        session.conf.unset(_PLAN_TEXT_LIMIT)
