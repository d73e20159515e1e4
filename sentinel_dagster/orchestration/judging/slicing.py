"""Looks in a failed batch's table for the slice that explains it, within limits on what that may cost."""

import time
from typing import Any

from ...records.batch import Batch
from ...records.finding import Finding
from ...slices import can_read_again, has_suspect_rows, located
from ..definitions.partitions import split_of
from ..guard import guarded
from .acquire import Acquired
from .subject import Subject

MAX_BATCHES = 5
MAX_SECONDS = 40
"""The limits for one asset in one step, so that a backfill in which every partition fails reads the table rarely."""


class Slicer:
    """Finds suspect rows for the batches of one asset, until its allowance is used up."""

    def __init__(self) -> None:
        self._batches, self._seconds = MAX_BATCHES, float(MAX_SECONDS)

    def located(self, subject: Subject, judged: Batch, acquired: Acquired) -> Batch:
        """Gives the batch with the slices of its anomalies. Where they can't be found, the log says why."""
        measurement = acquired.measurement
        if measurement is None or measurement.revisit is None:
            return _as_located_before(judged, acquired.stored)
        if not has_suspect_rows(judged) or not self._batches or self._seconds < 1:
            return judged
        policy = measurement.policy or subject.policy
        policy = policy.model_copy(update={"query_timeout": min(self._seconds, policy.query_timeout)})
        spec = subject.project.specs[subject.asset]

        def locate(table: Any) -> Batch:
            partition = split_of(spec, policy, [judged.partition]) if judged.partition else None
            return (
                located(judged, table, subject.history, policy, partition) if can_read_again(table, policy) else judged
            )

        started, self._batches, found = time.monotonic(), self._batches - 1, judged
        with guarded(subject.log, f"tell where the anomaly of {subject.asset} lies", subject.policy):
            found = measurement.revisit(locate)
        self._seconds -= time.monotonic() - started
        return found


def _as_located_before(judged: Batch, before: Batch) -> Batch:
    """Lets each anomaly that is unchanged keep its slice, for a batch that is judged again with no table at hand."""

    def fault(f: Finding) -> object:
        return f.check, f.rule, f.column, f.segment, f.severity, f.value, f.low, f.high

    known = {fault(each): each for each in before.findings if each.predicate or each.query}
    return judged.model_copy(update={"findings": tuple(known.get(fault(each), each) for each in judged.findings)})
