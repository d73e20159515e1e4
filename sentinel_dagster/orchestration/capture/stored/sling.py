"""Works out where a Sling stream lands, from its replication and the connections of its resource."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dagster as dg

from ...definitions.project import Project
from ..resources import resources_of
from .location import Destination, Metadata
from .sql_resources import used_resources
from .warehouses import kind_in

REPLICATION = "dagster_sling/sling_replication_config"

_FIELD = re.compile(r"\{(\w+)\}")
_Database = tuple[str | None, str | None]
"""A database's kind and its name."""


def sling_destination(project: Project, asset: str, metadata: Metadata) -> Destination:
    replication, stream = metadata[REPLICATION], metadata.get("stream_name", "").replace('"', "")
    config = {**(replication.get("defaults") or {}), **(metadata.get("stream_config") or {})}
    schema, _, table = stream.rpartition(".")
    fields = {"stream_schema": schema, "stream_table": table}
    name = _FIELD.sub(lambda field: fields.get(field[1], field[0]), config.get("object", ""))
    if not name or _FIELD.search(name):  # What Sling reports has lost its quotes, so it comes second.
        name = metadata.get("destination_table", "")
    source, target = (_database(project, asset, str(replication.get(end))) for end in ("source", "target"))
    # A resource for the source would pass for the target's if nothing but their hosts told them apart.
    is_distinct = target[1] is not None and (source != target or name.replace('"', "").lower() != stream.lower())
    return Destination(
        target[0] if is_distinct else None,
        target[1] if name.count(".") == 1 else None,
        name or None,
        is_one_batch=config.get("mode", "full-refresh") in ("full-refresh", "truncate"),
        bookkeeping=("_sling_loaded_at", "_sling_exec_id"),
    )


def _database(project: Project, asset: str, name: str) -> _Database:
    """Looks a connection up among those of the asset's SlingResource, and then in the environment, as Sling does."""
    resources = resources_of(project, asset)
    lists = (getattr(resources[key], "connections", None) for key in used_resources(project, asset))
    connections = (
        dict(each) for found in lists if isinstance(found, list) for each in found if isinstance(each, dg.Config)
    )
    settings = next((each for each in connections if str(each.get("name")).upper() == name.upper()), {})
    given = {key: _resolved(value) for key, value in settings.items()} or {"url": os.getenv(name.upper())}
    try:
        url = urlsplit(given.get("connection_string") or given.get("url") or "")
    except ValueError:
        return None, None
    kind = kind_in(given.get("type") or url.scheme)
    in_url = {"duckdb": Path(given.get("instance") or url.path).stem, "bigquery": url.hostname}.get(kind or "")
    database = given.get("database") or given.get("project") or given.get("catalog") or in_url
    # Any other text in a URL's path may be the rest of a password that wasn't escaped.
    return kind, database or next(iter(re.findall(r"^/([\w-]+)$", url.path)), None)


def _resolved(value: Any) -> Any:
    if isinstance(value, Mapping) and "env" in value:
        return os.getenv(value["env"])
    return value.get_value() if isinstance(value, dg.EnvVar) else value
