"""Tasks in, one at a time; a stage's totals and quantiles out."""

from array import array
from collections.abc import Sequence
from operator import add

from .application import QUANTILES, HotTask, Metrics, Spread, Stage, Status, Task, median_of

# A median task that read less than this is taken to have read this much: 5 rows against none is no skew.
MIN_RECORDS = 100
MIN_BYTES = 64 * 1024
# A task that ends within this time of the median holds nothing up.
MIN_DELAY_MS = 100

_WIDTH = len(Spread._fields)


class Tally:
    """Keeps 40 bytes of each task, which exact quantiles need."""

    __slots__ = ("_failed", "_failure", "_killed", "_samples", "_slowest", "_totals", "_wasted_ms")

    def __init__(self) -> None:
        self._totals: Sequence[int] = Metrics()
        self._samples = array("q")
        self._failed = self._killed = self._wasted_ms = 0
        self._failure: str | None = None
        self._slowest: tuple[int, str | None] = (-1, None)

    def add(self, task: Task) -> None:
        m = task.metrics
        self._totals = tuple(map(add, self._totals, m))
        if task.outcome == "succeeded":
            records, size = m.input_records + m.shuffle_read_records, m.input_bytes + m.shuffle_read_bytes
            self._samples.extend((m.duration_ms, m.run_ms, records, size, m.shuffle_write_bytes))
            if m.duration_ms > self._slowest[0]:
                self._slowest = (m.duration_ms, task.host)
            return
        self._wasted_ms += m.duration_ms
        self._failed += task.outcome == "failed"
        self._killed += task.outcome == "killed"
        self._failure = self._failure or task.failure

    def stage(
        self, *, id: int, attempt: int, name: str, status: Status, submitted: int | None, completed: int | None
    ) -> Stage:
        spread = Spread(*(_quantiles(self._measure(m)) for m in Spread._fields)) if self._samples else None
        return Stage(
            id=id,
            attempt=attempt,
            name=name,
            status=status,
            submitted=submitted,
            completed=completed,
            succeeded_tasks=len(self._samples) // _WIDTH,
            failed_tasks=self._failed,
            killed_tasks=self._killed,
            totals=Metrics(*self._totals),
            spread=spread,
            hot_task=self._hottest(spread) if spread else None,
            slowest_host=self._slowest[1],
            wasted_ms=self._wasted_ms,
            failure=self._failure,
        )

    def _measure(self, name: str) -> Sequence[int]:
        return memoryview(self._samples)[Spread._fields.index(name) :: _WIDTH]

    def _hottest(self, spread: Spread) -> HotTask | None:
        """Time alone would blame the tasks that warmed the JVM up, so the same task must also have read more."""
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
    """As Spark takes them, with no interpolation."""
    ordered = sorted(values)
    return tuple(ordered[min(int(q * len(ordered)), len(ordered) - 1)] for q in QUANTILES)
