"""Hands a table to the engine that reads it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import polars as pl

from ..records.profile import Profile
from ..records.settings.policy import Policy
from .engines import Engine
from .keys import with_keys
from .kinds import kind_of, type_of
from .local.fields import profile_with_fields
from .measurements import Measurements
from .partitions import Split
from .privacy import hide_private_columns
from .scope import Scope
from .with_periods import profile_with_periods

SUPPORTED = (
    "a pandas, Polars or Spark frame, an Arrow table or stream, a DuckDB relation, a Parquet or Delta table, "
    "or an SqlTable"
)


def measure(table: Any, policy: Policy, split: Split | None) -> list[Profile]:
    """Measures a table, and gives one profile for each partition of the split, or one for all of it."""
    with without_panics():
        engine = engine_for(table, split, policy)
        scope = Scope.of(engine.names, policy, split)
        profiles = [with_keys(profile_with_periods(part, _profile_of), part) for part in engine.measure(scope)]
        return engine.with_references(scope, profiles)


def _profile_of(part: Measurements) -> Profile:
    return hide_private_columns(profile_with_fields(part), part.scope.policy, part.scope.private)


@contextmanager
def without_panics() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PanicException as panic:
        # A panic is no Exception, so it would pass every guard and fail the user's run.
        raise RuntimeError(f"Polars could not read the table: {panic}") from panic


def engine_for(table: Any, split: Split | None, policy: Policy) -> Engine:
    """Creates the engine that reads a table. Of a path, only the files of the split's partitions are opened."""
    table = _opened(table, split) if kind_of(table) == "path" else table
    if (entry := type_of(table)) is None:
        raise TypeError(f"A {type(table).__name__} is no table. Give {SUPPORTED}.")
    module, _, name = entry.engine.rpartition(".")
    options = [policy.query_timeout] if kind_of(table) == "sql" else []  # It queries the catalog at once.
    engine: Engine = resolve_name(f"{__package__}.{module}:{name}")(table, *options)
    return engine


def _opened(path: str | os.PathLike[str], split: Split | None) -> Any:
    from .local.delta import open_delta
    from .local.parquet import open_parquet

    location = str(path) if "://" in str(path) else str(Path(path).expanduser().absolute())
    return open_delta(location) if _has_delta_log(location) else open_parquet(location, split)


def _has_delta_log(location: str) -> bool:
    from pyarrow import fs

    system, path = fs.FileSystem.from_uri(location) if "://" in location else (fs.LocalFileSystem(), location)
    return bool(system.get_file_info(f"{path.rstrip('/')}/_delta_log").type == fs.FileType.Directory)
