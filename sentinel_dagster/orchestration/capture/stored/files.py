"""The Parquet, CSV and Delta tables whose place an asset reports."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ....profiling import is_table
from ....records.errors import Unmeasurable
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
            return Location(path, is_one_batch=True)
        if rest and entry == URI:
            return Location(path, is_one_batch=True, is_guess=True)
    return None


def opened(location: Location) -> Any:
    """Gives what the profiler takes, or None where a guess was wrong."""
    if _file_name(location.name).endswith(_CSV):
        return _read_csv(location.name)
    return location.name if not location.is_guess or _is_remote_table(location.name) else None


def _file_name(path: str) -> str:
    """In lower case, and without a URI's options."""
    return Path(path.partition("?")[0] if "://" in path else path).name.lower()


def _is_remote_table(uri: str) -> bool:
    from pyarrow import fs

    with suppress(OSError):  # Nothing says that it is a table, or that we should be able to read it.
        system, path = fs.FileSystem.from_uri(uri)
        names = [entry.base_name for entry in system.get_file_info(fs.FileSelector(path))]
        return any(name == "_delta_log" or name.endswith(".parquet") for name in names)
    return False


def _read_csv(path: str) -> Any:
    from pyarrow import fs

    from ....csv_files.reader import MAX_BYTES, read_csv

    with tempfile.TemporaryDirectory() as folder:
        local = Path(path).expanduser()
        if "://" in path:
            system, remote = fs.FileSystem.from_uri(path)
            if (system.get_file_info(remote).size or 0) > MAX_BYTES:
                raise Unmeasurable(f"The CSV file has more than {MAX_BYTES:,} bytes")
            fs.copy_files(path, str(local := Path(folder, _file_name(path))))
        return read_csv(local, warn=lambda message: None).table  # Its warnings may quote a cell.
