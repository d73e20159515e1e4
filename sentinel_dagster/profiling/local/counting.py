"""The exact counts of a frame, added to a tally."""

import numpy as np

from ..partitions import Split, factorise
from ..tally import MAX_SEGMENTS_COUNTED, Tally
from .column import Frame


def count(frame: Frame, tally: Tally) -> None:
    tally.rows += frame.rows
    holed = []
    for name in tally.scope.measured:
        column = frame.columns[name]
        nulls = column.nulls()
        tally.nulls[name] += nulls
        if nulls:
            holed.append(name)
        if nulls < frame.rows:
            tally.types[name] = column.type
        if column.type == "number":
            tally.infinite[name] += column.infinite()
    if (segment_by := tally.scope.segment_by) is not None:
        for piece in frame.select([segment_by, *holed]).slices():
            _count_segments(piece, segment_by, holed, tally)


def sampled_columns(frame: Frame, tally: Tally) -> Frame:
    return frame.select(name for name in tally.scope.measured if tally.scope.samples(frame.columns[name].type))


def part_positions(frame: Frame, split: Split) -> np.ndarray:
    pieces = frame.select(split.columns).slices()
    found = (split.positions({name: column.values() for name, column in piece.columns.items()}) for piece in pieces)
    return np.concatenate([np.empty(0, int), *found])


def _count_segments(frame: Frame, segment_by: str, holed: list[str], tally: Tally) -> None:
    if tally.too_many_segments:
        return
    labels, codes = factorise(frame.columns[segment_by].values())
    counters = [(tally.segment_rows, codes)]
    counters += [(tally.segment_nulls[name], codes[frame.columns[name].missing()]) for name in holed]
    for counter, counted in counters:
        counts = np.bincount(counted)
        for code in np.flatnonzero(counts).tolist():
            counter[labels[code]] += int(counts[code])
    tally.too_many_segments = len(tally.segment_rows) > MAX_SEGMENTS_COUNTED
