"""Adds a frame's exact counts to the measurements so far."""

import numpy as np

from ..measurements import MAX_SEGMENTS_COUNTED, Measurements
from ..partitions import Split, factorise
from ..periods.planning import future_of
from ..periods.seconds import seconds_in
from ..scope import MIN_SAMPLE_ROWS
from .column import Column, Frame, slice_rows
from .cores import on_all_cores


def count(frame: Frame, measured: Measurements) -> None:
    measured.rows += frame.rows
    with_nulls, summed = [], []
    for name in measured.scope.measured:
        column = frame.columns[name]
        nulls = column.nulls()
        measured.nulls[name] += nulls
        if nulls:
            with_nulls.append(name)
        if nulls < frame.rows:
            measured.types[name] = column.type
        if column.type == "number":
            measured.infinite[name] += column.infinite()
        if column.type in ("date", "timestamp") and measured.rows > MIN_SAMPLE_ROWS and measured.scope.summarises:
            _add_newest(frame.select([name]), name, measured)
        if measured.scope.sums(name, column.type):
            summed.append(name)
    _add_sums(frame.select(summed), measured)
    if (segment_by := measured.scope.segment_by) is not None:
        for piece in frame.select([segment_by, *with_nulls]).slices():
            _count_segments(piece, segment_by, with_nulls, measured)


def sampled_columns(frame: Frame, measured: Measurements) -> Frame:
    return frame.select(name for name in measured.scope.measured if measured.scope.samples(frame.columns[name].type))


def part_positions(frame: Frame, split: Split) -> np.ndarray:
    pieces = frame.select(split.columns).slices()
    found = (split.positions({name: column.values() for name, column in piece.columns.items()}) for piece in pieces)
    return np.concatenate([np.empty(0, int), *found])


def _add_newest(frame: Frame, name: str, measured: Measurements) -> None:
    for piece in frame.slices():
        seconds, so_far = seconds_in(piece.columns[name].sample()), measured.newest.get(name, -np.inf)
        measured.newest[name] = float(seconds.max(where=seconds < future_of(measured.scope), initial=so_far))


def _add_sums(frame: Frame, measured: Measurements) -> None:
    def sums(name: str) -> tuple[float, int]:
        return _sums(frame.columns[name], frame.rows, measured.nulls[name], measured.infinite[name])

    for name, (total, zeros) in zip(frame.columns, on_all_cores(sums, frame.columns, rows=frame.rows), strict=True):
        measured.abs_sums[name] = measured.abs_sums.get(name, 0.0) + total
        measured.zeros[name] += zeros


def _sums(column: Column, rows: int, nulls: int, infinite: int) -> tuple[float, int]:
    """Gives the sum of the finite numbers' sizes, and the count of zeros."""
    total, zeros, step = 0.0, 0, slice_rows(1)
    buffer = np.empty(min(rows, step))
    for first in range(0, rows, step):
        numbers = (column if rows <= step else column.take(slice(first, first + step))).numbers()
        sizes = np.abs(numbers, out=buffer[: len(numbers)], dtype=float)
        zeros += int(np.count_nonzero(sizes == 0))
        if infinite:
            sizes[~np.isfinite(sizes)] = 0
        elif nulls and numbers.dtype.kind == "f":
            np.fmax(sizes, 0, out=sizes)
        with np.errstate(over="ignore"):
            total += float(sizes.sum())
    return total, zeros


def _count_segments(frame: Frame, segment_by: str, with_nulls: list[str], measured: Measurements) -> None:
    if measured.too_many_segments:
        return
    labels, codes = factorise(frame.columns[segment_by].values())
    counters = [(measured.segment_rows, codes)]
    counters += [(measured.segment_nulls[name], codes[frame.columns[name].missing()]) for name in with_nulls]
    for counter, counted in counters:
        counts = np.bincount(counted)
        for code in np.flatnonzero(counts).tolist():
            counter[labels[code]] += int(counts[code])
    measured.too_many_segments = len(measured.segment_rows) > MAX_SEGMENTS_COUNTED
