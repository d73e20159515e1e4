"""Columns that pandas holds. They are taken one by one, as converting a whole frame raises on many."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from ....records.profile import LogicalType
from ...spelling import column_names
from .arrow_column import column_of_arrow
from .column import Column, Frame, Rows
from .object_column import ObjectColumn

_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


@dataclass
class NumpyColumn(Column):
    array: np.ndarray
    type: LogicalType

    def take(self, rows: Rows) -> Self:
        return replace(self, array=self.array[rows])

    def missing(self) -> np.ndarray:
        return np.isnan(self.array) if self.array.dtype.kind == "f" else np.zeros(len(self.array), bool)

    def infinite(self) -> int:
        return int(np.count_nonzero(np.isinf(self.array))) if self.array.dtype.kind == "f" else 0

    def numbers(self) -> np.ndarray:
        return self.array

    def values(self) -> pl.Series:
        return pl.Series(self.array, nan_to_null=True)


@dataclass
class CodedColumn(Column):
    """A categorical: positions in its categories, and -1 for null."""

    codes: np.ndarray
    categories: Column
    type: LogicalType

    def take(self, rows: Rows) -> Self:
        return replace(self, codes=self.codes[rows])

    def missing(self) -> np.ndarray:
        return self.codes < 0

    def infinite(self) -> int:
        return self.categories.infinite() and self.categories.take(self.codes[self.codes >= 0]).infinite()

    def sizes(self, rows: Rows) -> np.ndarray | int:
        return self.categories.sizes(self.codes[rows].clip(0))

    def values(self) -> pl.Series:
        return self._decoded(lambda column: column.values())

    def comparable(self) -> pl.Series:
        return pl.Series(self.codes)

    def typed(self) -> pl.Series:
        return self._decoded(lambda column: column.typed())

    def sample(self) -> pl.Series:
        return self._decoded(lambda column: column.sample())

    def _decoded(self, convert: Callable[[Column], pl.Series]) -> pl.Series:
        """Each category that occurs is converted once."""
        used, codes = np.unique(self.codes.clip(0), return_inverse=True)
        return convert(self.categories.take(used)).gather(pl.Series(codes).set(pl.Series(self.missing()), None))


def frame_of_pandas(table: pd.DataFrame) -> Frame:
    """A named index is data, as after a `groupby`. An unnamed one only numbers the rows."""
    held: list[tuple[object, Any]] = [
        (name, table.index.get_level_values(level))
        for level, name in enumerate(table.index.names)
        if name is not None and name not in table.columns
    ]
    held += table.items()
    columns = (_column_of(series.array) for _, series in held)
    return Frame(len(table), dict(zip(column_names(name for name, _ in held), columns, strict=True)))


def _column_of(array: Any) -> Column:
    if isinstance(array, pd.Categorical) and len(array.categories):
        categories = _column_of(array.categories.array)
        return CodedColumn(array.codes, categories, categories.type)
    if isinstance(array, (pd.arrays.ArrowExtensionArray, pd.arrays.DatetimeArray, pd.arrays.TimedeltaArray, *_MASKED)):
        return column_of_arrow(pa.array(array))
    dense = np.asarray(array)
    if dense.dtype.kind in "biuf" and dense.dtype.itemsize <= 8:
        native = np.float32 if dense.dtype == np.float16 else dense.dtype.newbyteorder("=")
        return NumpyColumn(dense.astype(native, copy=False), "boolean" if dense.dtype.kind == "b" else "number")
    return ObjectColumn.of(np.asarray(array, object))
