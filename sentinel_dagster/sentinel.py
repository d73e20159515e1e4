"""`Sentinel` judges tables as the checks do, but without Dagster."""

import getpass
import logging
import math
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

from .detection import Baseline, trimmed
from .profiling import profile
from .records.batch import Acceptance, Batch
from .records.errors import safe_cause
from .records.profile import Profile
from .records.settings.policy import Policy
from .slices import can_read_again, has_suspect_rows, located

_log = logging.getLogger(__name__)


@dataclass(slots=True)
class TimedBlock:
    """What `Sentinel.timed` yields. Set `table` inside the block, and read `result` after it."""

    table: Any = None
    result: Batch | None = None


class Sentinel:
    """Judges each batch of one table against the batches before it, which it keeps in memory."""

    def __init__(self, *, policy: Policy | None = None, history: Iterable[Batch] = ()) -> None:
        if not isinstance(policy, Policy | None):
            raise TypeError(f"policy must be a Policy, not {type(policy).__name__}")
        self._policy = policy or Policy()
        by_time = {batch.at: batch for batch in history}
        self._history = trimmed([by_time[at] for at in sorted(by_time)], self._policy)
        self._last = self._history[-1] if self._history else None
        self._baseline: tuple[datetime, Baseline] | None = None

    @property
    def policy(self) -> Policy:
        return self._policy

    @property
    def history(self) -> list[Batch]:
        """The recorded batches, newest first."""
        return self._history[::-1]

    def check(self, table: Any, *, at: date | None = None, seconds: float | None = None) -> Batch:
        """Judges a table, or its profile, against the batches before `at`, without adding it to the history."""
        when = self._now() if at is None else _aware(at)
        previous = self._history[place - 1].profile if (place := self._place(when)) else None
        measured = (
            table if isinstance(table, Profile) else profile(table, policy=self._policy.after(previous).as_of(when))
        )
        if seconds is not None:
            if not 0 <= seconds < math.inf:
                raise ValueError(f"seconds must be a finite number, zero or more, not {seconds!r}")
            measured = measured.model_copy(update={"seconds": float(seconds)})
        if self._baseline is None or self._baseline[0] != when:
            self._baseline = when, Baseline(self._history[:place], self._policy, at=when)
        batch = Batch(at=when, profile=measured, findings=tuple(self._baseline[1].judge(measured)))
        if has_suspect_rows(batch) and can_read_again(table, self._policy):
            try:
                return located(batch, table, self._history[:place], self._policy)
            except Exception as error:
                _log.warning("Could not tell where the anomaly lies. %s.", safe_cause(error, self._policy))
        return batch

    def record(self, table: Any, *, at: date | None = None, seconds: float | None = None) -> Batch:
        """Judges a table and adds it to the history, where it replaces any batch with the same `at`."""
        return self._keep(self.check(table, at=at, seconds=seconds))

    def accept(self, *, by: str | None = None, reason: str = "") -> Batch:
        """Makes the last recorded batch the new normal, and returns it with its anomalies turned into passes."""
        if self._last is None:
            raise ValueError("there is no batch to accept: record one first")
        acceptance = Acceptance(by=by or getpass.getuser(), reason=reason, at=datetime.now(UTC))
        return self._keep(self._last.accepted(acceptance))

    @contextmanager
    def timed(self, *, at: date | None = None) -> Iterator[TimedBlock]:
        """Times a block of work, and records the table that it sets. A block that raises records nothing."""
        block, start = TimedBlock(), time.perf_counter()
        yield block
        seconds = time.perf_counter() - start
        block.result = self.record(Profile() if block.table is None else block.table, at=at, seconds=seconds)

    def _keep(self, batch: Batch) -> Batch:
        place = self._place(batch.at)
        replaces = place < len(self._history) and self._history[place].at == batch.at
        self._history[place : place + replaces] = [batch]
        self._history = trimmed(self._history, self._policy)
        self._last, self._baseline = batch, None
        return batch

    def _place(self, at: datetime) -> int:
        return bisect_left(self._history, at, key=lambda batch: batch.at)

    def _now(self) -> datetime:
        """Gives a time after every recorded batch, even where the clock is too coarse to tell them apart."""
        now = datetime.now(UTC)
        return max(now, self._history[-1].at + timedelta(microseconds=1)) if self._history else now


def _aware(at: date) -> datetime:
    """Converts a date or a time to a plain datetime with a zone, which is UTC unless it has its own."""
    if not isinstance(at, date) or at != at:
        raise TypeError(f"at must be a date or a datetime, not {at!r}")
    if not isinstance(at, datetime):
        return datetime(at.year, at.month, at.day, tzinfo=UTC)
    return datetime.combine(at.date(), at.time(), at.tzinfo or UTC)
