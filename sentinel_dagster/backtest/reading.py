"""Reads a user's table file."""

from pathlib import Path

import polars as pl


def read_table(path: Path) -> pl.DataFrame:
    """A Parquet file or folder, a Delta table or a CSV file. Raises `ValueError` with the cause."""
    if (path / "_delta_log").is_dir():
        return pl.read_delta(str(path))
    if path.is_dir() or path.suffix.lower() == ".parquet":
        return pl.read_parquet(path)
    return pl.read_csv(path, try_parse_dates=True, infer_schema_length=None)
