"""Reads a running session through the status store behind Spark's UI, which is kept even when the UI is off.

The store is private to Spark, and so is all that this module calls in the JVM.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ....profiling.spark.tagging import PROFILING_TAG
from ....records.wording import counted
from .application import Application, Executor, Job, Outcome, Query, Stage, Status, StepScope, TaskMetrics
from .plans import query_of
from .stage_builder import StageBuilder

_TASKS_PER_CALL = 2000
_ALL = 2**31 - 1
_STATUSES: dict[str, Status] = {"SUCCEEDED": "succeeded", "COMPLETE": "succeeded", "FAILED": "failed"}
_OUTCOMES: dict[str, Outcome] = {"SUCCESS": "succeeded", "FAILED": "failed", "KILLED": "killed"}


class LiveSession:
    """Reads one session. It remembers the stages that had ended, since a step with many outputs is read after each."""

    def __init__(self, spark: Any) -> None:
        self._spark = spark
        self._context = spark.sparkContext._jsc.sc()
        self._store = self._context.statusStore()
        self._jvm = spark._jvm
        # One call to fetch an object as JSON, where py4j would make one for each field.
        self._mapper = self._jvm.com.fasterxml.jackson.databind.ObjectMapper()
        self._mapper.registerModule(self._jvm.com.fasterxml.jackson.module.scala.DefaultScalaModule())
        self._ended_stages: dict[tuple[int, int], Stage] = {}
        self._jobs_at_last_reading: int | None = None
        self.app_id: str = self._context.applicationId()

    def has_new_jobs(self) -> bool:
        """Says whether a job was submitted since the last reading. Before the first reading, it is true."""
        return bool(self._context.dagScheduler().numTotalJobs() != self._jobs_at_last_reading)

    def read(self, scope: StepScope) -> Application:
        """Reads the application, with the details of only those jobs that are in scope."""
        self._jobs_at_last_reading = self._context.dagScheduler().numTotalJobs()
        self._context.listenerBus().waitUntilEmpty()
        executors = self._fetch(self._store.executorList(False))
        app = Application(
            id=self.app_id,
            name=self._context.appName(),
            spark_version=self._context.version(),
            started=self._context.startTime(),
            cores_per_task=max(1, int(float(self._context.conf().get("spark.task.cpus", "1")))),
            executors={e["id"]: Executor(e["totalCores"], e["addTime"], e["removeTime"]) for e in executors},
        )
        stored_jobs = {job["jobId"]: job for job in reversed(self._fetch(self._store.jobsList(None)))}
        app.jobs = {id: job for id, stored in stored_jobs.items() if scope.covers(job := _job(stored))}
        users_jobs = [job for job in app.jobs.values() if not job.has_tag(PROFILING_TAG)]
        app.stages = list(self._stages({stage_id for job in users_jobs for stage_id in job.stage_ids}))
        self._add_queries(app, scope)

        done: Counter[int] = Counter()
        for stage in app.stages:
            done[stage.id] += stage.succeeded_tasks
        short = any(sum(done[s] for s in j.stage_ids) < stored_jobs[j.id]["numCompletedTasks"] for j in users_jobs)
        if short or any(id > 0 and id - 1 not in stored_jobs for id in app.jobs):
            app.gaps.append(
                f"Spark had forgotten part of the step's work, of which {counted(len(users_jobs), 'job')} remained "
                "(raise spark.ui.retainedJobs, retainedStages and retainedTasks, or use an event log)"
            )
        return app

    def _stages(self, ids: set[int]) -> Iterator[Stage]:
        from py4j.protocol import Py4JJavaError

        no_quantiles = self._spark.sparkContext._gateway.new_array(self._jvm.double, 0)
        for id in sorted(ids):
            try:
                attempts = self._fetch(self._store.stageData(id, False, None, False, no_quantiles))
            except Py4JJavaError as error:
                if "NoSuchElementException" not in str(error):
                    raise
                continue  # Evicted. If it had any tasks, its job's count gives that away.
            yield from (self._stage(attempt) for attempt in attempts if attempt["submissionTime"])

    def _stage(self, stored: dict[str, Any]) -> Stage:
        key = (stored["stageId"], stored["attemptId"])
        if key in self._ended_stages:
            return self._ended_stages[key]
        stage = Stage(
            id=key[0],
            attempt=key[1],
            name=stored["name"][:200],
            status=_STATUSES.get(stored["status"], "running"),
            submitted=stored["submissionTime"],
            completed=stored["completionTime"],
        )
        builder, tasks = StageBuilder(stage), self._store.taskList(*key, _ALL)
        for start in range(0, tasks.size(), _TASKS_PER_CALL):
            for task in self._fetch(tasks.slice(start, start + _TASKS_PER_CALL)):
                if outcome := _OUTCOMES.get(task["status"]):
                    exception = re.match(r"[\w.$]+", task["errorMessage"] or "") if outcome == "failed" else None
                    builder.add_task(outcome, task["host"], _metrics(task), exception[0] if exception else None)
        if stage.status != "running":
            self._ended_stages[key] = stage
        return builder.finished()

    def _add_queries(self, app: Application, scope: StepScope) -> None:
        store = self._spark._jsparkSession.sharedState().statusStore()
        executions = store.executionsList()
        for index in reversed(range(executions.size())):
            execution = executions.apply(index)
            if execution.submissionTime() < scope.started:
                break
            root = execution.rootExecutionId()
            nodes = self._fetch(store.planGraph(execution.executionId()).allNodes())
            query = query_of(execution.physicalPlanDescription(), ((node["name"], node["desc"]) for node in nodes))
            app.queries[root] = query | app.queries.get(root, Query())
            for job_id in map(int, self._fetch(execution.jobs())):
                if job_id in app.jobs:
                    app.jobs[job_id].query = root

    def _fetch(self, java_object: Any) -> Any:
        return json.loads(self._mapper.writeValueAsString(java_object))


def _job(stored: dict[str, Any]) -> Job:
    # Spark tags a query's jobs with its id, which shows that there was a plan even when that has been evicted.
    roots = (int(match[1]) for tag in stored["jobTags"] if (match := re.search(r"-execution-root-id-(\d+)$", tag)))
    return Job(
        id=stored["jobId"],
        stage_ids=tuple(stored["stageIds"]),
        submitted=stored["submissionTime"],
        completed=stored["completionTime"],
        status=_STATUSES.get(stored["status"], "running"),
        tags=tuple(stored["jobTags"]),
        query=next(roots, None),
    )


def _metrics(task: dict[str, Any]) -> TaskMetrics:
    if not (m := task["taskMetrics"]):
        return TaskMetrics(task["duration"] or 0)
    fetched, shuffled = m["shuffleReadMetrics"], m["shuffleWriteMetrics"]
    return TaskMetrics(
        duration_ms=task["duration"] or 0,
        run_ms=m["executorRunTime"],
        gc_ms=m["jvmGcTime"],
        memory_spilled_bytes=m["memoryBytesSpilled"],
        disk_spilled_bytes=m["diskBytesSpilled"],
        input_bytes=m["inputMetrics"]["bytesRead"],
        input_records=m["inputMetrics"]["recordsRead"],
        output_bytes=m["outputMetrics"]["bytesWritten"],
        output_records=m["outputMetrics"]["recordsWritten"],
        shuffle_read_bytes=fetched["remoteBytesRead"] + fetched["localBytesRead"],
        shuffle_read_records=fetched["recordsRead"],
        shuffle_write_bytes=shuffled["bytesWritten"],
        shuffle_write_records=shuffled["recordsWritten"],
    )
