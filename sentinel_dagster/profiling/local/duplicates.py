"""Counting the rows that repeat an earlier row."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from .columns.column import Frame
from .cores import on_all_cores

FIRST_COLUMNS = 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def count_duplicates(frame: Frame) -> int:
    """Hash the cheapest columns first, and the others only where hashes repeat. Then compare those rows by value."""
    suspects: np.ndarray | None = None
    hashes = np.zeros(frame.rows, np.uint64)
    for names in _rounds(frame):
        hashes *= _ODD
        start = 0
        for found in on_all_cores(_hashes, frame.select(names).slices(suspects), rows=len(hashes)):
            hashes[start : start + len(found)] += found
            start += len(found)
        repeated = repeats(hashes)
        if not len(repeated):
            return 0
        suspects, hashes = repeated if suspects is None else suspects[repeated], hashes[repeated]
    if suspects is None:
        return 0
    # Equal rows are neighbours now, and the overlap carries each run of them into the next slice.
    pieces = frame.slices(suspects[np.argsort(hashes)], overlap=1)
    return sum(on_all_cores(lambda piece: piece.rows - piece.comparable().n_unique(), pieces, rows=len(hashes)))


def repeats(hashes: np.ndarray) -> np.ndarray:
    """The positions of the hashes that occur more than once."""
    ordered = pl.Series(hashes).sort().to_numpy()  # NumPy's sort uses one core.
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(repeated):
        return np.empty(0, int)
    return pl.Series(hashes).is_in(pl.Series(repeated).implode()).arg_true().to_numpy()


def _hashes(frame: Frame) -> np.ndarray:
    return frame.comparable().hash_rows().to_numpy()


def _rounds(frame: Frame) -> Iterator[list[str]]:
    cheap = [name for name, column in frame.columns.items() if column.cheap]
    text = [name for name, column in frame.columns.items() if column.type == "text"]
    costly = [name for name, column in frame.columns.items() if not column.cheap and column.type != "text"]
    return filter(None, [cheap[:FIRST_COLUMNS], cheap[FIRST_COLUMNS:], text, costly])
