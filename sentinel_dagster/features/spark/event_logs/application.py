"""Defines one model of a Spark application, whether it was read from a log or a live session.

Times are in milliseconds, and moments count them from the epoch. These are slotted dataclasses because a log can
hold a hundred thousand stages.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from ....records.stored import Record
from ....records.wording import without_secrets

FILE_EXTENSION = re.compile(r"\.(parquet|delta|csv|tsv|jsonl?|orc|avro|txt|xml|xlsx)(\.(gz|bz2|zst))?$", re.IGNORECASE)
_PART_OF_A_TABLE = re.compile(r"[^=]+=.*|part-\d.*|.*[*{].*")
QUANTILES = (0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0)
_JVM_CALL_SITE = re.compile(r" at (\w+Accessor\w*\.java|<unknown>):\d+$")

Outcome = Literal["succeeded", "failed", "killed"]
Status = Literal["running", "succeeded", "failed"]
STEP_TAG_PREFIX = "sentinel-step-"


@dataclass(frozen=True, slots=True)
class Dataset:
    """What a query reads or writes: a table, a path, or a table with its path."""

    table: str | None = None
    path: str | None = None

    @classmethod
    def of(cls, *, table: str | None = None, path: str | None = None) -> Self:
        return cls(_table_name(table) if table else None, _table_path(path) if path else None)

    @classmethod
    def named(cls, name: str) -> Self:
        """Reads a name that a person gave, such as "bronze.orders", "s3://lake/orders" or "orders.csv"."""
        return cls.of(path=name) if "/" in name or FILE_EXTENSION.search(name) else cls.of(table=name)

    def __str__(self) -> str:
        return self.table or self.path or ""


def _table_name(name: str) -> str:
    return re.sub('[`"]', "", name).strip().lower().removeprefix("spark_catalog.")


def _table_path(path: str) -> str:
    """Cuts a path back to the table's own folder, without partitions, part files and wildcards."""
    path = re.sub(r"^file:/+", "/", re.sub(r"^s3[an]:", "s3:", without_secrets(path)))
    # A partition above a file stays, but its name holds a column's value, which may be private.
    segments = re.sub(r"=[^/]*", "=…", path).rstrip("/").split("/")
    while len(segments) > 1 and _PART_OF_A_TABLE.fullmatch(segments[-1]):
        segments.pop()
    return "/".join(segments) or "/"


class UnreadableLog(ValueError):
    """The error for a location that holds no Spark event log to analyse."""


class TaskMetrics(NamedTuple):
    """The metrics of one task, or their sums over many. These tuples are stored by position: add new fields last."""

    duration_ms: int = 0
    run_ms: int = 0
    gc_ms: int = 0
    memory_spilled_bytes: int = 0
    disk_spilled_bytes: int = 0
    input_bytes: int = 0
    input_records: int = 0
    output_bytes: int = 0
    output_records: int = 0
    shuffle_read_bytes: int = 0
    shuffle_read_records: int = 0
    shuffle_write_bytes: int = 0
    shuffle_write_records: int = 0

    @classmethod
    def total(cls, parts: Iterable["TaskMetrics"]) -> "TaskMetrics":
        return cls(*map(sum, zip(*parts, strict=True)))


class TaskQuantiles(NamedTuple):
    """The `QUANTILES` of each measure over a stage's successful tasks."""

    duration_ms: tuple[int, ...]
    run_ms: tuple[int, ...]
    read_records: tuple[int, ...]
    read_bytes: tuple[int, ...]
    shuffle_write_bytes: tuple[int, ...]


def median_of(quantiles: tuple[int, ...]) -> int:
    return quantiles[QUANTILES.index(0.5)]


@dataclass(frozen=True, slots=True)
class HotTask:
    """A task that both ran longer and read more than the stage's median task."""

    duration_ms: int
    time_ratio: float
    data_ratio: float


