"""Measures a Delta table from its log where that is enough and exact, and otherwise scans its partitions."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import pyarrow as pa

from ...records.errors import Unmeasurable
from ..engines import Engine
from ..measurements import Measurements
from ..partitions import NO_PART, Dimension
from ..scope import Scope
from .from_arrow import frame_of_arrow
from .streams import ArrowEngine, DatasetEngine, LazyEngine

if TYPE_CHECKING:
    from deltalake import DeltaTable

_HARMLESS_FEATURES = ("v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "typeWidening-preview")
"""Features that don't change how rows are read: two concern only the log, and Arrow widens old files itself."""


def open_delta(location: str) -> "DeltaTable":
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise ImportError("The path is a Delta table: install sentinel-dagster[delta] to read it.") from None
    return DeltaTable(location)


class DeltaEngine(Engine):
    def __init__(self, table: "DeltaTable") -> None:
        self._table, self._schema = table, pa.schema(table.schema().to_arrow())
        self.names = self._schema.names

    def measure(self, scope: Scope) -> list[Measurements]:
        files = pa.table(self._table.get_add_actions(flatten=True))
        logged = _logged_columns(self._table, self._schema, files, scope)
        if logged is None:
            return _scan(self._table, files, scope)
        parts = [_from_log(self._schema, part, logged, scope) for part in _by_part(files, scope)]
        if rest := [name for name in scope.measured if name not in logged]:
            for part, scanned in zip(parts, _scan(self._table, files, replace(scope, measured=rest)), strict=True):
                part.types |= scanned.types
                part.nulls.update(scanned.nulls)
                part.infinite = scanned.infinite
        return parts


def _logged_columns(table: "DeltaTable", schema: pa.Schema, files: pa.Table, scope: Scope) -> list[str] | None:
    """Lists the columns whose nulls the log counts, or gives None if the rows must be read anyway."""
    partitioned_by = table.metadata().partition_columns
    if scope.compared or scope.summarises or scope.metrics or scope.segment_by is not None or _maps_columns(table):
        return None
    if scope.policy.time_column and not scope.split:
        return None
    if scope.split and not set(scope.split.columns) <= set(partitioned_by):
        return None
    if not _is_complete(files, "num_records") or _has_deletion_vectors(table):
        return None
    # The log doesn't count NaN as null, and counts a nested column's nulls by its fields.
    plain = (field.name for field in schema if not pa.types.is_floating(field.type) and not field.type.num_fields)
    known = {name for name in plain if name in partitioned_by or _is_complete(files, f"null_count.{name}")}
    return [name for name in scope.measured if name in known]


def _is_complete(files: pa.Table, statistic: str) -> bool:
    return statistic in files.column_names and not files[statistic].null_count


def _has_deletion_vectors(table: "DeltaTable") -> bool:
    allowed = "deletionVectors" in (table.protocol().reader_features or ())
    return allowed and (_widens_types(table) or any(batch.num_rows for batch in table.deletion_vectors()))


def _widens_types(table: "DeltaTable") -> bool:
    return any(name.startswith("typeWidening") for name in table.protocol().reader_features or ())


def _maps_columns(table: "DeltaTable") -> bool:
    protocol = table.protocol()
    return protocol.min_reader_version == 2 or "columnMapping" in (protocol.reader_features or ())


def _by_part(files: pa.Table, scope: Scope) -> list[pa.Table]:
    if scope.split is None:
        return [files]
    positions = scope.split.positions({name: pl.Series(files[f"partition.{name}"]) for name in scope.split.columns})
    return [files.filter(positions == position) for position in range(scope.parts)]


def _from_log(schema: pa.Schema, files: pa.Table, logged: list[str], scope: Scope) -> Measurements:
    rows = files["num_records"].to_numpy()
    measured = Measurements(scope, rows=int(rows.sum()))
    for name, column in frame_of_arrow(schema.empty_table()).select(logged).columns.items():
        partition = f"partition.{name}"
        in_folders = partition in files.column_names
        nulls = rows[np.asarray(files[partition].is_null())] if in_folders else files[f"null_count.{name}"].to_numpy()
        measured.types[name], measured.nulls[name] = column.type, int(nulls.sum())
    return measured


def _scan(table: "DeltaTable", files: pa.Table, scope: Scope) -> list[Measurements]:
    wanted = {
        dimension.column: _wanted_values(files, dimension)
        for dimension in (scope.split.dimensions if scope.split else ())
        if f"partition.{dimension.column}" in files.column_names
    }
    if _widens_types(table):  # Of the readers, only Arrow's casts an older file's values to any wider type.
        if _maps_columns(table) or "deletionVectors" in (table.protocol().reader_features or ()):
            raise Unmeasurable(
                "deltalake can't read a table that has type widening together with deletion vectors or column "
                "mapping. Point Policy(source=…) at a function that reads it with Spark."
            )
        return DatasetEngine(_without_harmless_features(table).to_pyarrow_dataset()).measure(scope)
    if (plan := _polars_plan(table)) is None:  # The engine that reads these keeps no order, and so no seed.
        predicate = " and ".join(_is_in(name, values) for name, values in wanted.items())
        return ArrowEngine(table.scan(scope.needed or None, predicate or None)).measure(scope)
    names = plan.collect_schema().names()
    for name, values in wanted.items():
        plan = plan.filter(pl.nth(names.index(name)).is_in(values.implode()))
    return LazyEngine(plan).measure(scope)


def _polars_plan(table: "DeltaTable") -> pl.LazyFrame | None:
    """Gives None for what Polars refuses: column mapping and, in its older releases, deletion vectors."""
    from deltalake.exceptions import DeltaProtocolError

    try:
        return None if _maps_columns(table) else pl.scan_delta(_without_harmless_features(table))
    except DeltaProtocolError:
        return None


def _without_harmless_features(table: "DeltaTable") -> "DeltaTable":
    """Hides the harmless features from a reader that refuses every feature which it doesn't know by name."""
    protocol, shown = table.protocol(), copy(table)
    features = [name for name in protocol.reader_features or () if name not in _HARMLESS_FEATURES]
    shown.protocol = lambda: protocol._replace(reader_features=features)  # type: ignore[method-assign]
    return shown


def _wanted_values(files: pa.Table, dimension: Dimension) -> pl.Series:
    values = pl.Series(files[f"partition.{dimension.column}"]).unique()
    return values.filter(dimension.positions(values) != NO_PART)


def _is_in(column: str, values: pl.Series) -> str:
    name = '"' + column.replace('"', '""') + '"'
    literals = ", ".join("'" + text.replace("'", "''") + "'" for text in values.cast(pl.String))
    return f"{name} in ({literals})" if literals else "false"
