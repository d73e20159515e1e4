"""Counts the rows that repeat an earlier row: exactly in memory, and by fingerprints in a stream."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from ..partitions import rows_by_part
from .column import Frame
from .cores import on_all_cores

FIRST_COLUMNS = 16
BUCKETS = 64
BUCKET_BYTES_IN_MEMORY = 2 << 20
_FINGERPRINT = np.dtype([("high", np.uint64), ("low", np.uint32), ("part", np.uint32)])
_ODD = np.uint64(0x9E3779B97F4A7C15)


def count_duplicates(frame: Frame) -> int:
    """Hashes the cheapest columns first, and the others only where hashes repeat, then compares those rows."""
    suspects: np.ndarray | None = None
    hashes = np.zeros(frame.rows, np.uint64)
    for names in _rounds(frame):
        hashes *= _ODD
        start = 0
        for found in on_all_cores(_hashes, frame.select(names).slices(suspects), rows=len(hashes)):
            hashes[start : start + len(found)] += found
            start += len(found)
        repeated = _repeats(hashes)
        if not len(repeated):
            return 0
        suspects, hashes = repeated if suspects is None else suspects[repeated], hashes[repeated]
    if suspects is None:
        return 0
    # Equal rows are neighbours now, and the overlap carries each run of them into the next slice.
    pieces = frame.slices(suspects[np.argsort(hashes)], overlap=1)
    return sum(on_all_cores(lambda piece: piece.rows - piece.comparable().n_unique(), pieces, rows=len(hashes)))


def _repeats(hashes: np.ndarray) -> np.ndarray:
    """Gives the positions of the hashes that occur more than once."""
    ordered = pl.Series(hashes).sort().to_numpy()  # NumPy's sort uses one core.
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    del ordered
    if not len(repeated):
        return np.empty(0, int)
    return pl.Series(hashes).is_in(pl.Series(repeated).implode()).arg_true().to_numpy()


def _hashes(frame: Frame) -> np.ndarray:
    return _row_hashes(frame.comparable(), 0).to_numpy()


def _row_hashes(values: Iterable[pl.Series], seed: int) -> pl.Series:
    columns = {str(n): each for n, each in enumerate(values)}
    try:
        return pl.DataFrame(columns).hash_rows(seed)
    except pl.exceptions.InvalidOperationError:  # Older releases of Polars hash no lists or structs.
        return pl.DataFrame({name: _flat(each, seed) for name, each in columns.items()}).hash_rows(seed)


def _flat(values: pl.Series, seed: int) -> pl.Series:
    """Replaces lists and structs with their hashes."""
    if values.dtype == pl.Struct:
        hashes = _row_hashes([values.is_null(), *(values.struct.unnest() if values.struct.fields else ())], seed)
    elif values.dtype in (pl.List, pl.Array):
        lists = values if values.dtype == pl.List else values.arr.to_list()
        lengths = lists.list.len().fill_null(0).cast(pl.Int64).to_numpy()
        ends = lengths.cumsum()
        places = np.arange(lengths.sum()) - np.repeat(ends - lengths, lengths)
        items = _row_hashes([lists.filter(lengths > 0).explode().head(len(places)), pl.Series(places)], seed)
        sums = np.append(np.uint64(0), items.hash(seed).to_numpy().cumsum())
        hashes = pl.Series(sums[ends] - sums[ends - lengths])
    else:
        return values.cast(pl.String) if values.dtype == pl.Categorical else values
    return hashes.zip_with(values.is_not_null(), hashes.clear(len(hashes)))


def _rounds(frame: Frame) -> Iterator[list[str]]:
    cheap = [name for name, column in frame.columns.items() if column.has_fixed_width]
    text = [name for name, column in frame.columns.items() if column.type == "text"]
    costly = [name for name, column in frame.columns.items() if not column.has_fixed_width and column.type != "text"]
    return filter(None, [cheap[:FIRST_COLUMNS], cheap[FIRST_COLUMNS:], text, costly])


class Fingerprints:
    """96 bits for each row of a stream, in buckets that move to temporary files as they grow.

    The odds that two of a billion different rows share one are 1 in 10^11.
    """

    def __init__(self, files: ExitStack) -> None:
        self._buckets = [files.enter_context(SpooledTemporaryFile(BUCKET_BYTES_IN_MEMORY)) for _ in range(BUCKETS)]  # noqa: SIM115

    def add(self, fingerprints: list[bytes]) -> None:
        for bucket, records in zip(self._buckets, fingerprints, strict=False):
            bucket.write(records)

    def duplicates(self, parts: int) -> list[int]:
        """Counts, for each part, the rows that repeat an earlier one of its rows."""
        counts = np.zeros(parts, int)
        for bucket in self._buckets:
            bucket.seek(0)
            records = np.frombuffer(bucket.read(), _FINGERPRINT)
            if len(suspects := records[_repeats(records["high"])]):
                later = ~pl.DataFrame(suspects).to_struct().is_first_distinct()
                counts += np.bincount(suspects["part"][later.to_numpy()], minlength=parts)
        return list(map(int, counts))


def fingerprints_of(frame: Frame, parts: np.ndarray | int) -> list[bytes]:
    """Gives the fingerprints of a frame's rows, divided among the buckets. `parts` has each row's part."""
    if not (frame.rows and frame.columns):
        return []
    values, records = frame.comparable(), np.empty(frame.rows, _FINGERPRINT)
    records["high"], records["low"] = (_row_hashes(values, seed).to_numpy() for seed in (1, 2))
    records["part"] = parts
    chosen = (records["high"] % BUCKETS).astype(np.uint8)
    return [records.take(rows).tobytes() for rows in rows_by_part(chosen, BUCKETS)]
