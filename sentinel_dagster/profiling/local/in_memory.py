"""Profiling a table that is in memory, where any row can be looked at again."""

from typing import Any

import numpy as np
import polars as pl

from ..engines import Engine
from ..measurements import Measurements
from ..partitions import rows_by_part
from ..scope import SEED, Scope
from .column import Frame
from .counting import count, part_positions, sampled_columns
from .duplicates import count_duplicates
from .polars_column import frame_of_polars


class InMemoryEngine(Engine):
    """Reads a pandas or Polars frame."""

    def __init__(self, table: Any) -> None:
        if isinstance(table, pl.DataFrame):
            self._frame = frame_of_polars(table)
        else:
            from .pandas_column import frame_of_pandas

            self._frame = frame_of_pandas(table)
        self.names = list(self._frame.columns)

    def measure(self, scope: Scope) -> list[Measurements]:
        frame = self._frame.select(scope.needed)
        if scope.split is None:
            return [_measure(frame, scope)]
        parts = rows_by_part(part_positions(frame, scope.split), scope.parts)
        return [_measure(frame.take(rows), scope) for rows in parts]


def _measure(frame: Frame, scope: Scope) -> Measurements:
    measured = Measurements(scope)
    count(frame, measured)
    measured.duplicates = count_duplicates(frame.select(scope.compared))
    sample = sampled_columns(frame, measured)
    if frame.rows > (size := scope.sample_rows()):
        sample = sample.take(np.sort(np.random.default_rng(SEED).choice(frame.rows, size, replace=False)))
    measured.sample = {name: column.sample() for name, column in sample.columns.items()}
    return measured
