"""Runs a policy's metrics on local tables, in a DuckDB of our own."""

from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl

from ...records.errors import Unmeasurable
from ..aggregates import Aggregate
from ..measurements import Measurements
from ..metrics import measure_metrics
from ..scope import Scope
from .column import Frame

_SETTINGS = """
    set memory_limit = '200MB'; set threads = 2; set preserve_insertion_order = false; set TimeZone = 'UTC';
    set autoinstall_known_extensions = false; set enable_external_access = false
"""
MAX_MEMORY = "1GB"
"""The memory limit for an aggregate that can't spill to temporary files, such as a median."""


class MetricRows:
    """The columns that the metrics read, copied slice by slice, since a stream passes only once.

    The database moves them to temporary files as they grow. Its SQL can reach no other file, and no host.
    """

    def __init__(self, scope: Scope) -> None:
        self._folder = TemporaryDirectory()
        self._database = duckdb.connect(config={"temp_directory": self._folder.name})
        self._database.execute(_SETTINGS)
        self._columns = {name: f"c{position}" for position, name in enumerate(scope.metric_columns)}
        self._tables: dict[str, str] = {}

    def add(self, frame: Frame, part: int) -> None:
        """Copy rows of one part."""
        for piece in frame.select(self._columns).slices() if frame.rows else [frame]:
            values = {alias: piece.columns[name].typed() for name, alias in self._columns.items()}
            rows = pl.DataFrame({"part": pl.repeat(part, piece.rows, eager=True), **values}).to_arrow()
            # Python objects may take another type in each slice, so each schema has a table.
            table = self._tables.setdefault(str(rows.schema), f"t{len(self._tables)}")
            self._database.register("piece", rows)
            self._database.execute(f"create table if not exists {table} as from piece limit 0")
            self._database.execute(f"insert into {table} from piece")

    def measure(self, parts: Sequence[Measurements]) -> None:
        """Add the metrics to each part."""
        measure_metrics(parts, self._run)

    def close(self) -> None:
        self._database.close()
        self._folder.cleanup()

    def _run(self, aggregates: Sequence[Aggregate], empty: bool) -> dict[int, Sequence[Any]]:
        values = ", ".join(aggregate.sql("duckdb", self._columns, sandboxed=True) for aggregate in aggregates)
        untyped = ", ".join(f"null as {alias}" for alias in ["part", *self._columns.values()])
        tables = " union all by name ".join(f"from {name}" for name in self._tables.values())
        rows = f"{values} from ({tables or f'select {untyped} limit 0'})"
        query = f"select 0, {rows} where false" if empty else f"select part, {rows} group by part"
        try:
            with suppress(duckdb.OutOfMemoryException):
                return {part: found for part, *found in self._database.execute(query).fetchall()}
            self._database.execute(f"set memory_limit = '{MAX_MEMORY}'")
            return {part: found for part, *found in self._database.execute(query).fetchall()}
        except (duckdb.BinderException, duckdb.CatalogException, duckdb.ParserException) as error:
            # These are about names and types, and come before any row is read.
            reason = str(error).partition("\n")[0]
            for name, alias in self._columns.items():
                reason = reason.replace(f'"{alias}"', repr(name))
            raise Unmeasurable(reason) from None
