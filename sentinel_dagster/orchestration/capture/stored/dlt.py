"""Finds the table into which dlt loaded a resource, with its nested tables, and connects through dlt's client."""

import base64
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from ....profiling.sql import SqlTable
from ...definitions.project import Project
from ...store.events import COLUMN_SCHEMA
from ..resources import Resources
from .location import TABLE_NAME, Connection, Location, Metadata

if TYPE_CHECKING:
    from ....profiling.sql.side_queries import NestedTable

PIPELINE = "dagster_dlt/pipeline"
LOAD_ID, PARENT_ID, ROW_ID = "_dlt_load_id", "_dlt_parent_id", "_dlt_id"
MAX_NESTED_TABLES = 20

_DESTINATIONS = ("bigquery", "databricks", "duckdb", "motherduck", "postgres", "redshift", "snowflake")
_LOAD_IN_PATH = re.compile(r"[/\\](\d+\.\d+)[/\\]")

_Tables = Mapping[str, Mapping[str, Any]]
"""The tables of a dlt schema, by name."""


@dataclass(frozen=True)
class DltLocation(Location):
    """A table of which the materialization doesn't tell all, so that dlt's records in the destination have to."""

    dlt_schema: str = ""
    appended: tuple[str, str] | None = None
    """When an appending load began and ended, where its id is not known."""


@dataclass(frozen=True)
class DltTable(SqlTable):
    nested: tuple["NestedTable", ...] = ()
    is_load: bool = False
    """Whether these are the rows of one load, which the location could not tell."""


@dataclass(frozen=True)
class DltConnector:
    pipeline: Any

    @property
    def locks_file(self) -> bool:
        return _destination(self.pipeline) == "duckdb"

    @contextmanager
    def open(self, resources: Resources, settings: list[Any]) -> Iterator[Connection]:
        client, dialect = self.pipeline.sql_client(), _destination(self.pipeline)
        settings.append(client.credentials)
        stored_tables = cache(partial(_stored_tables, client))

        def table(location: Location) -> SqlTable:
            with client.with_alternative_dataset_name(location.schema or client.dataset_name):
                name = client.make_qualified_table_name(location.name)
                if not isinstance(location, DltLocation):
                    return location.table(client.native_connection, dialect, name)
                tables, where = stored_tables(client.dataset_name, location.dlt_schema), location.where
                if location.appended and LOAD_ID in tables.get(location.name, {}).get("columns", ()):
                    where = _of_loads(_loads_between(client, location.dlt_schema, *location.appended))
                root = DltTable(name, client.native_connection, dialect=dialect, where=where, is_load=bool(where))
                nested = islice(_nested_tables(client, tables, location.name, root), MAX_NESTED_TABLES)
                return replace(root, nested=tuple(nested))

        with client:
            yield Connection(table)


def locate_dlt_resource(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates the rows that an appending load added or, for any other load, the whole table."""
    pipeline = metadata.get(PIPELINE)
    if pipeline is None or _destination(pipeline) not in _DESTINATIONS:
        return None
    source, declared = metadata["dagster_dlt/source"], project.specs[asset].metadata.get(TABLE_NAME)
    resource = next((each for each in source.selected_resources.values() if each.table_name == declared), None)
    if resource is None:  # Its rows go to tables that are named at run time.
        return None
    disposition, naming = resource.write_disposition, source.schema.naming
    disposition = disposition.get("disposition") if isinstance(disposition, dict) else disposition
    name = naming.normalize_tables_path(declared)
    # dlt keeps two underscores, but dagster-dlt makes them one, and so reports on another table or on none.
    is_reported = name == naming.normalize_table_identifier(declared)
    columns = [column.name for column in getattr(metadata.get(COLUMN_SCHEMA), "columns", ())] if is_reported else []
    where = None
    if disposition == "append" and LOAD_ID in columns:
        jobs = metadata.get("jobs", ())
        where = _of_loads({load for job in jobs for load in _LOAD_IN_PATH.findall(job["file_path"])[-1:]})
    location = Location(
        name,
        DltConnector(pipeline),
        schema=metadata.get("dataset_name"),
        where=where,
        is_one_batch=where is not None or disposition == "replace",
        bookkeeping=(ROW_ID, LOAD_ID),
        is_guess=metadata.get("jobs") == [] and LOAD_ID not in columns,  # dlt makes a table for its first row.
    )
    if is_reported and not any(entry.startswith(f"{name}__") for entry in metadata):
        return location
    is_unknown = disposition == "append" and not is_reported and "jobs" in metadata
    times = (str(metadata.get("started_at") or ""), str(metadata.get("finished_at") or ""))
    return DltLocation(**vars(location), dlt_schema=source.schema.name, appended=times if is_unknown else None)


def _stored_tables(client: Any, dataset: str, schema: str) -> _Tables:
    """Reads the newest schema that dlt stored in the client's dataset. This step may not have the pipeline's folder."""
    from dlt.destinations.exceptions import DatabaseUndefinedRelation

    text, name, time = map(client.escape_column_name, ("schema", "schema_name", "inserted_at"))
    versions = client.make_qualified_table_name("_dlt_version")
    with suppress(DatabaseUndefinedRelation):  # Nothing was loaded yet.
        for (stored,) in client.execute_sql(
            f"SELECT {text} FROM {versions} WHERE {name} = %s ORDER BY {time} DESC LIMIT 1", schema
        ):
            return dict(json.loads(_unpacked(stored))["tables"])
    return {}


def _unpacked(schema: str) -> str | bytes:
    """Undoes the compression that dlt applies to a schema that is too long for the database."""
    return schema if schema.lstrip().startswith("{") else zlib.decompress(base64.b64decode(schema))


def _loads_between(client: Any, schema: str, start: str, end: str) -> set[str]:
    if not (start and end):  # There was nothing to load.
        return set()
    load, name, time = map(client.escape_column_name, ("load_id", "schema_name", "inserted_at"))
    loads = client.make_qualified_table_name("_dlt_loads")
    query = f"SELECT {load} FROM {loads} WHERE {name} = %s AND {time} BETWEEN %s AND %s"
    return {found for (found,) in client.execute_sql(query, schema, *map(datetime.fromisoformat, (start, end)))}


def _of_loads(loads: set[str]) -> str:
    return f"{LOAD_ID} IN ({', '.join(map(repr, sorted(loads)))})" if loads else "1 = 0"


def _nested_tables(client: Any, tables: _Tables, name: str, table: SqlTable) -> Iterator["NestedTable"]:
    """Yields the tables below one, parents first, each with only the rows that belong to that one's."""
    from ....profiling.sql.side_queries import NestedTable

    parent = name if tables.get(name, {}).get("parent") else None
    where = table.where and f"{PARENT_ID} IN (SELECT {ROW_ID} FROM {table.name} WHERE {table.where})"
    for child, definition in tables.items():
        if definition.get("parent") == name and PARENT_ID in definition.get("columns", ()):
            rows = SqlTable(
                client.make_qualified_table_name(child), table.connection, dialect=table.dialect, where=where
            )
            yield NestedTable(child, rows, parent, PARENT_ID)
            yield from _nested_tables(client, tables, child, rows)


def _destination(pipeline: Any) -> str:
    return str(getattr(pipeline.destination, "destination_type", "")).rpartition(".")[2]
