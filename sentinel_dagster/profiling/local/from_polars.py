"""Converts a Polars frame to the local engine's."""

from dataclasses import replace

import polars as pl

from ...records.profile import LogicalType
from .column import Column, Frame
from .object_column import ObjectColumn

# By name, because only newer releases of Polars have some of them.
_TYPES: dict[str, LogicalType] = {
    "Boolean": "boolean",
    "String": "text",
    "Categorical": "text",
    "Enum": "text",
    "Binary": "binary",
    "Date": "date",
    "Datetime": "timestamp",
    "Time": "time",
    "Duration": "duration",
    "List": "list",
    "Array": "list",
    "Struct": "struct",
    "Null": "unknown",
}


def frame_of_polars(table: pl.DataFrame) -> Frame:
    return Frame(table.height, {series.name: column_of_polars(series.alias("")) for series in table.get_columns()})


def column_of_polars(series: pl.Series) -> Column:
    if _needs_python(series.dtype):
        return replace(ObjectColumn.holding(series.to_list()), maps=series.dtype != pl.Object)
    return Column.of(
        series, "number" if series.dtype.is_numeric() else _TYPES.get(type(series.dtype).__name__, "other")
    )


def _needs_python(dtype: object) -> bool:
    """Says whether Polars would compare a type wrongly: it can't compare objects, and maps go by key order."""
    if isinstance(dtype, pl.Struct):
        return any(_needs_python(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _needs_python(dtype.inner)
    return type(dtype).__name__ in ("Object", "Map", "Extension")
