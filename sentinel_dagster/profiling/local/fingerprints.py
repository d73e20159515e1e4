"""Counting duplicates among rows that pass by once."""

from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import numpy as np
import polars as pl

from ..partitions import rows_by_part
from .columns.column import Frame
from .duplicates import repeats

BUCKETS = 64
BUCKET_BYTES_IN_MEMORY = 2 << 20
_RECORD = np.dtype([("high", np.uint64), ("low", np.uint32), ("part", np.uint32)])


class Fingerprints:
    """96 bits for each row, in buckets that move to temporary files as they grow.

    The odds that two of a billion different rows share one are 1 in 10^11.
    """

    def __init__(self, files: ExitStack) -> None:
        self._buckets = [files.enter_context(SpooledTemporaryFile(BUCKET_BYTES_IN_MEMORY)) for _ in range(BUCKETS)]  # noqa: SIM115

    def add(self, fingerprints: list[bytes]) -> None:
        for bucket, records in zip(self._buckets, fingerprints, strict=False):
            bucket.write(records)

    def duplicates(self, parts: int) -> list[int]:
        """For each part, how many of its rows repeat an earlier one of its rows."""
        counts = np.zeros(parts, int)
        for bucket in self._buckets:
            bucket.seek(0)
            records = np.frombuffer(bucket.read(), _RECORD)
            if len(suspects := records[repeats(records["high"])]):
                distinct = pl.DataFrame({name: suspects[name] for name in ("high", "low", "part")}).unique()
                counts += np.bincount(suspects["part"], minlength=parts)
                counts -= np.bincount(distinct["part"].to_numpy(), minlength=parts)
        return list(map(int, counts))


def fingerprints_of(frame: Frame, parts: np.ndarray | None) -> list[bytes]:
    """What each bucket gets. Nothing, where there are no rows or no columns."""
    if not (frame.rows and frame.columns):
        return []
    values = frame.comparable()
    records = np.empty(frame.rows, _RECORD)
    records["high"], records["low"] = (values.hash_rows(seed).to_numpy() for seed in (1, 2))
    records["part"] = 0 if parts is None else parts
    chosen = (records["high"] % BUCKETS).astype(np.uint8)
    return [records.take(rows).tobytes() for rows in rows_by_part(chosen, BUCKETS)]
