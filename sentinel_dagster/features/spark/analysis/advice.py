"""Says what held the work up, in which stage, and what to try. Advice never fails a check: only budgets do."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nlargest

from ....records.wording import counted, lasting, percent
from ..event_logs.application import Stage, median_of
from .workload import Workload

STAGES_PER_KIND = 3
OUTLIER_RATIO = 3.0
"""How many times the median task's time or data makes a task an outlier."""
NOTICEABLE_MS = 5000

REMEDIES = {
    "skew": "Turn on spark.sql.adaptive.enabled for skewed joins, broadcast the small side, or salt the hot key.",
    "stragglers": "Look at that host, and at slow calls in UDFs; spark.speculation=true reruns slow tasks elsewhere.",
    "spill": "Use more partitions (spark.sql.shuffle.partitions), or give each core more executor memory.",
    "shuffle": "Filter rows and drop columns before the join or aggregation, or broadcast the small side.",
    "garbage_collection": "Raise spark.executor.memory, run fewer cores in each executor, or cache less.",
    "failed_tasks": "Read the first failed task's error in Spark's UI: retries hide it until they run out.",
    "wasted_retries": "Fix the failures or lost executors; if speculation killed the tasks, raise its multiplier.",
    "tiny_tasks": "Use fewer partitions: coalesce, lower spark.sql.shuffle.partitions, or compact small files.",
}


@dataclass(frozen=True)
class Advice:
    kind: str
    stage: str | None
    """The stage's number in Spark's UI, or None where the time went outside any stage."""
    message: str
    remedy: str


def advice_on(work: Workload) -> list[Advice]:
    """Advises on the stages that suffer most from each symptom, and on idle cores."""
    advice = _worst_stages(work, STAGES_PER_KIND, OUTLIER_RATIO)
    efficiency = work.measures["efficiency"]
    if efficiency is not None and efficiency < 0.5 and (work.seconds or 0) >= 30 and not work.gaps:
        advice.append(idle_cores(work))
    return advice


def worst(kind: str, work: Workload) -> Advice | None:
    """Advises on the one stage that suffers most from a symptom, however slightly."""
    return next((advice for advice in _worst_stages(work, 1, 1) if advice.kind == kind), None)


def idle_cores(work: Workload) -> Advice:
    """Blames the stage that left the most cores idle, or the time between stages."""
    runtime_ms = 1000 * (work.seconds or 0)
    cores = work.allocated_core_ms / max(runtime_ms, 1)
    outside_ms = max(0, runtime_ms - _time_in_stages(work))
    stage = max(work.stages, key=lambda s: s.duration_ms * cores - s.totals.duration_ms)
    if outside_ms * cores >= stage.duration_ms * cores - stage.totals.duration_ms:
        remedy = "Move work off the driver (collect, toPandas, loops, listing files), or turn on dynamic allocation."
        message = f"No stage was running for {duration(outside_ms)} of {duration(runtime_ms)}."
        return Advice("idle_cores", None, message, remedy)
    busy = f"{stage.totals.duration_ms / max(stage.duration_ms, 1):.1f} of {cores:.0f} cores busy"
    message = f"{stage.label} kept {busy} for {duration(stage.duration_ms)}, with {counted(stage.tasks, 'task')}."
    remedy = "Repartition into at least as many even parts as there are cores, or ask for fewer executors."
    return Advice("idle_cores", stage.number, message, remedy)


def longest_stage(work: Workload) -> Advice | None:
    stage = max(work.stages, key=lambda s: s.duration_ms, default=None)
    if not stage:
        return None
    own = next((advice for advice in advice_on(work) if advice.stage == stage.number), None)
    message = f"{stage.label} took longest, {duration(stage.duration_ms)}."
    return Advice("runtime", stage.number, message, own.remedy if own else "Start with that stage in Spark's UI.")


