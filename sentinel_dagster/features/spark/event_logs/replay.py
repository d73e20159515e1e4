"""Builds an application from the events of its log.

An event that isn't as Spark writes it raises one of `MALFORMED`, and leaves nothing half done.
"""

from array import array
from collections.abc import Callable, Iterator
from sys import intern
from typing import Any

from ....records.wording import counted
from .application import Application, Executor, Job, Outcome, Query, Stage, TaskMetrics, UnreadableLog
from .plans import Operator, query_of
from .stage_builder import StageBuilder

MAX_ITEMS = 100_000
"""The most jobs that one log may hold, and likewise stages, queries and executors."""

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
TASK_END = "SparkListenerTaskEnd"
QUERY_START = "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart"

Event = dict[str, Any]

_OUTCOMES: dict[str, Outcome] = {"Success": "succeeded", "TaskKilled": "killed", "TaskCommitDenied": "killed"}
_LARGEST = 2**60


class Replay:
    """Applies a log's events to one application. `handlers` has a method for each kind of event that matters."""

    def __init__(self) -> None:
        self._app = Application()
        self._stages: dict[tuple[int, int], StageBuilder] = {}
        self._distinct_queries: dict[Query, Query] = {}
        self._unmeasured_tasks = 0
        self._databricks_files: set[int] = set()
        self.handlers: dict[str, Callable[[Event], None]] = {
            "SparkListenerLogStart": self._log_start,
            "DBCEventLoggingListenerMetadata": self._databricks_file_start,
            "SparkListenerEnvironmentUpdate": self._environment,
            "SparkListenerApplicationStart": self._application_start,
            "SparkListenerApplicationEnd": self._application_end,
            "SparkListenerExecutorAdded": self._executor_added,
            "SparkListenerExecutorRemoved": self._executor_removed,
            "SparkListenerJobStart": self._job_start,
            "SparkListenerJobEnd": self._job_end,
            "SparkListenerStageSubmitted": self._stage_changed,
            "SparkListenerStageCompleted": self._stage_changed,
            TASK_END: self._task_end,
            QUERY_START: self._query_start,
        }

    def application(self) -> Application:
        app, lost_tasks = self._app, 0
        for key in sorted(self._stages):
            builder = self._stages.pop(key)
            app.stages.append(stage := builder.finished())
            # A later attempt may end early, when tasks of the one before it come through.
            if stage.status == "succeeded" and not stage.attempt:
                lost_tasks += max(0, builder.planned_tasks - stage.succeeded_tasks)
        if lost_tasks := lost_tasks + self._unmeasured_tasks:
            app.gaps.append(f"the log lacks the metrics of {counted(lost_tasks, 'task')}")
        if missing := max(self._databricks_files, default=-1) + 1 - len(self._databricks_files):
            app.gaps.append(f"the rolling log lacks {counted(missing, 'file')}")
        if app.started is None:
            app.gaps.append("the log lacks the application's start")
        return app

    def _log_start(self, event: Event) -> None:
        self._app.spark_version = _text(event["Spark Version"])

    def _databricks_file_start(self, event: Event) -> None:
        self._databricks_files.add(_number(event["Rollover Number"]))
        self._log_start(event)

    def _environment(self, event: Event) -> None:
        cores = event.get("Spark Properties", {}).get("spark.task.cpus", 1)
        self._app.cores_per_task = max(1, _number(int(float(cores))))

    def _application_start(self, event: Event) -> None:
        app, started = self._app, self._timestamp(event["Timestamp"])
        if app.started not in (None, started):
            raise UnreadableLog("it holds more than one application")
        app.id, app.name, app.started = _text(event.get("App ID", "")), _text(event.get("App Name", "")), started

    def _application_end(self, event: Event) -> None:
        self._app.ended = self._timestamp(event["Timestamp"])

    def _executor_added(self, event: Event) -> None:
        executor = Executor(_number(event["Executor Info"]["Total Cores"]), self._timestamp(event["Timestamp"]))
        _add_within_limit(self._app.executors, _text(event["Executor ID"]), executor, "executors")

    def _executor_removed(self, event: Event) -> None:
        if executor := self._app.executors.get(event["Executor ID"]):
            executor.removed = self._timestamp(event["Timestamp"])

    def _job_start(self, event: Event) -> None:
        properties = event.get("Properties") or {}
        query = properties.get("spark.sql.execution.root.id", properties.get("spark.sql.execution.id"))
        tags = properties.get("spark.job.tags", "").split(",")
        job = Job(
            id=_number(event["Job ID"]),
            stage_ids=tuple(map(_number, event["Stage IDs"])),
            submitted=self._optional_timestamp(event.get("Submission Time")),
            # Spark's own tags of this form differ for each query, and tell us nothing.
            tags=tuple(intern(tag) for tag in tags if tag and "-execution-root-id-" not in tag),
            query=None if query is None else int(query),
        )
        _add_within_limit(self._app.jobs, job.id, job, "jobs")

    def _job_end(self, event: Event) -> None:
        succeeded = event["Job Result"]["Result"] == "JobSucceeded"
        if job := self._app.jobs.get(event["Job ID"]):
            job.completed = self._optional_timestamp(event.get("Completion Time"))
            job.status = "succeeded" if succeeded else "failed"

    def _stage_changed(self, event: Event) -> None:
        info = event["Stage Info"]
        name, planned_tasks = _text(info.get("Stage Name", "")), _number(info.get("Number of Tasks", 0))
        submitted, completed = (
            self._optional_timestamp(info.get(f"{what} Time")) for what in ("Submission", "Completion")
        )
        builder = self._stage(info)
        stage, builder.planned_tasks = builder.stage, planned_tasks
        stage.name, stage.submitted, stage.completed = name, submitted, completed
        if event["Event"] == "SparkListenerStageCompleted":
            stage.status = "failed" if "Failure Reason" in info else "succeeded"

    def _task_end(self, event: Event) -> None:
        info, end = event["Task Info"], event["Task End Reason"]
        outcome = _OUTCOMES.get(end["Reason"], "failed")
        metrics = _metrics(self._timestamp(info["Finish Time"]) - info["Launch Time"], event.get("Task Metrics") or {})
        if end["Reason"] == "Resubmitted":  # It repeats a task that ended earlier, and whose output was lost.
            metrics = TaskMetrics()
        failure = _text(end.get("Class Name", end["Reason"])) if outcome == "failed" else None
        host = _text(info.get("Host", ""))
        self._stage(event).add_task(outcome, host, metrics, failure)
        self._unmeasured_tasks += outcome == "succeeded" and not event.get("Task Metrics")

    def _query_start(self, event: Event) -> None:
        root = _number(next(id for id in (event.get("rootExecutionId"), event["executionId"], 0) if id is not None))
        query = query_of(_valid_unicode(event.get("physicalPlanDescription", "")), _nodes(event["sparkPlanInfo"]))
        query |= self._app.queries.get(root, Query())
        _add_within_limit(self._app.queries, root, self._distinct_queries.setdefault(query, query), "queries")

    def _stage(self, fields: Event) -> StageBuilder:
        key = (_number(fields["Stage ID"]), _number(fields.get("Stage Attempt ID", 0)))
        if key not in self._stages:
            _add_within_limit(self._stages, key, StageBuilder(Stage(id=key[0], attempt=key[1])), "stages")
        return self._stages[key]

    def _timestamp(self, value: Any) -> int:
        moment = _number(value)
        self._app.last_seen = max(self._app.last_seen, moment)
        return moment

    def _optional_timestamp(self, value: Any) -> int | None:
        return None if value is None else self._timestamp(value)


