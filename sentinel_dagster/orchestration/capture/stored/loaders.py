"""Finds the table that Fivetran, Airbyte or Sling loaded. They keep their connections, so another has to reach it."""

import re
from dataclasses import replace
from functools import lru_cache

from ...definitions.dbt_nodes import DbtNode
from ...definitions.project import Project
from .dbt import dbt_connector, locate_loaded_source
from .location import TABLE_NAME, Connector, Destination, Location, Metadata
from .sling import REPLICATION, sling_destination
from .sql_resources import named_connector
from .warehouses import kind_in, resource_for

_FIVETRAN, _AIRBYTE = "dagster-fivetran/", "dagster-airbyte/"


def is_loaded(metadata: Metadata) -> bool:
    """Says whether an asset is one of these loaders'."""
    return any(name in metadata for name in (REPLICATION, f"{_FIVETRAN}connector_id", f"{_AIRBYTE}connection_id"))


def locate_loaded_table(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates a loader's table by its dbt source, or else by its own name in the one warehouse of its kind."""
    if not is_loaded(metadata):
        return None
    named, destination = named_connector(project, asset), _destination(project, asset, metadata)
    if source := locate_loaded_source(project, asset, metadata):
        return replace(
            source, is_one_batch=destination.is_one_batch, bookkeeping=destination.bookkeeping, is_optional=not named
        )
    connector = named or _connector_for(project, destination.kind)
    if connector is None or destination.table is None:
        return None
    # With its database named, a connection to another one finds no table, and never one that has the same name.
    parts = [_quoted(destination.database, destination.kind)] if destination.database and not named else []
    return Location(
        ".".join([*parts, destination.table]),
        connector,
        is_one_batch=destination.is_one_batch,
        bookkeeping=destination.bookkeeping,
        is_optional=not named,
    )


def _destination(project: Project, asset: str, metadata: Metadata) -> Destination:
    if REPLICATION in metadata:
        return sling_destination(project, asset, metadata)
    # Fivetran's materializations give the kind of the connector's source, and its definitions that of the warehouse.
    spec = project.specs[asset]
    kind = kind_in(spec.metadata.get("dagster/storage_kind") or [t for t in spec.tags if t.startswith("dagster/kind/")])
    database, schema, table = [None, None, None, *str(metadata.get(TABLE_NAME) or "").rsplit(".", 2)][-3:]
    if f"{_FIVETRAN}connector_id" in metadata:
        schema = metadata.get(f"{_FIVETRAN}destination_schema_name") or schema
        table = metadata.get(f"{_FIVETRAN}destination_table_name") or table
    else:  # Airbyte's name for the table lacks the prefix.
        table = re.sub(r"\W", "_", f"{metadata.get(f'{_AIRBYTE}stream_prefix') or ''}{table}")
    name = f"{_quoted(schema, kind)}.{_quoted(table, kind)}" if schema and table else None
    return Destination(kind, database, name)


def _connector_for(project: Project, kind: str | None) -> Connector | None:
    """Prefers dbt's connection, since a resource of the same kind may well be for the database that is copied."""
    models = _model_of_each_project(project, kind)
    return (dbt_connector(project, models[0], {}) if len(models) == 1 else None) or resource_for(project, kind)


@lru_cache(maxsize=64)
def _model_of_each_project(project: Project, kind: str | None) -> list[DbtNode]:
    """Gives one model of each dbt project that runs on a kind of warehouse."""
    nodes = (node for node in project.dbt_nodes.values() if not node.is_source)
    on_kind = (node for node in nodes if kind and node.manifest_metadata.get("adapter_type") == kind)
    return list({node.manifest_metadata.get("project_name"): node for node in on_kind}.values())


def _quoted(name: str, kind: str | None) -> str:
    """Leaves a plain name as it is, so that it changes case as it did for the loader."""
    quote = "`" if kind in ("bigquery", "databricks") else '"'
    return name if name.isidentifier() else f"{quote}{name.replace(quote, 2 * quote)}{quote}"
