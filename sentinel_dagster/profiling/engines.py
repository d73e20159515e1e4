"""Hands each kind of table to the code that reads it."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from ..records.policy import Policy
from ..records.profile import Profile
from .kinds import Kind, kind_of
from .local.column import Frame
from .local.in_memory import profile_in_memory
from .local.polars_column import frame_of_polars
from .local.streamed import Stream, profile_streamed
from .partitions import Split
from .scope import Scope

SUPPORTED = "a pandas, Polars or Spark frame, an Arrow table or stream, a DuckDB relation, or a Parquet or Delta table"


def measure(table: Any, policy: Policy, split: Split | None) -> list[Profile]:
    """One profile for each part of the split, or one for the whole table."""
    try:
        return _measure(_opened(table, split) if kind_of(table) == "path" else table, policy, split)
    except pl.exceptions.PanicException as panic:
        # A panic is no Exception, so it would pass every guard and fail the user's run.
        raise RuntimeError(f"Polars could not read the table: {panic}") from panic


def _measure(table: Any, policy: Policy, split: Split | None) -> list[Profile]:
    match kind := kind_of(table):
        case None:
            raise TypeError(f"A {type(table).__name__} is no table. Give {SUPPORTED}.")
        case "spark":
            from .spark import profile_spark

            return profile_spark(table, policy, split)
        case "delta":
            from .local.delta import profile_delta

            return profile_delta(table, policy, split)
        case "pandas" | "polars":
            frame = _frame(table)
            return profile_in_memory(frame, Scope.of(list(frame.columns), policy, split))
        case _:
            stream = _stream(table, kind)
            scope = Scope.of(stream.names, policy, split)
            return profile_streamed(stream.read(scope), scope)


def _frame(table: Any) -> Frame:
    if isinstance(table, pl.DataFrame):
        return frame_of_polars(table)
    from .local.pandas_column import frame_of_pandas

    return frame_of_pandas(table)


def _stream(table: Any, kind: Kind) -> Stream:
    from .local.streams import stream_of_arrow, stream_of_dataset, stream_of_lazy

    if kind == "lazy":
        return stream_of_lazy(table)
    return stream_of_dataset(table) if kind == "dataset" else stream_of_arrow(table)


def _opened(path: str | os.PathLike[str], split: Split | None) -> Any:
    from .local.delta import open_delta
    from .local.parquet import open_parquet

    location = str(path) if "://" in str(path) else str(Path(path).expanduser().absolute())
    return open_delta(location) if _has_delta_log(location) else open_parquet(location, split)


def _has_delta_log(location: str) -> bool:
    from pyarrow import fs

    system, path = fs.FileSystem.from_uri(location) if "://" in location else (fs.LocalFileSystem(), location)
    return bool(system.get_file_info(f"{path.rstrip('/')}/_delta_log").type == fs.FileType.Directory)
