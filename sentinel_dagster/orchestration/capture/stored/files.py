"""Finds and opens the Parquet, CSV and Delta tables whose path an asset reports."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....profiling import is_table
from ....records.errors import Unmeasurable
from ....records.profile import Notation, Profile
from ....records.wording import without_secrets
from ...definitions.project import Project
from ..secrets import cause_without_secrets
from .location import Location, Metadata

URI = "dagster/uri"
MAX_FILE_BYTES = 2_000_000_000

_DELTA_LOG = "_delta_log"
_CSV = tuple(f".{kind}{packed}" for kind in ("csv", "tsv") for packed in ("", ".gz", ".bz2", ".zst"))
_OBJECT_STORES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs")
"""The schemes that we read from. A web address only says where data came from or is shown, so it is never fetched."""


def locate_file(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates the table at a reported path. Not every path is one: Dagster's own IO managers report their pickles."""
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
    """The total size in bytes of the files under a path, and the names at its top."""

    size: int
    names: frozenset[str]
    """The names of the files and folders directly under the path."""

    def is_shared(self, partitions: Sequence[str | None]) -> bool:
        """Says whether the path holds other partitions too, as a Delta table or a folder of `day=…` entries does."""
        keys = {name.rpartition("=")[2].removesuffix(".parquet") for name in self.names if name[0] not in "_."}
        return _DELTA_LOG in self.names or (len(keys) > 1 and not keys.isdisjoint(partitions))


def listing_of(location: Location) -> Listing | None:
    """Lists the files at a location. Gives None where the location was a guess, and holds no table that we may read."""
    from pyarrow import fs

    try:
        is_local = "://" not in location.name
        system, path = fs.FileSystem.from_uri(
            Path(location.name).expanduser().absolute() if is_local else location.name
        )
        top = system.get_file_info(path)
        inside = system.get_file_info(fs.FileSelector(path)) if top.type == fs.FileType.Directory else []
        names = frozenset(entry.base_name for entry in inside)
        # A guess may be a whole bucket, which is not to be listed in depth.
        if location.is_guess and not any(n == _DELTA_LOG or n.endswith(".parquet") or "=" in n for n in names):
            return None
        entries = system.get_file_info(fs.FileSelector(path, recursive=True)) if inside else [top]
    except (OSError, ValueError) as error:
        if location.is_guess:
            return None
        why = cause_without_secrets(error, {"token": location.name.partition("?")[2]})
        raise Unmeasurable(f"{without_secrets(location.name)} can't be read: {why}") from None
    if location.is_guess and not any(entry.extension == "parquet" for entry in entries):
        return None
    return Listing(sum(entry.size or 0 for entry in entries), names)


def most_bytes(path: str) -> int:
    """Gives the most that `scan="auto"` reads. Parquet is streamed, but CSV takes many times its size in memory."""
    name = _file_name(path)
    return MAX_FILE_BYTES // (10 if name.endswith((".csv", ".tsv")) else 50 if name.endswith(_CSV) else 1)


class Opened(NamedTuple):
    """A table to measure, and how a CSV file wrote its values."""

    table: Any
    notations: Mapping[str, Notation | None]

    def described(self, profile: Profile) -> Profile:
        """Adds the notations to a profile of the table, so that the schema check sees them change."""
        columns = {n: c.model_copy(update={"notation": self.notations.get(n)}) for n, c in profile.columns.items()}
        return profile.model_copy(update={"columns": columns})


def opened(path: str) -> Opened:
    """Reads a CSV file into memory. Any other path is given back as it is, since the profiler streams it."""
    from pyarrow import fs

    from ....csv_files.reader import read_csv

    if not _file_name(path).endswith(_CSV):
        return Opened(path, {})
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder, _file_name(path)) if "://" in path else Path(path).expanduser()
        if "://" in path:
            fs.copy_files(path, str(local))
        file = read_csv(local, warn=lambda message: None)  # Its warnings may quote a cell.
        return Opened(file.table, file.notations)


def _file_name(path: str) -> str:
    """Gives the last part of a path in lower case, without a URI's options."""
    return Path(path.partition("?")[0] if "://" in path else path).name.lower()
