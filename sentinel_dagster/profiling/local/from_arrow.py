"""Converts an Arrow table to the local engine's frame."""

from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from ..spelling import column_names
from .column import Column, Frame
from .from_polars import column_of_polars
from .object_column import ObjectColumn

_TEXT_OR_BYTES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def frame_of_arrow(table: Any) -> Frame:
    columns = map(column_of_arrow, table.columns)
    return Frame(table.num_rows, dict(zip(column_names(table.schema.names), columns, strict=True)))


def column_of_arrow(array: Any) -> Column:
    kind = array.type
    if pa.types.is_dictionary(kind):
        if kind.value_type not in _TEXT_OR_BYTES or not len(array):
            return column_of_arrow(array.cast(kind.value_type))
        # Polars' text is a view, so every row can point at the one copy of its label.
        chunks = getattr(array, "chunks", [array])
        return column_of_polars(pl.concat(pl.Series("", c.dictionary).gather(pl.Series(c.indices)) for c in chunks))
    if pa.types.is_run_end_encoded(kind):
        return column_of_arrow(pc.run_end_decode(array))
    if pa.types.is_float16(kind):
        array = array.cast(pa.float32())
    elif pa.types.is_date64(kind):
        array = array.cast(pa.date32(), safe=False)
    elif pa.types.is_timestamp(kind) and kind.tz:
        array = array.cast(pa.timestamp(kind.unit, "UTC"))  # Polars knows no zones like "+05:30".
    if _suits_polars(array.type):
        return column_of_polars(pl.Series("", array))
    column = replace(ObjectColumn.holding(array.to_pylist(maps_as_pydicts="lossy")), maps=True)
    if isinstance(kind, pa.ExtensionType):  # As pandas' periods, which would pass for the numbers that hold them.
        return replace(column, type="other")
    return replace(column, type="duration") if pa.types.is_interval(kind) else column


def _suits_polars(kind: Any) -> bool:
    odd = (pa.types.is_map, pa.types.is_decimal256, pa.types.is_interval, pa.types.is_union, pa.types.is_list_view)
    if isinstance(kind, pa.BaseExtensionType) or any(test(kind) for test in odd):
        return False
    if pa.types.is_timestamp(kind):
        return not (kind.tz or "").startswith(("+", "-"))
    return all(_suits_polars(kind.field(n).type) for n in range(kind.num_fields))
