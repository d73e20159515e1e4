"""Works out on the cluster which partition each row belongs to."""

import json
from datetime import datetime

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as f
from pyspark.sql import types as t

from ...records.errors import Unmeasurable
from ..local.from_arrow import column_of_arrow
from ..partitions import NO_PART, Dimension, Split, micros
from .arrow import to_arrow

MAX_PARTITION_VALUES = 100_000


def with_part(frame: DataFrame, split: Split, columns: dict[str, str]) -> DataFrame:
    """Keeps the rows that lie in a partition, and adds its position as "part"."""
    cell = f.lit(0)
    for dimension, size in zip(split.dimensions, split.cells.shape, strict=True):
        column = columns[dimension.column]
        dtype = frame.schema[column].dataType
        timed = dimension.windows and isinstance(dtype, t.DateType | t.TimestampType | t.TimestampNTZType)
        frame, position = (_by_time if timed else _by_value)(frame, column, dimension)
        cell = cell * size + position
    cells = f.from_json(f.lit(json.dumps(split.cells.ravel().tolist())), "array<int>")
    return frame.withColumn("part", f.get(cells, cell)).where(f"part != {NO_PART}")


def _by_time(frame: DataFrame, column: str, dimension: Dimension) -> tuple[DataFrame, Column]:
    dtype = frame.schema[column].dataType
    aware, windows = isinstance(dtype, t.TimestampType), dimension.windows
    # A table that pandas wrote holds its dates as midnights.
    if not aware and dimension.date_windows != windows and frame.where(f"{column} != date({column})").isEmpty():
        windows = dimension.date_windows

    def before(moment: datetime) -> str:
        wall_clock = f"timestamp_ntz '{moment:%Y-%m-%d %H:%M:%S.%f}'"
        return f"{column} < {f'timestamp_micros({micros(moment, True)})' if aware else wall_clock}"

    def search(low: int, high: int) -> str:
        if high - low == 1:
            return f"if({before(windows[low][1])}, {low}, null)"
        middle = (low + high) // 2
        return f"if({before(windows[middle][0])}, {search(low, middle)}, {search(middle, high)})"

    # The plain comparison lets Spark skip files.
    return frame.where(f"not {before(windows[0][0])} and {before(windows[-1][1])}"), f.expr(search(0, len(windows)))


def _by_value(frame: DataFrame, column: str, dimension: Dimension) -> tuple[DataFrame, Column]:
    """Finds each row's part by placing the column's distinct values on the driver, as the local engine would."""
    distinct = frame.selectExpr(column, f"string({column}) as text").distinct()
    found = to_arrow(distinct.limit(MAX_PARTITION_VALUES + 1))
    if found.num_rows > MAX_PARTITION_VALUES:
        raise Unmeasurable(
            f"The partition column {dimension.column!r} has more than {MAX_PARTITION_VALUES:,} values: "
            "name a date or timestamp column, or one that holds the partition keys."
        )
    positions = dimension.positions(column_of_arrow(found[column]).values())
    placed = {found["text"][row].as_py(): int(positions[row]) for row in np.flatnonzero(positions != NO_PART)}
    text = f.col(column).cast("string")
    lookup = f.from_json(f.lit(json.dumps(placed)), "map<string, int>")
    return frame.where(text.isin(list(placed))), f.try_element_at(lookup, text)
