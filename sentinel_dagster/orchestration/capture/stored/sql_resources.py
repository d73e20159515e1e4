"""Connects through the project's SQL resources, and through the IO managers that keep assets in a database."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from ....profiling.sql.connections import dialect_of
from ....records.errors import Unmeasurable
from ....records.wording import listed, suggestion
from ...definitions.project import Project
from ...internals import managed_connection, managed_table, op_of, resource_classes
from ..io_managers import manager_key
from ..resources import Resources, resources_of
from .bigquery import client_with_key, without_key
from .location import Connection, Location, Metadata

_DATABASE_MANAGERS = ("dagster_duckdb.io_manager", "dagster_snowflake.snowflake_io_manager", "dagster_gcp.bigquery.io_")
_BIGQUERY = "dagster_gcp.bigquery.resources"
_SQLALCHEMY = "sqlalchemy.engine"


@dataclass(frozen=True)
class ResourceConnector:
    key: str
    locks_file: bool
    is_bigquery: bool = False

    @contextmanager
    def open(self, resources: Resources, settings: list[Any]) -> Iterator[Connection]:
        if self.is_bigquery and (client := client_with_key(resources.config(self.key), settings)):
            yield Connection(lambda location: location.table(client))
            return
        _, resource, config = resources[self.key]
        settings += [resource, config]
        with ExitStack() as stack:
            connection = self._connect(resource, stack)
            if hasattr(connection, "raw_connection"):  # An SQLAlchemy engine, which would connect for each table.
                connection = stack.enter_context(connection.connect())
            yield Connection(lambda location: location.table(connection))

    def _connect(self, resource: Any, stack: ExitStack) -> Any:
        if connect := getattr(resource, "get_connection", None) or getattr(resource, "get_client", None):
            given = connect()
            # A connection is a context manager too, but its exit commits. And it may be shared, so it stays open.
            is_block = isinstance(given, AbstractContextManager) and not _is_connection(given)
            return stack.enter_context(given) if is_block else given
        if _is_connection(resource):
            return resource
        raise Unmeasurable(f"The resource {self.key!r} has no get_connection(), and is no SQLAlchemy engine")


@dataclass(frozen=True)
class NoConnector:
    """The connector of a table to which no connection is known. It fails with the reason for that."""

    reason: str
    locks_file = False

    def open(self, resources: Resources, settings: list[Any]) -> AbstractContextManager[Connection]:
        raise Unmeasurable(self.reason)


@dataclass(frozen=True)
class ManagerConnector:
    key: str
    locks_file: bool
    project: Project = field(compare=False)

    @contextmanager
    def open(self, resources: Resources, settings: list[Any]) -> Iterator[Connection]:
        manager, _, config = resources.start(self.key, without_key)
        settings.append(config)
        with ExitStack() as stack:
            connections = [client] if (client := client_with_key(config, settings)) else []

            def table(location: Location) -> Any:
                output = _output(self.project.specs[location.name], config)
                if not connections:  # Snowflake's manager connects to a schema, so it needs some table.
                    connections.append(stack.enter_context(managed_connection(manager, output)))
                return location.table(connections[0], name=managed_table(manager, output))

            yield Connection(table)


def named_connector(project: Project, asset: str) -> ResourceConnector | None:
    """Gives the connector of the policy's `connection`, if it has one."""
    key = project.policies[asset].connection
    if key is not None and key not in (resources := resources_of(project, asset)):
        hint = suggestion(key, resources) or f" The project has {listed(resources) or 'none'}."
        raise ValueError(f"In the policy of {asset}: connection: there is no resource {key!r}.{hint}")
    return None if key is None else _connector(project, asset, key)


def sql_resources(project: Project, asset: str) -> list[ResourceConnector]:
    """Gives the resources that the asset uses and whose class shows that they connect to a database."""
    return [_connector(project, asset, key) for key in used_resources(project, asset) if _is_sql(project, asset, key)]


def only_connector(project: Project, asset: str) -> ResourceConnector | NoConnector:
    """Gives the one resource that can be meant: the asset's own, or else the project's.

    Last comes whatever else the asset uses, since a resource that is a function doesn't show what it gives.
    """
    anywhere = [key for key in resources_of(project, asset) if _is_sql(project, asset, key)]
    keys = [each.key for each in sql_resources(project, asset)] or anywhere or used_resources(project, asset)
    if len(keys) == 1:
        return _connector(project, asset, keys[0])
    among = f"It could be in {listed(keys)}" if keys else "The project has no resource with get_connection()"
    return NoConnector(f'{among}: name the resource in Policy(connection="…")')


def locate_in_manager(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates the table of an asset that returns nothing, at the place where its database IO manager would load it."""
    if asset not in project.definitions:
        return None
    key, resources = manager_key(project, asset), resources_of(project, asset)
    if key not in resources or not is_database_manager(resources[key]):
        return None
    return Location(
        asset, ManagerConnector(key, _is_duckdb(key, resource_classes(resources[key])), project), is_guess=True
    )


def is_database_manager(resource: Any) -> bool:
    return any(each.__module__.startswith(_DATABASE_MANAGERS) for each in resource_classes(resource))


def is_sql_resource(resource: Any) -> bool:
    """Says whether a resource's class shows that it connects to a database."""
    classes = resource_classes(resource)
    return any(hasattr(c, "get_connection") or c.__module__.startswith((_SQLALCHEMY, _BIGQUERY)) for c in classes)


def sqlite_connection(project: Project, asset: str, connector: object) -> Any:
    """Gives the connector's resource if that is an SQLite connection or engine, which may fail in another thread."""
    resource = resources_of(project, asset).get(connector.key) if isinstance(connector, ResourceConnector) else None
    return resource if _is_connection(resource) and dialect_of(resource) == "sqlite" else None


def used_resources(project: Project, asset: str) -> list[str]:
    """Gives the keys of the resources that the asset's step requires."""
    if asset not in project.definitions:
        return []
    required = op_of(project.definitions[asset], project.key(asset)).required_resource_keys
    return sorted(key for key in resources_of(project, asset) if key in required)


def engine_dialect(resource: Any) -> str | None:
    """Names the dialect of a resource that is an SQLAlchemy engine or connection."""
    is_engine = type(resource).__module__.startswith(_SQLALCHEMY) and hasattr(resource, "dialect")
    return resource.dialect.name if is_engine else None


def connector_of(key: str, resource: Any) -> ResourceConnector:
    classes = resource_classes(resource)
    locks_file = _is_duckdb(key, classes) or engine_dialect(resource) == "duckdb"
    return ResourceConnector(key, locks_file, any(each.__module__ == _BIGQUERY for each in classes))


def _connector(project: Project, asset: str, key: str) -> ResourceConnector:
    return connector_of(key, resources_of(project, asset)[key])


def _is_sql(project: Project, asset: str, key: str) -> bool:
    return is_sql_resource(resources_of(project, asset)[key])


def _is_duckdb(key: str, classes: list[Any]) -> bool:
    return any("duck" in name.lower() for name in (key, *(f"{c.__module__}.{c}" for c in classes)))


def _is_connection(value: Any) -> bool:
    is_bigquery = hasattr(value, "default_query_job_config")
    return hasattr(value, "cursor") or is_bigquery or type(value).__module__.startswith(_SQLALCHEMY)


def _output(spec: dg.AssetSpec, config: Any) -> dg.OutputContext:
    schema = {name: value for name, value in spec.metadata.items() if name == "schema"}
    return dg.build_output_context(asset_key=spec.key, definition_metadata=schema, resource_config=config)
