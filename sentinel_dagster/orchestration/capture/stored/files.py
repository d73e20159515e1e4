"""The Parquet, CSV and Delta tables whose place an asset reports."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ....profiling import is_table
from ...definitions.project import Project
from .location import Location, Metadata

URI = "dagster/uri"

_CSV = tuple(f".{kind}{packed}" for kind in ("csv", "tsv") for packed in ("", ".gz", ".bz2", ".zst"))
_OBJECT_STORES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs")
"""A web address is where data came from or is shown, and is never fetched."""


def locate_file(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Dagster's own IO managers report the `path` of a pickle, so not every path is a table."""
    for entry in (URI, "path"):
        path = metadata.get(entry)
        if not isinstance(path, str | Path):
            continue
        scheme, _, rest = (path := str(path).removeprefix("file://")).partition("://")
        if rest and scheme not in _OBJECT_STORES:
            continue
        if _file_name(path).endswith((".parquet", *_CSV)) or is_table(path):
            return Location(path)
        if rest and entry == URI:
            return Location(path, is_guess=True)
    return None


class Listing(NamedTuple):
    """What lies at a path, by names and sizes alone."""

    size: int = 0
    is_delta: bool = False
    holds_parquet: bool = False


def listing_of(location: Location) -> Listing:
    from pyarrow import fs

    # Of a guess, nothing says that we should be able to read it.
    with suppress(*[OSError] * location.is_guess):
        is_local = "://" not in location.name
        system, path = fs.FileSystem.from_uri(
            Path(location.name).expanduser().absolute() if is_local else location.name
        )
        top = system.get_file_info(path)
        entries = (
            system.get_file_info(fs.FileSelector(path, recursive=True)) if top.type == fs.FileType.Directory else [top]
        )
        is_delta = any(entry.base_name == "_delta_log" for entry in entries)
        return Listing(sum(e.size or 0 for e in entries), is_delta, any(e.extension == "parquet" for e in entries))
    return Listing()


def opened(path: str) -> Any:
    """Gives what the profiler takes."""
    from pyarrow import fs

    from ....csv_files.reader import read_csv

    if not _file_name(path).endswith(_CSV):
        return path
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder, _file_name(path)) if "://" in path else Path(path).expanduser()
        if "://" in path:
            fs.copy_files(path, str(local))
        return read_csv(local, warn=lambda message: None).table  # Its warnings may quote a cell.


def _file_name(path: str) -> str:
    """In lower case, and without a URI's options."""
    return Path(path.partition("?")[0] if "://" in path else path).name.lower()
