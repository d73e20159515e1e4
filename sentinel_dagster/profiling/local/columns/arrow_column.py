"""Columns that Arrow holds, converted only a slice at a time."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from ....records.profile import LogicalType
from ...spelling import column_names
from .column import Column, Frame, Rows
from .polars_column import column_of_polars, logical_type

SHORT_VALUE_BYTES = 64
_VARIABLE_WIDTH = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


@dataclass
class ArrowColumn(Column):
    array: Any
    type: LogicalType

    def take(self, rows: Rows) -> Self:
        return replace(self, array=self.array[rows] if isinstance(rows, slice) else self.array.take(rows))

    def missing(self) -> np.ndarray:
        return np.asarray(self.array.is_null(nan_is_null=True))

    def nulls(self) -> int:
        return super().nulls() if pa.types.is_floating(self.array.type) else int(self.array.null_count)

    def infinite(self) -> int:
        return int(pc.sum(pc.is_inf(self.array), min_count=0).as_py()) if pa.types.is_floating(self.array.type) else 0

    def sizes(self, rows: Rows) -> int:
        return int(self.array.nbytes) // max(1, len(self.array))

    def values(self) -> pl.Series:
        return column_of_polars(pl.Series("", self.array)).values()


def frame_of_arrow(table: Any) -> Frame:
    """Of a table or a record batch."""
    columns = map(column_of_arrow, table.columns)
    return Frame(table.num_rows, dict(zip(column_names(table.schema.names), columns, strict=True)))


def column_of_arrow(array: Any) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        if kind.value_type not in _VARIABLE_WIDTH or not len(array):
            return column_of_arrow(array.cast(kind.value_type))
        # Polars' text is a view, so every row can point at the one copy of its label.
        chunks = getattr(array, "chunks", [array])
        return column_of_polars(pl.concat(pl.Series("", c.dictionary).gather(pl.Series(c.indices)) for c in chunks))
    if pa.types.is_run_end_encoded(kind):
        return column_of_arrow(pc.run_end_decode(array))
    if pa.types.is_float16(kind):
        return column_of_arrow(array.cast(pa.float32()))
    if pa.types.is_date64(kind):
        return column_of_arrow(array.cast(pa.date32(), safe=False))
    if pa.types.is_timestamp(kind) and kind.tz:
        # Polars knows no zones like "+05:30".
        return ArrowColumn(array.cast(pa.timestamp(kind.unit, "UTC")), "timestamp")
    if not _suits_polars(kind):
        from .object_column import ObjectColumn

        column = replace(ObjectColumn.of(array.to_pylist(maps_as_pydicts="lossy")), maps=True)
        if isinstance(kind, pa.ExtensionType):  # As pandas' periods, which would pass for the numbers that hold them.
            return replace(column, type="other")
        return replace(column, type="duration") if pa.types.is_interval(kind) else column
    # Arrow joins all chunks to take a few rows, which is too much where the values are long.
    long = kind in _VARIABLE_WIDTH and array.nbytes > SHORT_VALUE_BYTES * len(array)
    if long or kind.num_fields or pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        return column_of_polars(pl.Series("", array))
    return ArrowColumn(array, _logical_type(kind))


@lru_cache(maxsize=256)
def _logical_type(kind: Any) -> LogicalType:
    return logical_type(pl.Series("", pa.array([], kind)).dtype)


def _suits_polars(kind: Any) -> bool:
    odd = (pa.types.is_map, pa.types.is_decimal256, pa.types.is_interval, pa.types.is_union, pa.types.is_list_view)
    if isinstance(kind, pa.BaseExtensionType) or any(test(kind) for test in odd):
        return False
    if pa.types.is_timestamp(kind):
        return not (kind.tz or "").startswith(("+", "-"))
    return all(_suits_polars(kind.field(n).type) for n in range(kind.num_fields))
