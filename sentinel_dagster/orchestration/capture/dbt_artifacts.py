"""Reads the files that a dbt command leaves under `target/`, and records what they say when its step ends."""

import json
import logging
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import dagster as dg

from ..definitions.dbt_nodes import PROJECT, DbtNode
from ..definitions.project import Project
from ..guard import guarded
from ..internals import add_to_run, listen, op_of, resource_classes
from ..store.dbt_commands import DbtCommand, command_event
from .dbt_variables import needed_variables
from .resources import resources_of

_Type = dg.DagsterEventType
_STEP_ENDS = (_Type.STEP_SUCCESS, _Type.STEP_FAILURE, _Type.STEP_UP_FOR_RETRY)
_FILE_READ = re.compile(r"read_(?:parquet|csv)\w*\(\s*'([^'*?@]+?)(?:/\*[^']*)?'")
"""Finds the file or folder in an external model's view. A URI with options or a login may hold a secret."""

# Dagster's own logger drops what is logged from inside a listener.
_log = logging.getLogger(__name__)
_watched: WeakKeyDictionary[dg.DagsterInstance, set[str]] = WeakKeyDictionary()


def resource_key(project: Project, node: DbtNode) -> str | None:
    """Gives the key of the DbtCliResource that builds a node."""
    if (definition := project.definitions.get(owner := node.owner.key.to_user_string())) is None:
        return None
    resources, required = resources_of(project, owner), op_of(definition, node.owner.key).required_resource_keys
    classes = {key: resource_classes(resources[key]) for key in sorted(required) if key in resources}
    return next((key for key in classes if any(each.__name__ == "DbtCliResource" for each in classes[key])), None)


def project_folder(project: Project, node: DbtNode) -> Path | None:
    """Gives the folder in which dbt runs. dbt Cloud has none."""
    resource = resources_of(project, node.owner.key.to_user_string()).get(resource_key(project, node) or "")
    folder = getattr(node.owner.metadata.get(PROJECT) or resource, "project_dir", None)
    return Path(folder).absolute() if folder else None


def command_on_disk(folder: Path, node: DbtNode, run_id: str, invocation_id: str) -> DbtCommand | None:
    """Finds a command among the artifacts on this machine."""
    for path in _results_files(folder, f"*-{run_id[:7]}-*"):
        if invocation_id.encode() in path.read_bytes():  # Another command's may be half written.
            return _read_command(path, folder, node.manifest, with_secrets=True)
    return None


def record_commands(project: Project, context: dg.InitResourceContext) -> None:
    """Has each step that this process runs record its dbt commands as it ends, whether or not they failed."""
    if project.dbt_nodes and context.instance and context.run:
        runs = _watched.setdefault(context.instance, set())
        if context.run.run_id not in runs:
            runs.add(context.run.run_id)
            listen(context.instance, context.run.run_id, _Recorder(project, context.instance, context.run))


