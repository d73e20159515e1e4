"""Learns how a table's rows cluster. The lines of one order say as much as one row, however many they are."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..records.profile import Profile
from .stats.expectation import LEARNING, SETTLED
from .stats.robust import Floats, median

MIN_VALUES = 8
"""A column shows clusters if a batch has so many of its values. With fewer, a weekend's mix would look like one."""


class Clusters(NamedTuple):
    """How a table's rows cluster."""

    size: float
    """The design effect: the number of rows that say as much as one independent row."""
    column: str | None
    """The column that shows the clusters best, such as the order's number."""


INDEPENDENT = Clusters(1, None)


def clusters_of(profiles: Sequence[Profile]) -> Clusters:
    """Finds the text column whose mix of values varies most from batch to batch, beyond what sampling explains."""
    columns = defaultdict(list)
    for profile in profiles[-SETTLED:]:
        for name, column in profile.columns.items():
            if column.summary and column.summary.buckets and column.summary.distinct >= MIN_VALUES:
                columns[name].append(column.summary.buckets)
    found = (
        Clusters(_design_effect(np.array(each, float)), name) for name, each in columns.items() if len(each) >= LEARNING
    )
    return max(found, default=INDEPENDENT)


def _design_effect(counts: Floats) -> float:
    """Gives Pearson's chi-square for each degree of freedom in the median batch. Each row counts a batch's values."""
    counts = counts[:, counts.any(0)]
    due = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    return max(1, float(median(((counts - due) ** 2 / due).sum(1))) / max(counts.shape[1] - 1, 1))
