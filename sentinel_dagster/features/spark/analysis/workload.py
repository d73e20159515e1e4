"""Sums up a set of Spark jobs: all of an application's, or one step's."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from ....profiling.spark.tagging import PROFILING_TAG
from ....records.stored import Record
from ....records.wording import counted
from ..event_logs.application import STEP_TAG_PREFIX, Application, Dataset, Job, Stage, StepScope, TaskMetrics

_UNFINISHED = "the log ends before the application does"


class Workload(Record):
    """The time, stages, reads and writes of some jobs, which budgets and lineage are judged on."""

    app_id: str | None = None
    app_name: str | None = None
    spark_version: str | None = None
    seconds: float | None = None
    """The run time, which is only a lower bound where there are `gaps`."""
    jobs: int = 0
    failed_jobs: int = 0
    stages: tuple[Stage, ...] = ()
    busy_core_ms: int = 0
    allocated_core_ms: int = 0
    reads: tuple[Dataset, ...] = ()
    writes: tuple[Dataset, ...] = ()
    paths_cut: bool = False
    plans_missing: int = 0
    gaps: tuple[str, ...] = ()
    """A clause for each way in which evidence is missing."""

    @cached_property
    def totals(self) -> TaskMetrics:
        return TaskMetrics.total(stage.totals for stage in self.stages)

    @property
    def tasks(self) -> int:
        return sum(stage.tasks for stage in self.stages)

    @property
    def failed_tasks(self) -> int:
        return sum(stage.failed_tasks for stage in self.stages)

    @property
    def measures(self) -> dict[str, float | None]:
        """Gives the numbers that budgets limit, by name."""
        tasks, allocated = self.tasks, self.allocated_core_ms
        return {
            "runtime_seconds": self.seconds,
            "spill_gb": max(s.totals.memory_spilled_bytes for s in self.stages) / 2**30 if tasks else None,
            "skew": max(stage.skew for stage in self.stages) if tasks else None,
            "failed_task_rate": self.failed_tasks / tasks if tasks else None,
            "efficiency": min(1.0, self.busy_core_ms / allocated) if tasks and allocated else None,
        }


def whole_application(app: Application) -> Workload:
    gaps = [] if app.ended else [_UNFINISHED]
    return _work(app, list(app.jobs.values()), app.stages, (app.started, app.ended or app.last_seen), gaps)


def step_workload(app: Application, scope: StepScope) -> Workload:
    """Sums up one step's jobs in an application that other steps may have used too."""
    covered = [job for job in app.jobs.values() if scope.covers(job)]
    is_own_session = app.id is not None and app.id == scope.app_id
    was_running = app.started is not None and app.started < scope.started
    ran_steps = any(job.has_tag(STEP_TAG_PREFIX) for job in app.jobs.values())
    is_shared = ran_steps or (was_running and (bool(covered) or not app.ended))
    if not (is_own_session or is_shared):
        return whole_application(app)  # The step launched it, or names its log.

    jobs = [job for job in covered if not job.has_tag(PROFILING_TAG)]
    profiling = (job for job in covered if job.has_tag(PROFILING_TAG))
    profiling_ms = sum(job.completed - job.submitted for job in profiling if job.completed and job.submitted)
    window = (max(scope.started, app.started or 0), min(scope.ended, app.ended or scope.ended))
    running = sum(job.status == "running" for job in jobs)
    gaps = [f"{counted(running, 'job')} had not ended"] if running else []
    return _work(app, jobs, _stages_of(app, jobs), window, gaps, left_out_ms=max(scope.own_ms, profiling_ms))


def combined(works: Sequence[Workload]) -> Workload:
    """Adds up the work of several steps, such as the ops of a graph asset."""
    summed = ("seconds", "jobs", "failed_jobs", "busy_core_ms", "allocated_core_ms", "plans_missing")
    return Workload(
        **works[-1].model_dump(include={"app_id", "app_name", "spark_version"}),
        stages=tuple(stage for work in works for stage in work.stages),
        reads=distinct(dataset for work in works for dataset in work.reads),
        writes=distinct(dataset for work in works for dataset in work.writes),
        paths_cut=any(work.paths_cut for work in works),
        gaps=tuple(dict.fromkeys(gap for work in works for gap in work.gaps)),
    ).model_copy(update={name: sum(getattr(work, name) or 0 for work in works) for name in summed})


def distinct(datasets: Iterable[Dataset]) -> tuple[Dataset, ...]:
    """Sorts datasets, and drops the bare name or path of a table that is also there with both."""
    found = set(datasets)
    halves = {half for d in found if d.table and d.path for half in (Dataset(table=d.table), Dataset(path=d.path))}
    return tuple(sorted(found - halves, key=lambda dataset: (str(dataset), dataset.path or "")))


def _stages_of(app: Application, jobs: Sequence[Job]) -> list[Stage]:
    # A job also lists the stages that it skips, because an earlier job ran them.
    listed_since: dict[int, int] = {}
    for job in jobs:
        for stage_id in job.stage_ids:
            listed_since.setdefault(stage_id, job.submitted or 0)
    return [s for s in app.stages if s.id in listed_since and (not s.submitted or s.submitted >= listed_since[s.id])]


def _work(
    app: Application,
    jobs: Sequence[Job],
    stages: Sequence[Stage],
    window: tuple[int | None, int],
    gaps: Sequence[str],
    left_out_ms: int = 0,
) -> Workload:
    start, end = window
    span = max(0, end - start) if start is not None else 0
    counted_ms = max(0, span - left_out_ms)
    allocated = sum(
        executor.cores * max(0, min(executor.removed or end, end) - max(executor.added, start or 0))
        for executor in app.executors.values()
    )
    query_ids = {job.query for job in jobs if job.query is not None}
    queries = {app.queries[id] for id in query_ids if id in app.queries}
    return Workload(
        app_id=app.id,
        app_name=app.name,
        spark_version=app.spark_version,
        seconds=None if start is None else counted_ms / 1000,
        jobs=len(jobs),
        failed_jobs=sum(job.status == "failed" for job in jobs),
        stages=tuple(stages),
        busy_core_ms=app.cores_per_task * sum(stage.totals.duration_ms for stage in stages),
        allocated_core_ms=allocated * counted_ms // span if span else 0,
        reads=distinct(dataset for query in queries for dataset in query.reads),
        writes=distinct(dataset for query in queries for dataset in _merge_table_with_path(query.writes)),
        paths_cut=any(query.paths_cut for query in queries),
        plans_missing=len(query_ids - app.queries.keys()),
        gaps=(*app.gaps, *gaps),
    )


def _merge_table_with_path(writes: frozenset[Dataset]) -> Iterable[Dataset]:
    """Joins a new table with its path, which the statement that creates it names in two separate executions."""
    tables, paths = {w.table for w in writes} - {None}, {w.path for w in writes} - {None}
    if len(paths) <= 1 and len({str(table).rpartition(".")[2] for table in tables}) == 1:
        return [Dataset(max(map(str, tables), key=len), next(iter(paths), None))]
    return writes
