"""Gathers what is known of the step that made a batch: its notes, and its event log where one is named."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from ....channels.secrets import redact, reveal, variable_of
from ....orchestration.capture.io_managers import seconds_in_step
from ....orchestration.judging.subject import Subject
from ....orchestration.store.events import metadata_of
from ....records.heavy_imports import require
from ....records.settings.spark_budget import SparkBudget
from ....records.wording import cause
from ..analysis.workload import Workload, combined, step_workload, whole_application
from ..event_logs.application import Application, StepScope, UnreadableLog
from .notes import StepNote, notes_on

LOG_ENTRY = "sentinel/spark_log"
"""The metadata entry in which a materialization names its event log."""

_NOT_WATCHED = "the step wasn't watched, as it ran elsewhere or its IO manager isn't among the definitions' resources"
_NO_SESSION = "the step ended with no Spark session running in its process"


@dataclass(frozen=True)
class StepEvidence:
    """What Spark did for a step, or why that is unknown."""

    notes: Sequence[StepNote]
    work: Workload | None = None
    problem: str | None = None
    """Why a session or a log could not be read. It is None too where the step showed no sign of either."""

    @property
    def recorded_by_user(self) -> list[StepNote]:
        return [note for note in self.notes if not note.scope]

    @property
    def why_no_work(self) -> str:
        return self.problem or _unknown_because(
            _NO_SESSION if len(self.notes) > len(self.recorded_by_user) else _NOT_WATCHED
        )


def gather(subject: Subject, last_log: dict[str, Application]) -> StepEvidence:
    """Reads the step's notes, and any event log. `last_log` caches that log for the step's next batch."""
    made = subject.materialization
    if made is None:
        return StepEvidence((), problem="The asset was never materialized.")
    notes = notes_on(subject.instance, subject.project, made.run_id, subject.asset)
    live = _from_session(notes)
    budget, named = subject.policy.spark or SparkBudget(), metadata_of(made).get(LOG_ENTRY)
    if named is None and budget.log is None:
        return live

    scopes = [note.scope for note in notes if note.scope] or _scope_from_events(subject, made)
    app_id = next((scope.app_id for scope in scopes if scope.app_id), None)
    try:
        location = str(named.value) if named else fill_placeholders(budget.log, subject, app_id)
        if location not in last_log:
            require("zstandard", extra="spark-logs")
            from ..event_logs.event_log import read_log

            last_log.clear()
            earliest = min(scopes, key=lambda scope: (scope.app_id is None, scope.started), default=None)
            last_log[location] = read_log(location, with_env_vars_read(budget.storage_options), earliest)
    except Exception as error:  # Each remote file system has errors of its own.
        return StepEvidence(notes, problem=error_sentence(error, budget))
    works = [step_workload(last_log[location], scope) for scope in scopes] or [whole_application(last_log[location])]
    # Each op of a graph asset comes to the same answer where the application is all theirs.
    logged = combined([work for index, work in enumerate(works) if work not in works[:index]])
    # Object stores show a running application's log late.
    if live.work and live.work.app_id == logged.app_id and live.work.jobs > logged.jobs:
        return live
    return StepEvidence(notes, logged)


def fill_placeholders(template: str | None, subject: Subject, app_id: str | None) -> str:
    """Fills in the placeholders of a location, such as {run_id}."""
    template = reveal(template)
    if "{app_id}" in template and not app_id:
        raise ValueError("{app_id} is unknown, as the step ended with no Spark session")
    run_id = subject.materialization.run_id if subject.materialization else ""
    return template.format(app_id=app_id, asset=subject.asset, partition=subject.batch.partition or "", run_id=run_id)


def error_sentence(error: Exception, budget: SparkBudget) -> str:
    """Words an error, without the secrets that a file system's client may have quoted."""
    sentence = str(error) if isinstance(error, UnreadableLog) else f"{cause(error)}."
    return redact(sentence, _secrets(budget.storage_options))


def _from_session(notes: Sequence[StepNote]) -> StepEvidence:
    works, problems = [note.work for note in notes if note.work], [note.problem for note in notes if note.problem]
    if not works:
        return StepEvidence(notes, problem=_unknown_because(problems[0]) if problems else None)
    work = combined(works)
    return StepEvidence(notes, work.model_copy(update={"gaps": (*work.gaps, *problems)}))


def _unknown_because(reason: str) -> str:
    advice = f'Name its event log in SparkBudget(log=…), or in the metadata entry "{LOG_ENTRY}".'
    return f"Spark's jobs are unknown: {reason}. {advice}"


def _scope_from_events(subject: Subject, made: dg.EventLogRecord) -> list[StepScope]:
    step = made.event_log_entry.step_key
    seconds = seconds_in_step(subject.instance, made.run_id, step, made.timestamp) if step else None
    if seconds is None:
        return []
    return [StepScope(started=int(1000 * (made.timestamp - seconds)), ended=int(1000 * made.timestamp))]


def with_env_vars_read(options: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces each `dg.EnvVar` in the options with its value."""
    return {
        name: with_env_vars_read(value)
        if isinstance(value, Mapping)
        else reveal(value)
        if variable_of(value)
        else value
        for name, value in options.items()
    }


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for value in options.values():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str):
            yield (value.get_value() or "").strip() if isinstance(value, dg.EnvVar) else value
