"""What held the work up, in which stage, and what to try. Advice never fails a check: only budgets do."""

from collections.abc import Callable
from dataclasses import dataclass
from heapq import nlargest

from ....records.wording import counted, percent
from ..event_logs.application import Stage, median_of
from .units import duration, size, times
from .workload import Workload

STAGES_PER_KIND = 3
UNEVEN = 3.0
"""How many times the median makes a task stand out."""
NOTICEABLE_MS = 5000


@dataclass(frozen=True)
class Advice:
    kind: str
    stage: str | None
    """As Spark's UI numbers it. None where the time went outside any stage."""
    message: str
    remedy: str


@dataclass(frozen=True)
class Symptom:
    harm: Callable[[Stage], float]
    """Ranks the stages, from zero for one that is free of it."""
    is_notable: Callable[[Stage], bool]
    describe: Callable[[Stage], str]
    remedy: Callable[[Stage], str]


def advice_on(work: Workload) -> list[Advice]:
    advice = []
    for kind, symptom in SYMPTOMS.items():
        notable = (stage for stage in work.stages if symptom.harm(stage) > 0 and symptom.is_notable(stage))
        advice += [_advice(kind, stage) for stage in nlargest(STAGES_PER_KIND, notable, key=symptom.harm)]
    efficiency = work.measures["efficiency"]
    if efficiency is not None and efficiency < 0.5 and (work.seconds or 0) >= 30 and not work.gaps:
        advice.append(idle_cores(work))
    return advice


def worst(kind: str, work: Workload) -> Advice | None:
    """The stage that suffers most from one symptom, however slightly."""
    harm = SYMPTOMS[kind].harm
    stage = max(work.stages, key=harm, default=None)
    return _advice(kind, stage) if stage and harm(stage) > 0 else None


def idle_cores(work: Workload) -> Advice:
    """Blames the stage that left the most cores idle, or the time between stages."""
    runtime_ms = 1000 * (work.seconds or 0)
    cores = work.allocated_core_ms / max(runtime_ms, 1)
    outside_ms = max(0, runtime_ms - _time_in_stages(work))
    stage = max(work.stages, key=lambda s: s.duration_ms * cores - s.totals.duration_ms)
    if outside_ms * cores >= stage.duration_ms * cores - stage.totals.duration_ms:
        return Advice(
            "idle_cores",
            None,
            f"No stage was running for {duration(outside_ms)} of {duration(runtime_ms)}.",
            "Move work off the driver (collect, toPandas, loops, listing files), or turn on dynamic allocation.",
        )
    busy = stage.totals.duration_ms / max(stage.duration_ms, 1)
    return Advice(
        "idle_cores",
        stage.number,
        f"{stage.label} kept {busy:.1f} of {cores:.0f} cores busy for {duration(stage.duration_ms)}, "
        f"with {counted(stage.tasks, 'task')}.",
        "Repartition into at least as many even parts as there are cores, or ask for fewer executors.",
    )


def longest_stage(work: Workload) -> Advice | None:
    stage = max(work.stages, key=lambda s: s.duration_ms, default=None)
    if not stage:
        return None
    own = next((advice for advice in advice_on(work) if advice.stage == stage.number), None)
    message = f"{stage.label} took longest, {duration(stage.duration_ms)}."
    return Advice("runtime", stage.number, message, own.remedy if own else "Start with that stage in Spark's UI.")


def _advice(kind: str, stage: Stage) -> Advice:
    symptom = SYMPTOMS[kind]
    return Advice(kind, stage.number, f"{stage.label} {symptom.describe(stage)}.", symptom.remedy(stage))


def _time_in_stages(work: Workload) -> int:
    total = reached = 0
    for start, end in sorted((s.submitted, s.completed) for s in work.stages if s.submitted and s.completed):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _median_ms(stage: Stage) -> int:
    return median_of(stage.spread.duration_ms) if stage.spread else 0


def _longest_ms(stage: Stage) -> int:
    return stage.spread.duration_ms[-1] if stage.spread else 0


def _wasted_ms(stage: Stage) -> int:
    """A second attempt of a stage does again what the first had lost."""
    return stage.totals.duration_ms if stage.attempt else stage.wasted_ms


