"""Which kind of table an object is, told from the modules that are already imported."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

Kind = Literal["pandas", "polars", "lazy", "spark", "duckdb", "delta", "dataset", "arrow", "stream", "path"]

_CLASSES: tuple[tuple[str, str, Kind | None], ...] = (
    ("pandas", "DataFrame", "pandas"),
    ("polars", "DataFrame", "polars"),
    ("polars", "LazyFrame", "lazy"),
    ("pyspark.sql", "DataFrame", "spark"),
    ("duckdb", "DuckDBPyRelation", "duckdb"),
    ("deltalake", "DeltaTable", "delta"),
    ("pyarrow.dataset", "Dataset", "dataset"),
    ("pyarrow", "Table", "arrow"),
    ("pyarrow", "RecordBatch", "arrow"),
    # These offer an Arrow stream too, but of a single column.
    ("pandas", "Series", None),
    ("polars", "Series", None),
    ("pyarrow", "ChunkedArray", None),
)


class NoPartitionColumn(ValueError):
    """Raised before any row is read."""


def kind_of(obj: object) -> Kind | None:
    """Any text counts as a path here. A "stream" is one that may be readable only once."""
    if isinstance(obj, str | os.PathLike):
        return "path"
    for module, name, kind in _CLASSES:
        if isinstance(obj, getattr(sys.modules.get(module), name, ())):
            return kind
    return "stream" if hasattr(type(obj), "__arrow_c_stream__") else None


def is_table(obj: object) -> bool:
    """Imports no engine and reads no rows. A path counts only if it leads to Parquet or Delta on this machine."""
    kind = kind_of(obj)
    return _is_stored_table(obj) if kind == "path" else kind is not None


def is_in_memory(table: object) -> bool:
    """Whether its rows are in this process's memory."""
    return kind_of(table) in ("pandas", "polars", "arrow") or _holds_rows(table)


def is_lazy(table: object) -> bool:
    """Whether reading it does its work again, and may give other rows than were written."""
    return kind_of(table) in ("lazy", "spark", "duckdb", "dataset", "stream") and not _holds_rows(table)


def is_one_shot(table: object) -> bool:
    return kind_of(table) == "stream" and not _holds_rows(table)


def _holds_rows(table: object) -> bool:
    """A stream that knows its length is a table of some other library."""
    return kind_of(table) == "stream" and hasattr(type(table), "__len__")


def data_files(folder: Path) -> Iterator[Path]:
    """Writers hide their markers, checksums and unfinished work behind "_" and "."."""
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
