"""Finds the project's one resource for a kind of warehouse, for the tools that have no connection to lend."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...definitions.project import Project
from ...internals import resource_classes
from ..resources import Resources
from .location import Connection, Connector, Location
from .sql_resources import ManagerConnector, connector_of, engine_dialect, is_database_manager, is_sql_resource

_KINDS = ("snowflake", "bigquery", "databricks", "redshift", "postgres", "trino", "duckdb")


@dataclass(frozen=True)
class BorrowedConnector:
    """Reads any table through the connection of a database IO manager."""

    manager: ManagerConnector

    @property
    def locks_file(self) -> bool:
        return self.manager.locks_file

    @contextmanager
    def open(self, resources: Resources, settings: list[Any]) -> Iterator[Connection]:
        with self.manager.open(resources, settings) as managed:
            some = managed.table(Location(next(iter(self.manager.project.specs))))  # It connects only for an asset.
            yield Connection(lambda location: location.table(some.connection, some.dialect))


def kind_in(name: object) -> str | None:
    """Gives the kind of warehouse that a name mentions, such as "bigquery" for Fivetran's "big_query"."""
    letters = re.sub(r"[^a-z]", "", str(name).lower()).replace("motherduck", "duckdb")
    return next((kind for kind in _KINDS if kind in letters), None)


@lru_cache(maxsize=64)
def resource_for(project: Project, kind: str | None) -> Connector | None:
    """Gives the only resource for a kind of warehouse or, where there is none, the only IO manager."""
    keys = [key for key, resource in project.resources.items() if kind and _kind_of(resource) == kind]
    plain = [key for key in keys if is_sql_resource(project.resources[key])]
    managers = [key for key in keys if is_database_manager(project.resources[key])]
    if plain:
        return connector_of(plain[0], project.resources[plain[0]]) if len(plain) == 1 else None
    return BorrowedConnector(ManagerConnector(managers[0], kind == "duckdb", project)) if len(managers) == 1 else None


def _kind_of(resource: Any) -> str | None:
    names = [f"{each.__module__} {getattr(each, '__name__', '')}" for each in resource_classes(resource)]
    return kind_in(engine_dialect(resource) or names)
