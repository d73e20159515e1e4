"""Finds the table of a Sling stream. Sling keeps its connections to itself, so the policy has to name one."""

import re

from ...definitions.project import Project
from .location import Location, Metadata
from .sql_resources import named_connector

REPLICATION = "dagster_sling/sling_replication_config"

_FIELD = re.compile(r"\{(\w+)\}")


def locate_sling_stream(project: Project, asset: str, metadata: Metadata) -> Location | None:
    if REPLICATION not in metadata or (connector := named_connector(project, asset)) is None:
        return None
    config = {**(metadata[REPLICATION].get("defaults") or {}), **(metadata.get("stream_config") or {})}
    schema, _, table = metadata.get("stream_name", "").replace('"', "").rpartition(".")
    fields = {"stream_schema": schema, "stream_table": table}
    name = _FIELD.sub(lambda field: fields.get(field[1], field[0]), config.get("object", ""))
    if not name or _FIELD.search(name):
        return None
    is_replaced = config.get("mode", "full-refresh") in ("full-refresh", "truncate")
    return Location(name, connector, is_one_batch=is_replaced, bookkeeping=("_sling_loaded_at", "_sling_exec_id"))
