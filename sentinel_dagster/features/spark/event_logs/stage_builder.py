"""Sums a stage's tasks, one at a time, into its totals and quantiles."""

from array import array
from collections.abc import Sequence
from operator import add

from .application import QUANTILES, HotTask, Outcome, Stage, TaskMetrics, TaskQuantiles, median_of

# A median task that read less than this is taken to have read this much: 5 rows against none is no skew.
MIN_RECORDS = 100
MIN_BYTES = 64 * 1024
# A task that ends within this time of the median holds nothing up.
MIN_DELAY_MS = 100


class StageBuilder:
    """Adds tasks to a stage. It keeps 40 bytes of each, which exact quantiles need."""

    __slots__ = ("_samples", "_slowest_ms", "planned_tasks", "stage")

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.planned_tasks = 0
        self._samples = array("q")
        self._slowest_ms = -1

    def add_task(self, outcome: Outcome, host: str, m: TaskMetrics, failure: str | None) -> None:
        """Adds one task to the stage. `failure` is only the exception's class, as its message may quote data."""
        stage = self.stage
        stage.totals = TaskMetrics._make(map(add, stage.totals, m))
        if outcome == "succeeded":
            stage.succeeded_tasks += 1
            records, size = m.input_records + m.shuffle_read_records, m.input_bytes + m.shuffle_read_bytes
            self._samples.extend((m.duration_ms, m.run_ms, records, size, m.shuffle_write_bytes))
            if m.duration_ms > self._slowest_ms:
                self._slowest_ms, stage.slowest_host = m.duration_ms, host
            return
        stage.wasted_ms += m.duration_ms
        stage.failed_tasks += outcome == "failed"
        stage.killed_tasks += outcome == "killed"
        stage.failure = stage.failure or failure

    def finished(self) -> Stage:
        if self._samples:
            self.stage.spread = TaskQuantiles(*(_quantiles(self._measure(name)) for name in TaskQuantiles._fields))
            self.stage.hot_task = self._hottest(self.stage.spread)
        return self.stage

    def _measure(self, name: str) -> Sequence[int]:
        return memoryview(self._samples)[TaskQuantiles._fields.index(name) :: len(TaskQuantiles._fields)]

    def _hottest(self, spread: TaskQuantiles) -> HotTask | None:
        """Finds the most skewed task. It must be both slower and larger, as the first tasks are slow in a cold JVM."""
        usual_ms = max(median_of(spread.duration_ms), 1)
        usual_records = max(median_of(spread.read_records), MIN_RECORDS)
        usual_bytes = max(median_of(spread.read_bytes), MIN_BYTES)
        tasks = zip(*map(self._measure, ("duration_ms", "read_records", "read_bytes")), strict=True)
        hot = (
            HotTask(ms, ms / usual_ms, max(records / usual_records, size / usual_bytes))
            for ms, records, size in tasks
            if ms >= usual_ms + MIN_DELAY_MS and (records > usual_records or size > usual_bytes)
        )
        return max(hot, key=lambda task: min(task.time_ratio, task.data_ratio), default=None)


def _quantiles(values: Sequence[int]) -> tuple[int, ...]:
    """Computes `QUANTILES` as Spark does, with no interpolation."""
    ordered = sorted(values)
    return tuple(ordered[min(int(q * len(ordered)), len(ordered) - 1)] for q in QUANTILES)
