"""Tries each way to find an asset's table, the most explicit first."""

from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from ...definitions.policies import is_table_type, output_type
from ...definitions.project import Project
from ...store.events import metadata_of
from ..io_managers import is_captured
from .dbt import RUN_ID, dbt_connector, locate_dbt_node, locate_dbt_source, locate_loaded_source
from .dlt import PIPELINE, locate_dlt_resource
from .files import locate_file
from .loaders import locate_loaded_table
from .location import TABLE_NAME, Connector, Location, Metadata
from .sling import REPLICATION
from .sql_resources import locate_in_manager, named_connector, only_connector, sql_resources


def locate(project: Project, asset: str, event: dg.EventLogRecord | None = None) -> Location | None:
    """Gives the place of the table that a materialization wrote or, with none, that the definition points at."""
    metadata = _plain(project.specs[asset].metadata)
    if event:
        metadata |= {**_plain(metadata_of(event)), RUN_ID: event.run_id}
    return next(filter(None, (locator(project, asset, metadata) for locator in _LOCATORS)), None)


def locate_source(project: Project, source: str, build: dg.EventLogRecord) -> Location | None:
    """Gives the place of a dbt source, in the target for which dbt made this materialization of a model."""
    metadata = _plain(project.specs[source].metadata)
    metadata |= {RUN_ID: build.run_id, "invocation_id": _plain(metadata_of(build)).get("invocation_id")}
    return next(filter(None, (locator(project, source, metadata) for locator in _LOCATORS)), None)


def possible_connectors(project: Project, asset: str) -> list[Connector]:
    """Gives the connectors through which the asset's table may be read, as far as its definition tells."""
    policy, definition = project.policies[asset], project.definitions.get(asset)
    if policy.source is not None or not project.has_table_checks(asset):
        return []
    returns_table = is_table_type(output_type(definition, project.key(asset)))
    if policy.table is None and returns_table and is_captured(project, asset):
        return []
    location = locate(project, asset)
    if location and location.connector:
        return [location.connector]
    return [named] if (named := named_connector(project, asset)) else [*sql_resources(project, asset)]


def _locate_declared(project: Project, asset: str, metadata: Metadata) -> Location | None:
    if (table := project.policies[asset].table) is None:
        return None
    node = project.dbt_nodes.get(asset)
    connector = (
        named_connector(project, asset)
        or (node and not sql_resources(project, asset) and dbt_connector(project, node, metadata))
        or only_connector(project, asset)
    )
    return Location(table, connector)


def _locate_named(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates the table in `dagster/table_name`, unless the asset has no resource that could reach its database."""
    name, node = metadata.get(TABLE_NAME), project.dbt_nodes.get(asset)
    is_integration = PIPELINE in metadata or REPLICATION in metadata  # They put their connection's name first.
    if (
        not isinstance(name, str)
        or is_integration
        or (node and (not node.is_source or asset not in project.definitions))
    ):
        return None
    if "/" in name or ".duckdb." in name:  # As DuckDB's IO manager spells it, with the file's path first.
        name = ".".join(name.split(".")[-2:])
    if connector := named_connector(project, asset):
        return Location(name, connector)
    if sql_resources(project, asset) or asset not in project.definitions:
        return Location(name, only_connector(project, asset))
    return None


def _plain(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: each.value if isinstance(each, dg.MetadataValue) else each for name, each in metadata.items()}


_LOCATORS: tuple[Callable[[Project, str, Metadata], Location | None], ...] = (
    _locate_declared,
    locate_dbt_node,
    locate_dlt_resource,
    locate_loaded_table,
    _locate_named,
    locate_dbt_source,
    locate_file,
    locate_in_manager,
    locate_loaded_source,
)
