"""Reads a table from a local Parquet file or folder, Delta table or CSV file."""

from pathlib import Path

import polars as pl

from ..csv_files.column_types import Warn
from ..csv_files.reader import FileTable, log, read_csv
from ..profiling.kinds import data_files, starts_as_parquet
from ..records.heavy_imports import require
from ..records.wording import cause

_UNSUPPORTED = {".xlsx", ".xls", ".ods", ".zip", ".json", ".jsonl", ".ndjson", ".orc", ".avro", ".feather", ".arrow"}


def read_table(
    path: Path, *, encoding: str | None = None, time_format: str | None = None, warn: Warn = log.warning
) -> FileTable:
    """Reads the whole table, or raises a `ValueError` with the cause. The options are those of `read_csv`."""
    if path.suffix.lower() in _UNSUPPORTED and path.is_file():
        raise ValueError(f"{path} is a {path.suffix} file. Save the table as CSV, Parquet or Delta.")
    if is_csv(path):
        return read_csv(path, encoding=encoding, time_format=time_format, warn=warn)
    if is_delta := (path / "_delta_log").is_dir():
        require("deltalake", extra="delta")
    try:
        table = pl.read_delta(str(path)) if is_delta else _read_parquet(path)
    except (Exception, pl.exceptions.PanicException) as error:
        raise ValueError(f"{path} could not be read: {cause(error)}.") from error
    return FileTable(table, pl.int_range(1, table.height + 1, eager=True))


def is_csv(path: Path) -> bool:
    """Says whether a path is read as CSV. A pipe always is, since it can be read only once."""
    return not (path.is_dir() or (path.is_file() and (starts_as_parquet(path) or path.suffix.lower() == ".parquet")))


def _read_parquet(path: Path) -> pl.DataFrame:
    files = [file for file in sorted(data_files(path)) if not is_csv(file)] if path.is_dir() else [path]
    if not files:
        raise ValueError("it is a folder with no Parquet files, and no Delta table")
    # One by one, so that a column that came or went over the years is no error.
    parts = [pl.read_parquet(file, glob=False, hive_partitioning=path.is_dir()) for file in files]
    return pl.concat(parts, how="diagonal_relaxed")
