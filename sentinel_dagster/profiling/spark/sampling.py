"""Draws the one sample that reaches the driver, bounded in rows and in bytes."""

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql.types import MapType

from ...records.profile import LogicalType
from ..measurements import Measurements
from ..partitions import rows_by_part
from ..scope import SEED, Scope
from .arrow import to_arrow
from .expressions import logical_type, sampled

MAX_TEXT_BYTES = 64 << 20
"""The most text in the sample, which passes through the driver's heap that the user needs too."""


def sampled_types(frame: DataFrame, columns: dict[str, str], scope: Scope) -> dict[str, LogicalType]:
    dtypes = {name: frame.schema[columns[name]].dataType for name in scope.measured}
    types = {name: logical_type(dtype) for name, dtype in dtypes.items() if not isinstance(dtype, MapType)}
    return {name: type for name, type in types.items() if scope.samples(type)}


def add_samples(frame: DataFrame, columns: dict[str, str], parts: list[Measurements], text_bytes: list[int]) -> None:
    """Give each part its sample. `text_bytes` is how much text a sample of all its rows would hold."""
    scope = parts[0].scope
    types = sampled_types(frame, columns, scope)
    if not types or not any(part.rows for part in parts):
        return
    most_rows, most_bytes = scope.sample_rows(len(parts)), MAX_TEXT_BYTES / len(parts)
    shares = ", ".join(
        f"{min(most_rows / max(part.rows, 1), most_bytes / max(size, 1))}d"
        for part, size in zip(parts, text_bytes, strict=True)
    )
    values = [f"{sampled(columns[name], type)} as {columns[name]}" for name, type in types.items()]
    found = pl.DataFrame(to_arrow(frame.where(f"rand({SEED}) < array({shares})[part]").selectExpr("part", *values)))
    for part, rows in zip(parts, rows_by_part(found["part"].to_numpy(), len(parts)), strict=True):
        part.sample = {name: found[columns[name]][rows] for name in types}
