"""Columns of Python objects, which Polars either can't hold or would have to copy whole."""

import math
import sys
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from operator import length_hint
from typing import Any, Self
from uuid import UUID

import numpy as np
import polars as pl

from ...records.profile import LogicalType
from ..partitions import micros
from ..spelling import encodable, fingerprint, spell
from .column import Column, Rows, count_of

PROBE_STEP = 23

# Narrowest first: a bool is a number to Python, and a datetime a date.
_TYPES: tuple[tuple[Any, LogicalType], ...] = (
    ((str, UUID), "text"),
    ((bool, np.bool_), "boolean"),
    ((timedelta, np.timedelta64), "duration"),
    ((Real, Decimal), "number"),
    ((datetime, np.datetime64), "timestamp"),
    (date, "date"),
    (time, "time"),
    ((bytes, bytearray, memoryview), "binary"),
    (Mapping, "struct"),
    ((list, tuple, Set, np.ndarray), "list"),
)


@dataclass
class ObjectColumn(Column):
    """A NumPy array of objects. Its `values` are spelt as text."""

    absent: np.ndarray | None = None
    """Which values are null. It is None where none is."""
    only_strings: bool = False
    zoned: bool = False
    """Whether its first value is a timestamp with a zone."""
    maps: bool = False
    """Whether its dicts were made from maps, whose keys are data and no fields."""

    @classmethod
    def holding(cls, values: np.ndarray | Sequence[object], absent: np.ndarray | None = None) -> Self:
        objects = values if isinstance(values, np.ndarray) else np.fromiter(values, object, len(values))
        absent = np.fromiter(map(_is_null, objects), bool, len(objects)) if absent is None else absent
        present = objects[~absent]
        classes = set(map(type, present))
        types = set(map(_logical_type, classes))
        zoned = any(isinstance(value, datetime) and value.tzinfo is not None for value in present[:1])
        found = types.pop() if len(types) == 1 else "other"
        return cls(objects, found, absent=absent, only_strings=classes == {str}, zoned=zoned)

    @property
    def has_fixed_width(self) -> bool:
        return False

    def take(self, rows: Rows) -> Self:
        return replace(self, data=self.data[rows], absent=None if self.absent is None else self.absent[rows])

    def missing(self) -> np.ndarray:
        return np.zeros(len(self.data), bool) if self.absent is None else self.absent

    def infinite(self) -> int:
        present = self.data[~self.missing()]
        return int(np.count_nonzero((present == math.inf) | (present == -math.inf)))

    def numbers(self) -> np.ndarray:
        return self.sample().to_numpy()

    def values(self) -> pl.Series:
        if self.only_strings:
            import pyarrow as pa

            with suppress(UnicodeError):
                return pl.Series(pa.array(self.data, pa.large_string(), mask=self.absent))
        return self._converted((lambda value: encodable(str(value))) if self.type == "text" else spell, pl.String)

    def comparable(self) -> pl.Series:
        return self.values() if self.type == "text" else self._converted(fingerprint, pl.String)

    def typed(self) -> pl.Series:
        if self.type not in ("text", "other"):
            import pyarrow as pa

            with suppress(pa.ArrowException, OverflowError, pl.exceptions.PolarsError):
                return pl.Series(pa.array(self.data, mask=self.absent))
        return self.sample() if self.type == "number" else self.values()

    def sizes(self, rows: Rows) -> np.ndarray:
        # Each object asked stands for its neighbours, since asking all costs as much as converting them.
        count = count_of(rows, len(self.data))
        asked = self.data[rows][::PROBE_STEP] if isinstance(rows, slice) else self.data[rows[::PROBE_STEP]]
        lengths = np.fromiter(map(length_hint, asked), int).repeat(PROBE_STEP)[:count]
        return lengths if self.type in ("text", "binary") else 16 * lengths

    def sample(self) -> pl.Series:
        if self.type == "number":
            return self._converted(_as_float, pl.Float64)
        if self.type == "struct":
            return pl.Series().clear(len(self.data)) if self.maps else self._converted(lambda row: row, pl.Object)
        if self.type == "timestamp":
            return self._converted(_as_micros, pl.Int64).cast(pl.Datetime("us", "UTC" if self.zoned else None))
        if self.type == "date":
            return self._converted(lambda day: day, pl.Date)
        return self._converted(bool, pl.Boolean) if self.type == "boolean" else super().sample()

    def _converted(self, convert: Any, dtype: Any) -> pl.Series:
        pairs = zip(self.data, self.missing().tolist(), strict=True)
        return pl.Series([None if absent else convert(value) for value, absent in pairs], dtype=dtype)


def _is_null(value: Any) -> bool:
    if isinstance(value, float | complex | np.inexact | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return value.is_nan() if isinstance(value, Decimal) else type(value).__name__ in ("NoneType", "NAType", "NaTType")


def _as_micros(moment: datetime | np.datetime64) -> int:
    if isinstance(moment, datetime):
        return micros(moment, moment.tzinfo is not None)
    return int(moment.astype("datetime64[us]").view(np.int64))


def _logical_type(kind: type) -> LogicalType:
    return next((name for kinds, name in _TYPES if issubclass(kind, kinds)), "other")


def _as_float(number: Any) -> float:
    if isinstance(number, int):
        number = max(-sys.float_info.max, min(number, sys.float_info.max))
    return float(number)
