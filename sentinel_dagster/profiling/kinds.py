"""Recognises the kinds of table, and names the engine for each, without importing any library."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..records.errors import Unmeasurable


class TableType(NamedTuple):
    kind: str
    cls: str
    """The table's class, by its full name."""
    engine: str
    """The `Engine` that reads it, by its name within this package."""


TABLE_TYPES = (
    TableType("pandas", "pandas.DataFrame", "local.in_memory.InMemoryEngine"),
    TableType("polars", "polars.DataFrame", "local.in_memory.InMemoryEngine"),
    TableType("lazy", "polars.LazyFrame", "local.streams.LazyEngine"),
    TableType("spark", "pyspark.sql.DataFrame", "spark.engine.SparkEngine"),
    TableType("duckdb", "duckdb.DuckDBPyRelation", "local.streams.ArrowEngine"),
    TableType("sql", "sentinel_dagster.profiling.sql.table.SqlTable", "sql.engine.SqlEngine"),
    TableType("delta", "deltalake.DeltaTable", "local.delta.DeltaEngine"),
    TableType("dataset", "pyarrow.dataset.Dataset", "local.streams.DatasetEngine"),
    TableType("arrow", "pyarrow.Table", "local.streams.ArrowEngine"),
    TableType("arrow", "pyarrow.RecordBatch", "local.streams.ArrowEngine"),
)
_STREAM = TableType("stream", "", "local.streams.ArrowEngine")
_SINGLE_COLUMNS = ("pandas.Series", "polars.Series", "pyarrow.ChunkedArray")
"""Classes that offer an Arrow stream, but are no tables."""


class NoPartitionColumn(Unmeasurable):
    """The table lacks the column that tells partitions apart. Raised before any row is read."""


def type_of(obj: object) -> TableType | None:
    """Finds an object's entry in `TABLE_TYPES`. Any other Arrow stream is a "stream", perhaps readable only once."""
    listed = next((entry for entry in TABLE_TYPES if _is_a(obj, entry.cls)), None)
    streams = hasattr(type(obj), "__arrow_c_stream__") and not any(_is_a(obj, cls) for cls in _SINGLE_COLUMNS)
    return listed or (_STREAM if streams else None)


def kind_of(obj: object) -> str | None:
    """Names the kind of a table, or gives None for anything else. Any text counts as a "path"."""
    if isinstance(obj, str | os.PathLike):
        return "path"
    return entry.kind if (entry := type_of(obj)) else None


def _is_a(obj: object, cls: str) -> bool:
    module, _, name = cls.rpartition(".")
    return isinstance(obj, getattr(sys.modules.get(module), name, ()))


def is_table(obj: object) -> bool:
    """Says whether an object is a table, or a local path to Parquet or Delta. It reads no rows."""
    kind = kind_of(obj)
    return _is_stored_table(obj) if kind == "path" else kind is not None


def is_in_memory(table: object) -> bool:
    """Says whether a table's rows are in this process's memory."""
    return kind_of(table) in ("pandas", "polars", "arrow") or _holds_rows(table)


def is_lazy(table: object) -> bool:
    """Says whether reading a table runs its plan again, which may give other rows than were written."""
    return kind_of(table) in ("lazy", "spark", "duckdb", "dataset", "stream") and not _holds_rows(table)


def is_one_shot(table: object) -> bool:
    return kind_of(table) == "stream" and not _holds_rows(table)


def _holds_rows(table: object) -> bool:
    """Says whether a stream is really another library's table in memory, as one that knows its length is."""
    return kind_of(table) == "stream" and hasattr(type(table), "__len__")


def data_files(folder: Path) -> Iterator[Path]:
    """Yields a folder's data files, without the markers and unfinished work whose names start with "_" or "."."""
    for file in folder.rglob("*"):
        hidden = (part.startswith(("_", ".")) and "=" not in part for part in file.relative_to(folder).parts)
        if file.is_file() and not any(hidden):
            yield file


def starts_as_parquet(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(4) == b"PAR1"


def _is_stored_table(location: Any) -> bool:
    text = str(location).removeprefix("file://")
    # os.path answers False where pathlib raises: for text that is too long for a path, or holds a NUL.
    if not os.path.isdir(text):  # noqa: PTH112
        return os.path.isfile(text) and starts_as_parquet(Path(text))  # noqa: PTH113
    folder = Path(text)
    if (folder / "_delta_log").is_dir():
        return True
    files = data_files(folder)
    first = next(files, None)
    return first is not None and starts_as_parquet(first) and all(f.suffix == first.suffix for f in files)
