"""Columns that Polars holds."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from ....records.profile import LogicalType
from .column import SLICE_BYTES, Column, Frame, Rows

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
    "Map": "struct",
    "Null": "unknown",
}


@dataclass
class PolarsColumn(Column):
    series: pl.Series
    type: LogicalType
    finite: bool
    """Whether the column is known to hold no NaN and no infinity."""

    def take(self, rows: Rows) -> Self:
        return replace(self, series=self.series[rows])

    def missing(self) -> np.ndarray:
        absent = self.series.is_null() if self.finite else self.series.is_nan().fill_null(True)
        return absent.to_numpy()

    def nulls(self) -> int:
        return self.series.null_count() if self.finite else super().nulls()

    def infinite(self) -> int:
        return 0 if self.finite else int(self.series.is_infinite().sum())

    def numbers(self) -> np.ndarray:
        if self.series.dtype not in (pl.Int64, pl.Float64, pl.Int32):
            return super().numbers()
        return (self.series.drop_nulls() if self.series.null_count() else self.series).to_numpy()

    def sizes(self, rows: Rows) -> np.ndarray | int:
        size = int(self.series.estimated_size())
        if self.type != "text" or (self.series.dtype == pl.String and size <= SLICE_BYTES):
            return size // max(1, len(self.series))
        text = self.series[rows]  # Views, or codes: neither copies the text.
        return (text.str if text.dtype == pl.String else text.cat).len_bytes().fill_null(0).to_numpy()

    def values(self) -> pl.Series:
        if self.type == "text":
            return self.series.cast(pl.String)
        return self.series if self.finite else self.series.fill_nan(None)

    def sample(self) -> pl.Series:
        return _trimmed(self.series) if self.type == "struct" else super().sample()


def _trimmed(field: pl.Series) -> pl.Series:
    """Copies what a summary needs of a struct or its field. A view of its text would keep a whole stream in memory."""
    if field.dtype == pl.String:
        return PolarsColumn(field, "text", True).sample()
    if field.dtype == pl.Struct and field.struct.fields:
        numbered = {str(n): _trimmed(inner) for n, inner in enumerate(field.struct.unnest())}
        kept = pl.DataFrame(numbered).to_struct().struct.rename_fields(field.struct.fields)
    elif field.dtype in (pl.List, pl.Binary):
        kept = pl.Series([b"" if field.dtype == pl.Binary else []], dtype=field.dtype).new_from_index(0, len(field))
    else:
        return field
    return kept.zip_with(field.is_not_null(), kept.clear(len(kept)))


def frame_of_polars(table: pl.DataFrame) -> Frame:
    return Frame(table.height, {series.name: column_of_polars(series.alias("")) for series in table.get_columns()})


def column_of_polars(series: pl.Series) -> Column:
    if _needs_python(series.dtype):
        from .object_column import ObjectColumn

        return replace(ObjectColumn.of(series.to_list()), maps=series.dtype != pl.Object)
    # A sum is finite only if all its terms are, and it is the quickest pass there is.
    finite = not series.dtype.is_float() or math.isfinite(series.sum())
    return PolarsColumn(series, logical_type(series.dtype), finite)


def logical_type(dtype: pl.DataType) -> LogicalType:
    return "number" if dtype.is_numeric() else _TYPES.get(type(dtype).__name__, "other")


def _needs_python(dtype: object) -> bool:
    """Polars can't compare objects, and compares maps by the order of their keys."""
    if isinstance(dtype, pl.Struct):
        return any(_needs_python(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List | pl.Array):
        return _needs_python(dtype.inner)
    return type(dtype).__name__ in ("Object", "Map", "Extension")
