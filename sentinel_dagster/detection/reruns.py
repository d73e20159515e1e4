"""Tells reruns of a failed batch from new batches, so that retrying bad data never makes it the new normal."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_high

from ..records.batch import Batch

RECENT_GAPS = 30
"""The latest good batches that set the usual wait. More would be slow to follow a new schedule."""
TOO_SOON = 0.75
"""A batch within this share of the usual wait after a failure is a rerun. More would swallow early runs."""
SAME_DATA_WITHIN = timedelta(minutes=30)
"""A batch that repeats a failed one's counts this soon is a rerun. Longer would never adopt an hourly change."""


def without_reruns(history: Sequence[Batch], at: datetime) -> list[Batch]:
    """Keeps only the last attempt of each failed batch, and drops that too if the batch at `at` is its rerun."""
    failed = [_failed(batch) for batch in history]
    if not any(failed):
        return list(history)
    gaps = [b.at - a.at for (a, b), bad in zip(pairwise(history), failed, strict=False) if not bad][-RECENT_GAPS:]
    soon = TOO_SOON * median_high(gaps or [timedelta()])
    kept: list[Batch] = []
    first: Batch | None = None
    for batch, bad in zip(history, failed, strict=True):
        if bad and first and _repeats(batch, first, soon):
            kept.pop()
        else:
            first = batch if bad else None
        kept.append(batch)
    # The last batch that holds columns stays, since its findings carry a dropped or null column's failure on.
    if first and at - first.at < soon and (kept[-2].profile.columns or not first.profile.columns):
        kept.pop()
    return kept


def _failed(batch: Batch) -> bool:
    return any(f.status == "fail" for f in batch.findings) and not any(f.resolution for f in batch.findings)


def _repeats(batch: Batch, first: Batch, soon: timedelta) -> bool:
    waited = batch.at - first.at
    same_data = waited < SAME_DATA_WITHIN and _counts(batch) == _counts(first)
    return batch.partition == first.partition and (waited < soon or same_data)


def _counts(batch: Batch) -> object:
    return batch.profile.rows, [(column.nulls, column.mean) for column in batch.profile.columns.values()]
