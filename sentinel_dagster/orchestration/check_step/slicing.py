"""Looks in a failed batch's table for the slice that explains it, within limits on what that may cost."""

import time
from functools import partial

from ...records.batch import Batch
from ...records.finding import Finding
from ...slices import can_read_again, has_suspect_rows, located
from ..capture.stored.reader import Reading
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
        if subject.table is None and not subject.remeasured:
            return _as_located_before(judged, subject.batch)
        if not has_suspect_rows(judged) or not self._batches or self._seconds < 1:
            return judged
        started, self._batches = time.monotonic(), self._batches - 1
        with guarded(subject.context.log, f"tell where the anomaly of {subject.asset} lies", subject.policy):
            find = partial(_located, subject, judged, self._seconds)
            if isinstance(table := subject.table, Reading) and table.revisit:
                judged = table.revisit(find)
            else:
                judged = within(self._seconds, partial(find, table), table)
        self._seconds -= time.monotonic() - started
        return judged


def _as_located_before(judged: Batch, before: Batch) -> Batch:
    """A batch that is judged again has no table at hand, so an anomaly that is the same keeps the slice it had."""

    def fault(f: Finding) -> object:
        return f.check, f.rule, f.column, f.segment, f.severity, f.value, f.low, f.high

    known = {fault(each): each for each in before.findings if each.predicate or each.query}
    return judged.model_copy(update={"findings": tuple(known.get(fault(each), each) for each in judged.findings)})


def _located(subject: Subject, judged: Batch, seconds: float, table: object) -> Batch:
    spec, policy = subject.project.specs[subject.asset], subject.table_policy or subject.policy
    policy = policy.model_copy(update={"query_timeout": min(seconds, policy.query_timeout)})
    table = table() if isinstance(table, partial) else table
    if not can_read_again(table, policy):
        return judged
    partition = split_of(spec, policy, [judged.partition]) if judged.partition else None
    return located(judged, table, subject.history, policy, partition)