def _metrics(duration_ms: int, metrics: Event) -> TaskMetrics:
    read, written = metrics.get("Input Metrics", {}), metrics.get("Output Metrics", {})
    fetched, shuffled = metrics.get("Shuffle Read Metrics", {}), metrics.get("Shuffle Write Metrics", {})
    numbers = (
        duration_ms,
        metrics.get("Executor Run Time", 0),
        metrics.get("JVM GC Time", 0),
        metrics.get("Memory Bytes Spilled", 0),
        metrics.get("Disk Bytes Spilled", 0),
        read.get("Bytes Read", 0),
        read.get("Records Read", 0),
        written.get("Bytes Written", 0),
        written.get("Records Written", 0),
        fetched.get("Remote Bytes Read", 0) + fetched.get("Local Bytes Read", 0),
        fetched.get("Total Records Read", 0),
        shuffled.get("Shuffle Bytes Written", 0),
        shuffled.get("Shuffle Records Written", 0),
    )
    if max(array("q", numbers)) > _LARGEST:  # The array takes nothing but whole numbers.
        raise OverflowError
    return TaskMetrics._make(numbers if min(numbers) >= 0 else (max(number, 0) for number in numbers))


def _nodes(plan: Event) -> Iterator[Operator]:
    waiting = [plan]
    while waiting:
        node = waiting.pop()
        waiting.extend(node.get("children", ()))
        location = node.get("metadata", {}).get("Location")
        yield (
            _valid_unicode(node["nodeName"]),
            _valid_unicode(f"Location: {location}" if location else node.get("simpleString", "")),
        )


def _add_within_limit(items: dict[Any, Any], key: object, item: object, what: str) -> None:
    items[key] = item
    if len(items) > MAX_ITEMS:
        raise UnreadableLog(f"it has more than {MAX_ITEMS:,} {what}")


def _number(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= _LARGEST:
        raise TypeError
    return value


def _valid_unicode(value: str) -> str:
    """Replaces half of a surrogate pair, which JSON allows and nothing can print or store."""
    return value if value.isascii() else value.encode(errors="replace").decode()


def _text(value: str) -> str:
    return intern(_valid_unicode(value[:200]))