def _describe_skew(stage: Stage) -> str:
    task = stage.hot_task
    assert task
    return (
        f"has a task that took {duration(task.duration_ms)}, {times(task.time_ratio)} the median, "
        f"and read {times(task.data_ratio)} as much"
    )


def _skew_remedy(stage: Stage) -> str:
    if stage.totals.shuffle_read_bytes < stage.totals.input_bytes:
        return "Even out the input: split large or gzipped files, or lower spark.sql.files.maxPartitionBytes."
    return "Turn on spark.sql.adaptive.enabled for skewed joins, broadcast the small side, or salt the hot key."


def _spill_remedy(stage: Stage) -> str:
    if stage.skew >= UNEVEN:
        return "Fix this stage's skew first: its largest partition doesn't fit in memory."
    return "Use more partitions (spark.sql.shuffle.partitions), or give each core more executor memory."


def _failure_remedy(stage: Stage) -> str:
    if any(sign in (stage.failure or "") for sign in ("OutOfMemory", "ExecutorLost", "FetchFailed", "Resubmitted")):
        return "Executors ran out of memory or were lost: raise spark.executor.memoryOverhead, or use more partitions."
    return "Read the first failed task's error in Spark's UI: retries hide it until they run out."


SYMPTOMS = {
    "skew": Symptom(lambda s: s.skew - 1, lambda s: s.skew >= UNEVEN, _describe_skew, _skew_remedy),
    "stragglers": Symptom(
        lambda s: _longest_ms(s) - _median_ms(s),
        lambda s: s.skew < UNEVEN and _longest_ms(s) >= max(UNEVEN * _median_ms(s), _median_ms(s) + NOTICEABLE_MS),
        lambda s: (
            f"waited {duration(_longest_ms(s))} for a task on {s.slowest_host or 'one host'}, against a median of "
            f"{duration(_median_ms(s))}, and the size of its data doesn't explain that"
        ),
        lambda s: "Look at that host, and at slow calls in UDFs; spark.speculation=true reruns slow tasks elsewhere.",
    ),
    "spill": Symptom(
        lambda s: s.totals.memory_spilled_bytes,
        lambda s: True,
        lambda s: f"spilled {size(s.totals.memory_spilled_bytes)} ({size(s.totals.disk_spilled_bytes)} on disk)",
        _spill_remedy,
    ),
    "shuffle": Symptom(
        lambda s: s.totals.shuffle_write_bytes,
        lambda s: s.totals.shuffle_write_bytes >= 2**30,
        lambda s: f"shuffled {size(s.totals.shuffle_write_bytes)}",
        lambda s: "Filter rows and drop columns before the join or aggregation, or broadcast the small side.",
    ),
    "garbage_collection": Symptom(
        lambda s: s.totals.gc_ms,
        lambda s: s.totals.gc_ms >= max(NOTICEABLE_MS, 0.1 * s.totals.run_ms),
        lambda s: f"spent {percent(min(1, s.totals.gc_ms / max(s.totals.run_ms, 1)))} of its time collecting garbage",
        lambda s: "Raise spark.executor.memory, run fewer cores in each executor, or cache less.",
    ),
    "failed_tasks": Symptom(
        lambda s: s.failed_tasks,
        lambda s: True,
        lambda s: (
            f"had {s.failed_tasks:,} of {counted(s.tasks, 'task')} fail" + (f" ({s.failure})" if s.failure else "")
        ),
        _failure_remedy,
    ),
    "wasted_retries": Symptom(
        _wasted_ms,
        lambda s: _wasted_ms(s) >= max(NOTICEABLE_MS, 0.1 * s.totals.duration_ms),
        lambda s: f"wasted {duration(_wasted_ms(s))} of task time on work that failed, was killed or was done again",
        lambda s: "Fix the failures or lost executors; if speculation killed the tasks, raise its multiplier.",
    ),
    "tiny_tasks": Symptom(
        lambda s: s.succeeded_tasks,
        lambda s: s.succeeded_tasks >= 100 and _median_ms(s) < 100,
        lambda s: f"ran {counted(s.succeeded_tasks, 'task')} with a median of {duration(_median_ms(s))}",
        lambda s: "Use fewer partitions: coalesce, lower spark.sql.shuffle.partitions, or compact small files.",
    ),
}
