"""The exact counts of a frame, added to the measurements so far."""

import numpy as np

from ..measurements import MAX_SEGMENTS_COUNTED, Measurements
from ..partitions import Split, factorise
from .columns.column import Column, Frame, slice_rows

_CACHED_ROWS = 32_768
"""So many numbers stay in the processor's cache between the steps of a sum."""


def count(frame: Frame, measured: Measurements) -> None:
    measured.rows += frame.rows
    holed = []
    for name in measured.scope.measured:
        column = frame.columns[name]
        nulls = column.nulls()
        measured.nulls[name] += nulls
        if nulls:
            holed.append(name)
        if nulls < frame.rows:
            measured.types[name] = column.type
        if column.type == "number":
            measured.infinite[name] += column.infinite()
        if measured.scope.sums(name, column.type):
            _add_sums(column, frame.rows, name, measured)
    if (segment_by := measured.scope.segment_by) is not None:
        for piece in frame.select([segment_by, *holed]).slices():
            _count_segments(piece, segment_by, holed, measured)


def sampled_columns(frame: Frame, measured: Measurements) -> Frame:
    return frame.select(name for name in measured.scope.measured if measured.scope.samples(frame.columns[name].type))


def part_positions(frame: Frame, split: Split) -> np.ndarray:
    pieces = frame.select(split.columns).slices()
    found = (split.positions({name: column.values() for name, column in piece.columns.items()}) for piece in pieces)
    return np.concatenate([np.empty(0, int), *found])


def _add_sums(column: Column, rows: int, name: str, measured: Measurements) -> None:
    total, buffer = measured.abs_sums.get(name, 0.0), np.empty(min(rows, _CACHED_ROWS))
    step = slice_rows(1)
    for first in range(0, rows, step):
        numbers = (column if rows <= step else column.take(slice(first, first + step))).numbers()
        for start in range(0, len(numbers), _CACHED_ROWS):
            some = numbers[start : start + _CACHED_ROWS]
            sizes = np.abs(some, out=buffer[: len(some)], dtype=float)
            measured.zeros[name] += int(np.count_nonzero(sizes == 0))
            if measured.infinite[name]:
                sizes[~np.isfinite(sizes)] = 0
            elif measured.nulls[name] and some.dtype.kind == "f":
                np.fmax(sizes, 0, out=sizes)
            with np.errstate(over="ignore"):
                total += float(sizes.sum())
    measured.abs_sums[name] = total


def _count_segments(frame: Frame, segment_by: str, holed: list[str], measured: Measurements) -> None:
    if measured.too_many_segments:
        return
    labels, codes = factorise(frame.columns[segment_by].values())
    counters = [(measured.segment_rows, codes)]
    counters += [(measured.segment_nulls[name], codes[frame.columns[name].missing()]) for name in holed]
    for counter, counted in counters:
        counts = np.bincount(counted)
        for code in np.flatnonzero(counts).tolist():
            counter[labels[code]] += int(counts[code])
    measured.too_many_segments = len(measured.segment_rows) > MAX_SEGMENTS_COUNTED
