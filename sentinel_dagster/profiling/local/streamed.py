"""Measures a table in one pass, a slice at a time."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ..measurements import Measurements
from ..partitions import NO_PART, rows_by_part
from ..scope import Scope
from .column import Frame
from .cores import on_all_cores
from .counting import count, part_positions, sampled_columns
from .duplicates import Fingerprints, fingerprints_of
from .periods import add_to_tallies
from .reservoir import Reservoir

if TYPE_CHECKING:
    from .metric_rows import MetricRows


def measure_stream(frames: Iterable[Frame], scope: Scope) -> list[Measurements]:
    """Measure frames that pass by once. They hold at least the columns and the partitions that the scope needs."""
    parts = [Measurements(scope) for _ in range(scope.parts)]
    reservoirs = [Reservoir(scope, scope.parts) for _ in parts]
    with ExitStack() as files, metric_rows(scope) as metrics:
        fingerprints = Fingerprints(files)
        pieces = (piece for frame in frames for piece in frame.select(scope.needed).slices())
        for split, found in on_all_cores(partial(_split_and_hashed, scope), pieces):
            fingerprints.add(found)
            for position, frame in split:
                add_to_tallies(frame, parts[position])
                count(frame, parts[position])
                reservoirs[position].add(sampled_columns(frame, parts[position]))
                if metrics:
                    metrics.add(frame, position)
        for part, reservoir, duplicates in zip(parts, reservoirs, fingerprints.duplicates(scope.parts), strict=True):
            part.duplicates, part.sample = duplicates, reservoir.sample()
        if metrics:
            metrics.measure(parts)
    return parts


def metric_rows(scope: Scope) -> AbstractContextManager["MetricRows | None"]:
    """Opens a place for the rows that the metrics read. Without metrics it gives None, and imports no DuckDB."""
    if not scope.metrics:
        return nullcontext()
    from .metric_rows import MetricRows

    return closing(MetricRows(scope))


def _split_and_hashed(scope: Scope, frame: Frame) -> tuple[list[tuple[int, Frame]], list[bytes]]:
    """Divides a slice's rows among the partitions, and fingerprints them."""
    if scope.split is None:
        return [(0, frame)], fingerprints_of(frame.select(scope.compared), 0)
    positions = part_positions(frame, scope.split)
    parts = [(n, frame.take(rows)) for n, rows in enumerate(rows_by_part(positions, scope.parts)) if len(rows)]
    wanted = np.flatnonzero(positions != NO_PART)
    return parts, fingerprints_of(frame.select(scope.compared).take(wanted), positions[wanted])
