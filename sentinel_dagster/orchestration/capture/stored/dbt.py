"""Finds the table that dbt built for a node, and the connection to read it with."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import dagster as dg

from ...definitions.dbt_nodes import PROJECT, DbtNode
from ...definitions.policies import POLICY_METADATA
from ...definitions.project import Project
from ...internals import resource_classes
from ..resources import resources_of
from .dbt_adapter import DbtConnector
from .location import Location, Metadata
from .sql_resources import named_connector, used_resources

RUN_ID = "sentinel/run_id"
"""The key under which locators find the id of the run that wrote a materialization."""

_REBUILT = ("table", "seed", "view", "materialized_view", "dynamic_table", "external")


class Invocation(NamedTuple):
    """The target and variables of one dbt command, and the table that it built for each node."""

    target: str | None = None
    variables: str = "{}"
    relations: Mapping[str, str] = {}


def locate_dbt_node(project: Project, asset: str, metadata: Metadata) -> Location | None:
    node = project.dbt_nodes.get(asset)
    return _locate(project, asset, node, metadata) if node and not node.is_source else None


def locate_dbt_source(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates a source that is not loaded by this project, or whose `meta` asks for it to be read through dbt."""
    node = project.dbt_nodes.get(asset)
    if node and node.is_source and (POLICY_METADATA in node.meta or asset not in project.definitions):
        location = _locate(project, asset, node, metadata)
        return location and replace(location, is_optional=asset in project.undeclared)
    return None


def locate_loaded_source(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates the table of a loader that names none, by the dbt source that stands for it."""
    node = project.dbt_nodes.get(asset)
    location = _locate(project, asset, node, {}) if node and node.is_source else None
    return location and replace(location, is_optional=True)


def dbt_connector(project: Project, node: DbtNode, metadata: Metadata) -> DbtConnector | None:
    """Gives dbt's own connection. dbt Fusion and dbt Cloud have none in Python."""
    adapter, version = node.manifest_metadata.get("adapter_type"), node.manifest_metadata.get("dbt_version", "1.")
    key, dbt_project = _resource_key(project, node), node.owner.metadata.get(PROJECT)
    if not (key or dbt_project) or not version.startswith("1.") or not _is_installed(adapter):
        return None
    invocation = _invocation(project, node, metadata)
    return DbtConnector(str(adapter), key, dbt_project, invocation.target, invocation.variables)


def _locate(project: Project, asset: str, node: DbtNode, metadata: Metadata) -> Location | None:
    connector = named_connector(project, asset) or dbt_connector(project, node, metadata)
    if connector is None or not node.properties.get("relation_name"):
        return None
    relations, materialized = _invocation(project, node, metadata).relations, node.config.get("materialized")
    by_time = materialized not in _REBUILT and isinstance(
        project.specs[asset].partitions_def, dg.TimeWindowPartitionsDefinition
    )
    return Location(
        relations.get(node.properties["unique_id"]) or node.properties["relation_name"],
        connector,
        is_view=materialized == "view",
        is_one_batch=materialized in _REBUILT,
        partition_column=node.config.get("event_time") if by_time else None,
        time_column=node.time_column,
        loaded_at=node.properties.get("loaded_at_field"),
        key=node.key,
    )


def _resource_key(project: Project, node: DbtNode) -> str | None:
    owner = node.owner.key.to_user_string()
    resources = resources_of(project, owner)
    classes = {key: resource_classes(resources[key]) for key in used_resources(project, owner)}
    return next((key for key in classes if any(each.__name__ == "DbtCliResource" for each in classes[key])), None)


@lru_cache
def _is_installed(adapter: str | None) -> bool:
    return all(map(find_spec, ("dbt", "dbt.config", "dbt.adapters", f"dbt.adapters.{adapter}")))


def _invocation(project: Project, node: DbtNode, metadata: Metadata) -> Invocation:
    """Gives what the run's dbt command used, which may differ from the manifest of the definitions."""
    if not (metadata.get(RUN_ID) and metadata.get("invocation_id")):
        return Invocation()
    resource = resources_of(project, node.owner.key.to_user_string()).get(_resource_key(project, node) or "")
    folder = getattr(node.owner.metadata.get(PROJECT) or resource, "project_dir", None)
    return _read_invocation(Path(folder), metadata[RUN_ID], metadata["invocation_id"]) if folder else Invocation()


@lru_cache(maxsize=64)
def _read_invocation(project_dir: Path, run_id: str, invocation_id: str) -> Invocation:
    """Reads the artifacts that dagster-dbt has dbt write for each command. Another machine doesn't have them."""
    target = project_dir / os.getenv("DBT_TARGET_PATH", "target")
    # The last is where they are after `dbt.cli(…, target_path=Path("target"))`.
    for path in (*target.glob(f"*-{run_id[:7]}-*/run_results.json"), *target.glob("run_results.json")):
        if invocation_id.encode() in (results := path.read_bytes()):  # Another command's may be half written.
            manifest, arguments = json.loads(path.with_name("manifest.json").read_bytes()), json.loads(results)["args"]
            relations = {
                unique_id: node.get("relation_name")
                for unique_id, node in (manifest["nodes"] | manifest["sources"]).items()
            }
            return Invocation(arguments.get("target"), json.dumps(arguments.get("vars") or {}), relations)
    return Invocation()