class _Recorder:
    def __init__(self, project: Project, instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
        self._project, self._instance, self._run = project, instance, run
        self._since = time.time()
        self._unrecorded: dict[str, str] = {}
        """An asset that each command has materialized, by the command's id."""

    def __call__(self, entry: dg.EventLogEntry) -> None:
        if (made := entry.asset_materialization) and "invocation_id" in made.metadata:
            self._unrecorded[str(made.metadata["invocation_id"].value)] = made.asset_key.to_user_string()
        elif entry.dagster_event_type == _Type.STEP_START:
            self._since = entry.timestamp
        elif entry.dagster_event_type in _STEP_ENDS:
            with guarded(_log, "record what dbt built"):
                for command in self._commands(entry.step_key or ""):
                    add_to_run(self._instance, self._run.run_id, self._run.job_name, command_event(command))
            self._unrecorded.clear()

    def _commands(self, step: str) -> Iterator[DbtCommand]:
        """Yields the step's commands. One that a unit test stopped may have materialized nothing."""
        project, nodes = self._project, self._project.dbt_nodes
        models = {id(each): a for a, each in project.definitions.items() if a in nodes and not nodes[a].is_source}
        own = (a for a in models.values() if op_of(project.definitions[a], project.key(a)).name == step)
        assets = filter(nodes.__contains__, [*own, *self._unrecorded.values()])
        for folder, node in {project_folder(project, nodes[asset]): nodes[asset] for asset in assets}.items():
            if folder:
                paths = (path for path in _results_files(folder, "*") if self._is_of(step, path, folder))
                for path in sorted(paths, key=os.path.getmtime):
                    yield _read_command(path, folder, node.manifest)

    def _is_of(self, step: str, path: Path, folder: Path) -> bool:
        """Says whether the step wrote these results. Other runs may share the disk."""
        if path.parent.name.startswith(f"{step}-{self._run.run_id[:7]}-"):
            return True
        if path.stat().st_mtime < self._since:
            return False
        return path.parent in _targets(folder) or any(each.encode() in path.read_bytes() for each in self._unrecorded)


def _targets(folder: Path) -> set[Path]:
    paths = (os.getenv("DBT_TARGET_PATH", "target"), os.getenv("DBT_ENGINE_TARGET_PATH"))
    return {folder / path for path in paths if path}


def _results_files(folder: Path, pattern: str) -> list[Path]:
    """Lists the results in `target/` itself, and in those of its folders that match a pattern."""
    patterns = (f"{pattern}/run_results.json", "run_results.json")
    return [path for target in _targets(folder) for each in patterns for path in target.glob(each)]


def _read_command(path: Path, folder: Path, defined: Mapping[str, Any], *, with_secrets: bool = False) -> DbtCommand:
    results, manifest = json.loads(path.read_bytes()), json.loads(path.with_name("manifest.json").read_bytes())
    arguments, statuses = results.get("args") or {}, {each["unique_id"]: each["status"] for each in results["results"]}
    built = {name: node for name, node in manifest["nodes"].items() if name in statuses}
    needed, harmless = needed_variables(arguments, folder)
    unit_tests: dict[str, dict[str, str]] = {}
    for name, test in (manifest.get("unit_tests") or {}).items():
        if statuses.get(name) in ("pass", "success", "fail", "error"):
            unit_tests.setdefault(test["depends_on"]["nodes"][0], {})[test["name"]] = statuses[name]
    command = DbtCommand(
        invocation_id=results["metadata"]["invocation_id"],
        target=arguments.get("target"),
        profile=arguments.get("profile"),
        profiles_dir=arguments.get("profiles_dir"),
        variables=needed if with_secrets else harmless,
        lacks_variables=not with_secrets and harmless != needed,
        files={name: file for name, node in built.items() if (file := _external_file(path.parent, node))},
        unit_tests=unit_tests,
    )
    return _with_tables(command, _tables(defined), _tables(manifest))


def _tables(manifest: Mapping[str, Any]) -> dict[str, str]:
    nodes = (*manifest["nodes"].items(), *manifest["sources"].items())
    return {name: node["relation_name"] for name, node in nodes if node.get("relation_name")}


def _with_tables(command: DbtCommand, defined: Mapping[str, str], actual: Mapping[str, str]) -> DbtCommand:
    """Notes where every table is, since a built one may refer to any other. A schema mostly moves as a whole."""
    known = [name for name in actual if name in defined]
    moves = Counter((defined[name].rpartition(".")[0], actual[name].rpartition(".")[0]) for name in known)
    commonest = dict(move for move, _ in reversed(moves.most_common()))
    command = command.model_copy(update={"schemas": {old: new for old, new in commonest.items() if old != new}})
    rest = {name: actual[name] for name in known if command.relation(name, defined[name]) != actual[name]}
    return command.model_copy(update={"relations": rest})


def _external_file(target: Path, node: Mapping[str, Any]) -> str | None:
    """Gives an external model's path from the statement that dbt ran, since a profile or a macro may have chosen it."""
    if (node.get("config") or {}).get("materialized") != "external":
        return None
    statement = target / "run" / node["package_name"] / node["original_file_path"]
    found = _FILE_READ.search(statement.read_text(errors="replace")) if statement.is_file() else None
    return found[1] if found else None
