"""A Parquet file, folder or pattern, opened as one dataset."""

import glob
import os
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from ...records.wording import cause

# Reading ahead would hold a whole row group's bytes, and a row group may be the whole file.
_FORMAT = ds.ParquetFileFormat(pre_buffer=False, use_buffered_stream=True, buffer_size=1 << 20)


def open_parquet(location: str) -> Any:
    source = _files_at(location)
    try:
        found = ds.dataset(source, format=_FORMAT, partitioning="hive" if isinstance(source, str) else None)
        schemas = [fragment.physical_schema for fragment in found.get_fragments()]
    except pa.ArrowInvalid as error:
        raise ValueError(
            f"{location} is neither Parquet nor a Delta table. For another format, give a function that reads it. "
            f"{cause(error)}"
        ) from None
    if not schemas:
        raise FileNotFoundError(f"There are no Parquet files in {location}.")
    stored = _unified(schemas, location)
    folders = pa.schema(_folder_fields(found, stored))
    schema = pa.schema([*stored, *(field for field in folders if field.name not in stored.names)])
    partitioning = ds.partitioning(folders, flavor="hive") if folders.names else None
    return ds.dataset(source, schema=schema, format=_FORMAT, partitioning=partitioning)


def _files_at(location: str) -> str | list[str]:
    if "://" in location or os.path.exists(location):  # noqa: PTH110
        return location
    if files := sorted(glob.glob(location, recursive=True)):  # noqa: PTH207
        return files
    raise FileNotFoundError(f"There is no file or folder {location}.")


def _unified(schemas: list[Any], location: str) -> Any:
    """Files written one by one differ: a column is added, or pandas makes floats of integers beside a null."""
    try:
        return pa.unify_schemas(list(dict.fromkeys(schemas)), promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"The Parquet files in {location} don't make one table. {cause(error)}") from None


def _folder_fields(found: Any, stored: Any) -> list[Any]:
    """The columns in folder names. Spark and Polars read dates there as dates, so we do too."""
    keys = [ds.get_partition_keys(fragment.partition_expression) for fragment in found.get_fragments()]
    fields = []
    for name in dict.fromkeys(name for key in keys for name in key):
        field = stored.field(name) if name in stored.names else found.schema.field(name)
        dated = name not in stored.names and _are_dates([key.get(name) for key in keys])
        fields.append(field.with_type(pa.date32()) if dated else field)
    return fields


def _are_dates(values: list[Any]) -> bool:
    try:
        pa.array(values, pa.string()).cast(pa.date32())
    except pa.ArrowException:
        return False
    return True
