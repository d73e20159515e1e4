"""A column of Python objects."""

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
import pandas as pd
import polars as pl
import pyarrow as pa

from ....records.profile import LogicalType
from ...spelling import encodable, fingerprint, spell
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
    objects: np.ndarray
    type: LogicalType
    absent: np.ndarray | None
    """None where no value is missing."""
    only_strings: bool
    zoned: bool = False
    """Whether its first value is a timestamp with a zone."""
    maps: bool = False
    """Whether its dicts were made from maps, whose keys are data and no fields."""

    @classmethod
    def of(cls, objects: np.ndarray | Sequence[object]) -> Self:
        if not isinstance(objects, np.ndarray):
            objects = np.fromiter(objects, object, len(objects))
        # This pass is several times as fast as the search for nulls, which it makes needless for most text.
        if pd.api.types.infer_dtype(objects, skipna=False) == "string":
            return cls(objects, "text", None, only_strings=True)
        absent = pd.isna(objects)
        present = objects[~absent]
        if pd.api.types.infer_dtype(present, skipna=False) == "string":
            return cls(objects, "text", absent, only_strings=True)
        types = set(map(_logical_type, set(map(type, present))))
        zoned = any(isinstance(value, datetime) and value.tzinfo is not None for value in present[:1])
        return cls(objects, types.pop() if len(types) == 1 else "other", absent, only_strings=False, zoned=zoned)

    @property
    def cheap(self) -> bool:
        return False

    def take(self, rows: Rows) -> Self:
        return replace(self, objects=self.objects[rows], absent=None if self.absent is None else self.absent[rows])

    def missing(self) -> np.ndarray:
        return np.zeros(len(self.objects), bool) if self.absent is None else self.absent

    def infinite(self) -> int:
        present = self.objects[~self.missing()]
        return int(np.count_nonzero((present == math.inf) | (present == -math.inf)))

    def values(self) -> pl.Series:
        if self.only_strings:
            try:
                return pl.Series(pa.array(self.objects, pa.large_string(), mask=self.absent))
            except UnicodeError:
                pass
        return self._converted((lambda value: encodable(str(value))) if self.type == "text" else spell, pl.String)

    def comparable(self) -> pl.Series:
        return self.values() if self.type == "text" else self._converted(fingerprint, pl.String)

    def typed(self) -> pl.Series:
        if self.type not in ("text", "other"):
            with suppress(pa.ArrowException, OverflowError, pl.exceptions.PolarsError):
                return pl.Series(pa.array(self.objects, mask=self.absent))
        return self.sample() if self.type == "number" else self.values()

    def sizes(self, rows: Rows) -> np.ndarray:
        # Each object asked stands for its neighbours, since asking all costs as much as converting them.
        count = count_of(rows, len(self.objects))
        asked = self.objects[rows][::PROBE_STEP] if isinstance(rows, slice) else self.objects[rows[::PROBE_STEP]]
        lengths = np.fromiter(map(length_hint, asked), int).repeat(PROBE_STEP)[:count]
        return lengths if self.type in ("text", "binary") else 16 * lengths

    def sample(self) -> pl.Series:
        if self.type == "number":
            return self._converted(_as_float, pl.Float64)
        if self.type == "struct":
            return pl.Series().clear(len(self.objects)) if self.maps else self._converted(lambda row: row, pl.Object)
        if self.type in ("date", "timestamp"):
            times = pl.Series(pd.to_datetime(self.objects, utc=True, errors="coerce")).dt.cast_time_unit("us")
            if self.type == "date":
                return times.dt.date()
            return times if self.zoned else times.dt.replace_time_zone(None)
        return self._converted(bool, pl.Boolean) if self.type == "boolean" else super().sample()

    def _converted(self, convert: Any, dtype: Any) -> pl.Series:
        pairs = zip(self.objects, self.missing().tolist(), strict=True)
        return pl.Series([None if absent else convert(value) for value, absent in pairs], dtype=dtype)


def _logical_type(kind: type) -> LogicalType:
    return next((name for kinds, name in _TYPES if issubclass(kind, kinds)), "other")


def _as_float(number: Any) -> float:
    if isinstance(number, int):
        number = max(-sys.float_info.max, min(number, sys.float_info.max))
    return float(number)
