"""Reads a user's table file. What had to be assumed or left out is logged as a warning."""

from importlib.util import find_spec
from pathlib import Path

import polars as pl

from ..csv_files.column_types import typed
from ..csv_files.reader import read_cells
from ..profiling.kinds import data_files, starts_as_parquet
from ..records.wording import cause

_UNSUPPORTED = {".xlsx", ".xls", ".ods", ".zip", ".json", ".jsonl", ".ndjson", ".orc", ".avro", ".feather", ".arrow"}


def read_table(path: Path, *, encoding: str = "utf-8", time_format: str | None = None) -> pl.DataFrame:
    """A Parquet file or folder, a Delta table or a CSV file. Raises `ValueError` with the cause."""
    if path.suffix.lower() in _UNSUPPORTED and path.is_file():
        raise ValueError(f"{path} is a {path.suffix} file. Save the table as CSV, Parquet or Delta.")
    try:
        if (path / "_delta_log").is_dir():
            return _read_delta(path)
        if path.is_dir():
            return _read_folder(path)
        if _is_parquet(path):
            return pl.read_parquet(path, glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(f"{path} could not be read: {cause(error)}.") from error
    return typed(read_cells(path, encoding), time_format)


def _is_parquet(path: Path) -> bool:
    """Never for a pipe, which can be read only once."""
    return path.is_file() and (starts_as_parquet(path) or path.suffix.lower() == ".parquet")


def _read_folder(path: Path) -> pl.DataFrame:
    files = sorted(filter(_is_parquet, data_files(path)))
    if not files:
        raise ValueError(f"{path} is a folder with no Parquet files, and no Delta table.")
    # One by one, so that a column that came or went over the years is no error.
    parts = [pl.read_parquet(file, glob=False, hive_partitioning=True) for file in files]
    return pl.concat(parts, how="diagonal_relaxed")


def require_delta() -> None:
    if find_spec("deltalake") is None:
        raise ImportError("Delta tables need an extra: pip install 'sentinel-dagster[delta]'")


def _read_delta(path: Path) -> pl.DataFrame:
    require_delta()
    from deltalake.exceptions import DeltaError

    try:
        return pl.read_delta(str(path))
    except DeltaError as error:
        raise ValueError(f"{path} could not be read: {cause(error)}.") from error
