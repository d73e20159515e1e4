"""Opens a Parquet file, folder or pattern as one dataset."""

import glob
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from ...records.columns import find_column
from ...records.wording import cause, without_secrets
from ..partitions import NO_PART, Split

# pyarrow 20 lacks this option, and reads a UUID as bytes unless Arrow wrote the file.
_UUIDS = {name: True for name in ["arrow_extensions_enabled"] if hasattr(ds.ParquetFragmentScanOptions, name)}
# Reading ahead would hold a whole row group's bytes, and a row group may be the whole file.
_FORMAT = ds.ParquetFileFormat(pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 20, **_UUIDS)
_FOLDER = re.compile(r"([^/=]+)=([^/]*)/")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


def open_parquet(location: str, split: Split | None) -> Any:
    """Opens the files, except those in other partitions' folders, which another run may be writing."""
    listing, root = _listing(location)
    folders = _folder_columns([file.removeprefix(root) for file in listing.files])
    wanted = np.ones(len(listing.files), bool)
    for dimension in split.dimensions if split else ():
        if column := find_column(dimension.column, folders.column_names):
            wanted &= dimension.positions(pl.Series(folders[column])) != NO_PART
    fragments = list(listing.get_fragments())
    chosen = [fragments[position] for position in np.flatnonzero(wanted)]
    stored = _schema(chosen or fragments[:1], without_secrets(location))
    in_folders = [field for field in folders.schema if field.name not in stored.names]
    return ds.dataset(
        [fragment.path for fragment in chosen],
        schema=pa.schema([*stored, *in_folders]),
        format=_FORMAT,
        filesystem=listing.filesystem,
        partitioning=ds.partitioning(pa.schema(in_folders), flavor="hive"),
    )


def _listing(location: str) -> tuple[Any, str]:
    """Lists the files without opening them, and gives the path below which folder names are columns."""
    source: str | list[str] = location
    root = unquote(location.partition("://")[2]) if "://" in location else location
    if "://" not in location and not Path(location).exists():
        source, root = sorted(glob.glob(location, recursive=True)), re.split(r"[^/]*[*?[]", location)[0]  # noqa: PTH207
        if not source:
            raise FileNotFoundError(f"There is no file or folder {location}.")
    listing = ds.dataset(source, format=_FORMAT, schema=pa.schema([]))
    if not listing.files:
        raise FileNotFoundError(f"There are no Parquet files in {without_secrets(location)}.")
    return listing, root


def _folder_columns(files: list[str]) -> Any:
    """Reads each file's values from folder names such as "day=2024-01-01", typed as Spark and Polars type them."""
    keys = [{unquote(name): unquote(value) for name, value in _FOLDER.findall(file)} for file in files]
    names = dict.fromkeys(name for key in keys for name in key)
    return pa.table({name: _typed([key.get(name, _NULL_FOLDER) for key in keys]) for name in names})


def _typed(values: list[str]) -> Any:
    text = pa.array([None if value == _NULL_FOLDER else value for value in values], pa.string())
    for kind in (pa.int64(), pa.date32()):
        with suppress(pa.ArrowInvalid):
            return text.cast(kind)
    return text


def _schema(fragments: list[Any], location: str) -> Any:
    """Unites the files' schemas, which differ when a column was added or pandas made floats of integers."""
    try:
        schemas = dict.fromkeys(fragment.physical_schema.remove_metadata() for fragment in fragments)
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"{location} is neither Parquet nor a Delta table. For another format, give a function that reads it. "
            f"{cause(error)}"
        ) from None
    try:
        return pa.unify_schemas([pa.schema(map(_decoded, schema)) for schema in schemas], promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The Parquet files in {location} don't make one table. {cause(error)}") from None


def _decoded(field: Any) -> Any:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
