"""Finds the table that dbt built for a node, and the connection to read it with."""

import json
from dataclasses import replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakKeyDictionary

import dagster as dg

from ...definitions.dbt_nodes import PROJECT, DbtNode
from ...definitions.policies import POLICY_METADATA
from ...definitions.project import Project
from ...internals import running_instance
from ...store.dbt_commands import DbtCommand, has_commands, stored_command
from ...store.events import metadata_of
from ...store.materializations import latest_materialization
from ..dbt_artifacts import command_on_disk, project_folder, resource_key
from .dbt_adapter import DbtConnector
from .dbt_settings import NO_RECORD, Assumption, Place
from .location import Connector, Location, Metadata
from .sql_resources import NoConnector, named_connector
from .warehouses import resource_for

RUN_ID = "sentinel/run_id"
"""The key under which locators find the id of the run that wrote a materialization."""
IN_MEMORY = "dbt runs DuckDB in memory, so only an external model in Parquet or CSV outlives the command"

_REBUILT = ("table", "seed", "view", "materialized_view", "dynamic_table", "external")

_commands: WeakKeyDictionary[dg.DagsterInstance, dict[str, DbtCommand]] = WeakKeyDictionary()


def locate_dbt_node(project: Project, asset: str, metadata: Metadata) -> Location | None:
    node = project.dbt_nodes.get(asset)
    return _locate(project, asset, node, metadata) if node and not node.is_source else None


def locate_dbt_source(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates a source that is not loaded by this project, or whose `meta` asks for it to be read through dbt."""
    node = project.dbt_nodes.get(asset)
    if node and node.is_source and (POLICY_METADATA in node.meta or asset not in project.definitions):
        location = _locate(project, asset, node, metadata)
        return location and replace(location, is_optional=location.is_optional or asset in project.undeclared)
    return None


def locate_loaded_source(project: Project, asset: str, metadata: Metadata) -> Location | None:
    """Locates the table of a loader by the dbt source that stands for it."""
    node = project.dbt_nodes.get(asset)
    location = _locate(project, asset, node, {}) if node and node.is_source else None
    return location and replace(location, is_optional=True)


def dbt_connector(project: Project, node: DbtNode, metadata: Metadata) -> DbtConnector | None:
    """Gives dbt's own connection. dbt Fusion and dbt Cloud have none in Python."""
    return _connector(project, node, _command(project, node, _build(node, metadata)))


def _connector(project: Project, node: DbtNode, command: DbtCommand | None) -> DbtConnector | None:
    adapter, version = node.manifest_metadata.get("adapter_type"), node.manifest_metadata.get("dbt_version", "1.")
    key, dbt_project = resource_key(project, node), node.owner.metadata.get(PROJECT)
    if not (key or dbt_project) or not version.startswith("1.") or not _is_installed(adapter):
        return None
    if command is None:
        return DbtConnector(str(adapter), key, dbt_project)
    variables = json.dumps(command.variables)
    return DbtConnector(
        str(adapter), key, dbt_project, command.target, variables, command.profile, command.profiles_dir
    )


def _locate(project: Project, asset: str, node: DbtNode, metadata: Metadata) -> Location | None:
    if not node.properties.get("relation_name"):
        return None
    build, materialized = _build(node, metadata), node.config.get("materialized")
    command, adapter = _command(project, node, build), node.manifest_metadata.get("adapter_type")
    named, own = named_connector(project, asset), _connector(project, node, command)
    connector: Connector | None = named or own or resource_for(project, adapter)
    if connector is None:
        return None
    is_lost = command is None and build is not None and _would_be_on_record(metadata)
    if command is None and own and not named:
        connector = replace(own, assumption=Assumption(_places(project)[id(node.manifest)], was_built=is_lost))
    elif is_lost and project_folder(project, node):  # There is no profile to hold the manifest to.
        connector = NoConnector(NO_RECORD)
    by_time = materialized not in _REBUILT and isinstance(
        project.specs[asset].partitions_def, dg.TimeWindowPartitionsDefinition
    )
    defined = node.properties["relation_name"]
    location = Location(
        command.relation(node.unique_id, defined) if command else defined,
        connector,
        is_view=materialized == "view",
        is_one_batch=materialized in _REBUILT,
        partition_column=node.config.get("event_time") if by_time else None,
        time_column=node.time_column,
        loaded_at=node.properties.get("loaded_at_field"),
        key=node.key,
        is_optional=not (named or own),
    )
    if adapter != "duckdb" or named:
        return location
    return _in_duckdb(project, asset, node, location, command.files.get(node.unique_id) if command else None)


def _in_duckdb(project: Project, asset: str, node: DbtNode, location: Location, file: str | None) -> Location:
    """Gives an external model's file in place of its view, and no table where the database was only in memory."""
    is_gone = location.name.replace('"', "").startswith("memory.")
    # The view has the profile's credentials for a remote file, and nothing else has.
    if file and (is_gone or ("://" not in file and project.policies[asset].scan != "full")):
        path = file if "://" in file else str((project_folder(project, node) or Path()) / file)
        return replace(location, name=path, connector=None, is_optional=True)
    return replace(location, connector=NoConnector(IN_MEMORY), is_optional=True) if is_gone else location


@lru_cache
def _is_installed(adapter: str | None) -> bool:
    return all(map(find_spec, ("dbt", "dbt.config", "dbt.adapters", f"dbt.adapters.{adapter}")))


@lru_cache(maxsize=8)
def _places(project: Project) -> dict[int, frozenset[Place]]:
    """Gives the schemas in which each manifest has its models and seeds, by the manifest's identity."""
    places: dict[int, set[Place]] = {}
    for node in project.dbt_nodes.values():
        found = places.setdefault(id(node.manifest), set())
        if node.properties["resource_type"] in ("model", "seed"):
            found.add(
                Place(
                    *(
                        str(each.get(part) or "").lower()
                        for each in (node.properties, node.config)
                        for part in ("database", "schema")
                    )
                )
            )
    return {manifest: frozenset(found) for manifest, found in places.items()}


def _build(node: DbtNode, metadata: Metadata) -> tuple[str, str] | None:
    """Gives the ids of the run and the command of this materialization, or else of the node's or a reader's last."""
    if metadata.get(RUN_ID) and metadata.get("invocation_id"):
        return metadata[RUN_ID], metadata["invocation_id"]
    instance = running_instance()
    event = latest_materialization(instance, node.owner.key, None) if instance else None
    invocation = metadata_of(event).get("invocation_id") if event else None
    return (event.run_id, str(invocation.value)) if event and invocation else None


def _would_be_on_record(metadata: Metadata) -> bool:
    """Says whether a command should have been recorded. A source may go by a build from before we were installed."""
    instance = running_instance()
    return bool(metadata.get("invocation_id")) or (instance is not None and has_commands(instance))


def _command(project: Project, node: DbtNode, build: tuple[str, str] | None) -> DbtCommand | None:
    """Gives what a dbt command used, which may differ from the manifest of the definitions. Only a step needs it."""
    if build is None or (instance := running_instance()) is None or (folder := project_folder(project, node)) is None:
        return None
    known, (run_id, invocation_id) = _commands.setdefault(instance, {}), build
    if invocation_id not in known:
        found = stored_command(instance, invocation_id)
        if found is None or found.lacks_variables:
            found = command_on_disk(folder, node, run_id, invocation_id) or found
        if found:
            known[invocation_id] = found
    return known.get(invocation_id)
