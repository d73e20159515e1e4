"""Finds the table into which dlt loaded a resource, and connects through the pipeline's client."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ...definitions.project import Project
from ...store.events import COLUMN_SCHEMA
from ..resources import Resources
from .location import TABLE_NAME, Connection, Location, Metadata

PIPELINE = "dagster_dlt/pipeline"
LOAD_ID = "_dlt_load_id"

_DESTINATIONS = ("bigquery", "databricks", "duckdb", "motherduck", "postgres", "redshift", "snowflake")
_LOAD_IN_PATH = re.compile(r"[/\\](\d+\.\d+)[/\\]")


@dataclass(frozen=True)
class DltConnector:
    pipeline: Any

    @property
    def locks_file(self) -> bool:
        return _destination(self.pipeline) == "duckdb"

    @contextmanager
    def open(self, resources: Resources, settings: list[Any]) -> Iterator[Connection]:
        client = self.pipeline.sql_client()
        settings.append(client.credentials)

        def table(location: Location) -> Any:
            with client.with_alternative_dataset_name(location.schema or client.dataset_name):
                name = client.make_qualified_table_name(location.name)
            return location.table(client.native_connection, _destination(self.pipeline), name)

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
    disposition = resource.write_disposition
    disposition = disposition.get("disposition") if isinstance(disposition, dict) else disposition
    columns = [column.name for column in getattr(metadata.get(COLUMN_SCHEMA), "columns", ())]
    where = None
    if disposition == "append" and LOAD_ID in columns:
        loads = {load for job in metadata.get("jobs", ()) for load in _LOAD_IN_PATH.findall(job["file_path"])[-1:]}
        where = f"{LOAD_ID} IN ({', '.join(map(repr, sorted(loads)))})" if loads else "1 = 0"
    return Location(
        source.schema.naming.normalize_table_identifier(declared),
        DltConnector(pipeline),
        schema=metadata.get("dataset_name"),
        where=where,
        is_one_batch=where is not None or disposition == "replace",
        bookkeeping=("_dlt_id", LOAD_ID),
        is_guess=metadata.get("jobs") == [] and LOAD_ID not in columns,  # dlt makes a table for its first row.
    )


def _destination(pipeline: Any) -> str:
    return str(getattr(pipeline.destination, "destination_type", "")).rpartition(".")[2]
