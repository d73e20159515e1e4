"""Derives the profile of a load from the profiles of the table before and after it."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...records.batch import Batch
from ...records.profile import ColumnProfile, Profile, Segment
from ...records.summary import Times
from ..checks.volume.growth import MIN_CHANGES, is_cumulative
from ..history import detailed_part, floats

SUM_PRECISION = 1e-6
"""Sums are stored with at most seven digits."""


def appended_tables(history: Sequence[Batch]) -> list[Batch]:
    """Gives the batches that scanned an appended table, or none if the history doesn't show that it is one."""
    tables = [b for b in detailed_part(history) if b.profile.rows and b.profile.scan == "full"]
    if sum(batch.profile.watermark is not None for batch in tables) >= 2:
        return tables
    changes = [(after, (after.profile.rows or 0) - (before.profile.rows or 0)) for before, after in pairwise(tables)]
    gains = floats(gain for _, gain in changes if gain)
    unflagged = floats(gain for batch, gain in changes if gain and not batch.anomalies)
    if len(unflagged) < MIN_CHANGES:
        return []
    return tables if is_cumulative(tables[-1].profile.rows or 0, float(np.median(unflagged)), gains, unflagged) else []


def loads_of(tables: Sequence[Batch]) -> list[Batch]:
    """Gives each batch that gained rows since the one before, with the profile of those rows as its own."""
    loads = ((after, load_between(before.profile, after.profile)) for before, after in pairwise(tables))
    return [batch.model_copy(update={"profile": load}) for batch, load in loads if load]


def load_between(before: Profile, after: Profile) -> Profile | None:
    """Profiles the rows gained, or gives None if there are none. Counts that show changed older rows are left out."""
    rows = (after.rows or 0) - (before.rows or 0)
    if rows <= 0:
        return None
    summarised = after.watermark is not None and after.watermark.rows == before.rows
    segmented = after.segment_by == before.segment_by and not (before.segments_left_out or after.segments_left_out)
    # The counts of a struct's fields are estimates, whose differences are mostly noise.
    fields = {f"{name}.{path}" for name, column in after.columns.items() for path in column.fields}
    return Profile(
        rows=rows,
        columns={
            name: _column(before.columns[name], column, rows, after.rows or 0, summarised)
            for name, column in after.columns.items()
            if name in before.columns and name not in fields
        },
        duplicates=None if before.key or after.key else _gain(before.duplicates, after.duplicates, rows),
        segment_by=after.segment_by,
        segments=_segments(before, after) if segmented else {},
    )


def _column(before: ColumnProfile, after: ColumnProfile, rows: int, table_rows: int, summarised: bool) -> ColumnProfile:
    abs_sum = None
    if before.abs_sum is not None and after.abs_sum is not None:
        # Sums are rounded, so a small load may seem to add nothing.
        least = max(after.sum_unit(table_rows) / 2, SUM_PRECISION * after.abs_sum) if after.abs_sum else 0
        abs_sum = max(gain, least) if (gain := after.abs_sum - before.abs_sum) >= -least else None
    return ColumnProfile(
        type=after.type,
        nulls=_gain(before.nulls, after.nulls, rows),
        infinite=_gain(before.infinite, after.infinite, rows),
        zeros=_gain(before.zeros, after.zeros, rows),
        abs_sum=abs_sum,
        summary=after.added if summarised else None,
        times=_placeholder_times(before.times, after.times, rows, table_rows),
    )


def _placeholder_times(before: Times | None, after: Times | None, rows: int, table_rows: int) -> Times | None:
    """Counts a load's placeholder dates, if the table had none. Otherwise they can't be told from the older ones."""
    if not (before and after and before.sampled) or before.placeholders:
        return None
    sampled = max(round(after.sampled * rows / table_rows), after.placeholders)
    return Times(sampled=sampled, placeholders=after.placeholders)


def _segments(before: Profile, after: Profile) -> dict[str, Segment]:
    segments = {}
    for name, segment in after.segments.items():
        earlier = before.segments.get(name, Segment(rows=0))
        if (rows := segment.rows - earlier.rows) > 0:
            nulls = {column: _gain(earlier.nulls.get(column, 0), n, rows) for column, n in segment.nulls.items()}
            segments[name] = Segment(rows=rows, nulls={column: n for column, n in nulls.items() if n})
    return segments


def _gain(before: int | None, after: int | None, most: int) -> int | None:
    return after - before if before is not None and after is not None and 0 <= after - before <= most else None
