"""Looks in a failed batch's table for the slice that explains it, within limits on what that may cost."""

import time
from functools import partial
from pathlib import Path

from ...profiling.kinds import kind_of
from ...records.batch import Batch
from ...slices import can_read_again, has_suspect_rows, located
from ..capture.sources import source_path
from ..definitions.partitions import split_of
from ..guard import guarded, within
from .subject import Subject

MAX_BATCHES = 5
MAX_SECONDS = 40
"""For one asset in one step. A backfill in which every partition fails must not read the table for each."""


class Slicer:
    def __init__(self) -> None:
        self._batches, self._seconds = MAX_BATCHES, float(MAX_SECONDS)

    def located(self, subject: Subject, judged: Batch) -> Batch:
        """The batch with the slices of its anomalies. Where they can't be found, the log says why."""
        if not has_suspect_rows(judged) or not self._batches or self._seconds < 1:
            return judged
        started, self._batches = time.monotonic(), self._batches - 1
        with guarded(subject.context.log, f"tell where the anomaly of {subject.asset} lies", subject.policy):
            work = partial(_located, subject, judged, self._seconds)
            # A connection may belong to its thread, and stops its own queries.
            judged = work() if kind_of(subject.table) == "sql" else within(self._seconds, work)
        self._seconds -= time.monotonic() - started
        return judged


def _located(subject: Subject, judged: Batch, seconds: float) -> Batch:
    spec, policy = subject.project.specs[subject.asset], subject.table_policy or subject.policy
    policy = policy.model_copy(update={"query_timeout": min(seconds, policy.query_timeout)})
    table = subject.table() if isinstance(subject.table, partial) else subject.table
    if isinstance(policy.source, str | Path) and subject.remeasured:
        table = source_path(str(policy.source), spec, judged.partition)
    if not can_read_again(table, policy):
        return judged
    partition = split_of(spec, policy, [judged.partition]) if judged.partition else None
    return located(judged, table, subject.history, policy, partition)