@dataclass(slots=True, kw_only=True)
class Stage:
    """One attempt of a stage that ran. A stage that Spark skipped has none."""

    id: int
    attempt: int = 0
    name: str = ""
    status: Status = "running"
    submitted: int | None = None
    completed: int | None = None
    succeeded_tasks: int = 0
    failed_tasks: int = 0
    killed_tasks: int = 0
    totals: TaskMetrics = field(default_factory=TaskMetrics)
    """The sums over every attempt of every task, as Spark's UI counts them."""
    spread: TaskQuantiles | None = None
    hot_task: HotTask | None = None
    slowest_host: str | None = None
    wasted_ms: int = 0
    """The time spent in tasks that failed or were killed."""
    failure: str | None = None
    """Why the first failed task failed."""

    @property
    def tasks(self) -> int:
        return self.succeeded_tasks + self.failed_tasks + self.killed_tasks

    @property
    def duration_ms(self) -> int:
        return max(0, self.completed - self.submitted) if self.completed and self.submitted else 0

    @property
    def skew(self) -> float:
        return min(self.hot_task.time_ratio, self.hot_task.data_ratio) if self.hot_task else 1.0

    @property
    def number(self) -> str:
        return f"{self.id}.{self.attempt}" if self.attempt else str(self.id)

    @property
    def call_site(self) -> str:
        """Gives the stage's name, without a call site that points into the JVM instead of the user's code."""
        return "" if self.name.startswith("$anonfun") else _JVM_CALL_SITE.sub("", self.name)

    @property
    def label(self) -> str:
        return f"Stage {self.number}" + (f" ({self.call_site})" if self.call_site else "")


@dataclass(slots=True, kw_only=True)
class Job:
    id: int
    stage_ids: tuple[int, ...]
    submitted: int | None
    status: Status = "running"
    tags: tuple[str, ...] = ()
    completed: int | None = None
    query: int | None = None
    """The key of the job's query in `Application.queries`."""

    def has_tag(self, part: str) -> bool:
        return any(part in tag for tag in self.tags)  # Spark Connect puts its own prefix before a tag.


@dataclass(slots=True)
class Executor:
    cores: int
    added: int
    removed: int | None = None


@dataclass(frozen=True, slots=True)
class Query:
    """What one statement's plans read and write."""

    reads: frozenset[Dataset] = frozenset()
    writes: frozenset[Dataset] = frozenset()
    paths_cut: bool = False
    """Whether a scan has more paths than Spark listed."""

    def __or__(self, other: "Query") -> "Query":
        return Query(self.reads | other.reads, self.writes | other.writes, self.paths_cut or other.paths_cut)


@dataclass(kw_only=True)
class Application:
    id: str | None = None
    name: str | None = None
    spark_version: str | None = None
    started: int | None = None
    ended: int | None = None
    last_seen: int = 0
    """The latest time that any event gives."""
    cores_per_task: int = 1
    jobs: dict[int, Job] = field(default_factory=dict)
    stages: list[Stage] = field(default_factory=list)
    executors: dict[str, Executor] = field(default_factory=dict)
    queries: dict[int, Query] = field(default_factory=dict)
    """The queries by the id of their root execution, since one `saveAsTable` is three executions."""
    gaps: list[str] = field(default_factory=list)
    """A clause for each way in which evidence is missing."""


class StepScope(Record):
    """The time and the job tag of one attempt of a step, by which its Spark jobs are recognised."""

    started: int
    ended: int
    tag: str | None = None
    own_ms: int = 0
    """The part of the step's time that our profiling took."""
    app_id: str | None = None
    """The application id of the session in the step's process."""
    connect_session: str | None = None

    def covers(self, job: Job) -> bool:
        """Says whether a job is this step's: by its tag or, where it has none, by when it was submitted."""
        if job.has_tag(STEP_TAG_PREFIX):
            return self.tag is not None and job.has_tag(self.tag)
        if self.connect_session and not job.has_tag(self.connect_session):
            return False  # Another client of the same server.
        return job.submitted is not None and self.started <= job.submitted <= self.ended
