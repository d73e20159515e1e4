"""Measures a table that is in memory, where any row can be looked at again."""

from functools import partial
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
from .from_polars import frame_of_polars
from .periods import tally_of
from .reservoir import Reservoir
from .streamed import measure_stream, metric_rows

LONG_ROW_BYTES = 1_000


class InMemoryEngine(Engine):
    """Reads a pandas or Polars frame."""

    def __init__(self, table: Any) -> None:
        if isinstance(table, pl.DataFrame):
            self._frame = frame_of_polars(table)
        else:
            from .from_pandas import frame_of_pandas

            self._frame = frame_of_pandas(table)
        self.names = list(self._frame.columns)

    def measure(self, scope: Scope) -> list[Measurements]:
        frame = self._frame.select(scope.needed)
        # Dividing rows into parts copies them, which long values can't afford all at once.
        if scope.split and frame.sizes(slice(None, None, 1 + frame.rows // 100)).sum() > 100 * LONG_ROW_BYTES:
            return measure_stream([frame], scope)
        parts: list[Measurements] = []
        split = rows_by_part(part_positions(frame, scope.split), scope.parts) if scope.split else [None]
        with metric_rows(scope) as metrics:
            for position, rows in enumerate(split):
                part = frame if rows is None else frame.take(rows)
                parts.append(_measure(part, scope))
                if metrics:
                    metrics.add(part, position)
            if metrics:
                metrics.measure(parts)
        return parts


def _measure(frame: Frame, scope: Scope) -> Measurements:
    measured, reservoir = Measurements(scope, group=partial(tally_of, frame)), Reservoir(scope)
    measured.count_repeats = lambda keys: [_repeats(frame.select(key.columns)) for key in keys]
    count(frame, measured)
    measured.duplicates = count_duplicates(frame.select(scope.compared))
    size, random = scope.sample_rows(), np.random.default_rng(SEED)
    chosen = np.sort(random.choice(frame.rows, size, replace=False)) if frame.rows > size else None
    for piece in sampled_columns(frame, measured).slices(chosen, step=size):
        reservoir.add(piece)
    measured.sample = reservoir.sample()
    return measured


def _repeats(key: Frame) -> int:
    """Counts the repeats among the rows that have no null."""
    missing = [column.missing() for column in key.columns.values() if column.nulls()]
    return count_duplicates(key.take(np.flatnonzero(~np.any(missing, axis=0))) if missing else key)
