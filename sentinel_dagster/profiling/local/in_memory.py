"""Profiling a table that is in memory, where any row can be looked at again."""

import numpy as np

from ...records.profile import Profile
from ..partitions import rows_by_part
from ..scope import SEED, Scope
from ..tally import Tally
from .column import Frame
from .counting import count, part_positions, sampled_columns
from .duplicates import count_duplicates


def profile_in_memory(frame: Frame, scope: Scope) -> list[Profile]:
    frame = frame.select(scope.needed)
    if scope.split is None:
        return [_profile(frame, scope)]
    parts = rows_by_part(part_positions(frame, scope.split), scope.parts)
    return [_profile(frame.take(rows), scope) for rows in parts]


def _profile(frame: Frame, scope: Scope) -> Profile:
    tally = Tally(scope)
    count(frame, tally)
    tally.duplicates = count_duplicates(frame.select(scope.compared))
    sample = sampled_columns(frame, tally)
    if frame.rows > (size := scope.sample_rows()):
        sample = sample.take(np.sort(np.random.default_rng(SEED).choice(frame.rows, size, replace=False)))
    return tally.profile({name: column.sample() for name, column in sample.columns.items()})