def _time_in_stages(work: Workload) -> int:
    total = reached = 0
    for start, end in sorted((s.submitted, s.completed) for s in work.stages if s.submitted and s.completed):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def _worst_stages(work: Workload, most: int, min_skew: float) -> list[Advice]:
    found: dict[str, list[tuple[float, Stage, str]]] = {kind: [] for kind in REMEDIES}
    for stage in work.stages:
        for kind, harm, words in _symptoms(stage, min_skew):
            found[kind] = nlargest(most, [*found[kind], (harm, stage, words)], key=lambda entry: entry[0])
    return [
        Advice(kind, stage.number, f"{stage.label} {words}.", _remedy(kind, stage))
        for kind, entries in found.items()
        for _, stage, words in entries
    ]


def _symptoms(s: Stage, min_skew: float) -> Iterator[tuple[str, float, str]]:
    """Yields each kind of trouble that a stage has, a number that ranks it, and a clause that describes it."""
    totals, hot = s.totals, s.hot_task
    median, longest = (median_of(s.spread.duration_ms), s.spread.duration_ms[-1]) if s.spread else (0, 0)
    wasted = totals.duration_ms if s.attempt else s.wasted_ms  # A second attempt does again what the first had lost.
    if hot and s.skew >= min_skew:
        took = f"{duration(hot.duration_ms)}, {times(hot.time_ratio)} the median"
        yield "skew", s.skew, f"has a task that took {took}, and read {times(hot.data_ratio)} as much"
    if s.skew < OUTLIER_RATIO and longest >= max(OUTLIER_RATIO * median, median + NOTICEABLE_MS):
        wait = f"waited {duration(longest)} for a task on {s.slowest_host or 'one host'}"
        words = f"{wait}, against a median of {duration(median)}, and the size of its data doesn't explain that"
        yield "stragglers", longest - median, words
    if spilled := totals.memory_spilled_bytes:
        yield "spill", spilled, f"spilled {size(spilled)} ({size(totals.disk_spilled_bytes)} on disk)"
    if totals.shuffle_write_bytes >= 2**30:
        yield "shuffle", totals.shuffle_write_bytes, f"shuffled {size(totals.shuffle_write_bytes)}"
    if totals.gc_ms >= max(NOTICEABLE_MS, 0.1 * totals.run_ms):
        share = percent(min(1, totals.gc_ms / max(totals.run_ms, 1)))
        yield "garbage_collection", totals.gc_ms, f"spent {share} of its time collecting garbage"
    if s.failed_tasks:
        why = f" ({s.failure})" if s.failure else ""
        yield "failed_tasks", s.failed_tasks, f"had {s.failed_tasks:,} of {counted(s.tasks, 'task')} fail{why}"
    if wasted >= max(NOTICEABLE_MS, 0.1 * totals.duration_ms):
        words = f"wasted {duration(wasted)} of task time on work that failed, was killed or was done again"
        yield "wasted_retries", wasted, words
    if (tasks := s.succeeded_tasks) >= 100 and median < 100:
        yield "tiny_tasks", tasks, f"ran {counted(tasks, 'task')} with a median of {duration(median)}"


def _remedy(kind: str, stage: Stage) -> str:
    if kind == "skew" and stage.totals.shuffle_read_bytes < stage.totals.input_bytes:
        return "Even out the input: split large or gzipped files, or lower spark.sql.files.maxPartitionBytes."
    if kind == "spill" and stage.skew >= OUTLIER_RATIO:
        return "Fix this stage's skew first: its largest partition doesn't fit in memory."
    if kind == "failed_tasks" and re.search("OutOfMemory|ExecutorLost|FetchFailed|Resubmitted", stage.failure or ""):
        return "Executors ran out of memory or were lost: raise spark.executor.memoryOverhead, or use more partitions."
    return REMEDIES[kind]


def size(count: float) -> str:
    """Writes a number of bytes in the units of Spark's UI, such as "1.5 GiB"."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 999.5 else lasting(ms / 1000)


def times(ratio: float) -> str:
    return f"{ratio:.3g}×" if ratio < 100 else f"{ratio:,.0f}×"
