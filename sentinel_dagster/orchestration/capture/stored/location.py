"""Where a table is, and how its database is reached. Both are plain values: nothing connects until it is read."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ....profiling.sql import SqlTable
from ..resources import Resources

TABLE_NAME = "dagster/table_name"
DEFAULT_THREADS = 4

Metadata = Mapping[str, Any]
"""An asset's metadata, updated with that of one materialization, as plain values."""


class Connection(NamedTuple):
    """An open connection to a database."""

    table: Callable[["Location"], SqlTable]
    threads: int = DEFAULT_THREADS
    """How many tables of this database may be read at once."""


class Connector(Protocol):
    """A way to connect to a database. Tables with equal connectors share connections."""

    @property
    def locks_file(self) -> bool:
        """Says whether it may open a DuckDB file, which no other process can write meanwhile."""

    def open(self, resources: Resources, settings: list[Any]) -> AbstractContextManager[Connection]:
        """Connects. It first adds whatever holds its credentials to `settings`, so that no error quotes them."""


class Destination(NamedTuple):
    """Where a loader says that it puts a table. What it doesn't say is None."""

    kind: str | None
    database: str | None
    table: str | None
    """The table's name with its schema, as SQL spells it."""
    is_one_batch: bool = False
    bookkeeping: tuple[str, ...] = ()


@dataclass(frozen=True)
class Location:
    name: str
    """The table's name in its database, or the path of its files."""
    connector: Connector | None = None
    """The way to connect to its database. It is None for files."""
    schema: str | None = None
    """The table's schema, for a connector that builds the full name itself."""
    where: str | None = None
    is_view: bool = False
    is_one_batch: bool = False
    """Whether one run wrote all of these rows, so that they need no partition column."""
    partition_column: str | None = None
    is_partition_column_found: bool = False
    """Whether the partition column was found in the data, and so has to be remembered."""
    time_column: str | None = None
    """The column that dbt names as the time of a row, or partitions the table by."""
    loaded_at: str | None = None
    key: tuple[str, ...] = ()
    """The columns that dbt tests for uniqueness. As in SQL, a key of one column may be null in many rows."""
    bookkeeping: tuple[str, ...] = ()
    """The columns that the loader adds, which differ in every row or load."""
    is_guess: bool = False
    """Whether the asset may well have no such table, so that its absence is no fault."""
    is_optional: bool = False
    """Whether nobody asked for this table to be read, so that being refused is no fault."""

    def table(self, connection: Any, dialect: str | None = None, name: str | None = None) -> SqlTable:
        return SqlTable(name or self.name, connection, dialect=dialect, where=self.where, is_view=self.is_view)
