"""Finds a user's definitions and instance from outside Dagster, as its own commands would."""

import importlib
import importlib.util
import logging
import os
import sys
import sysconfig
import tomllib
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import dagster as dg
import yaml

from ...records.wording import cause, listed
from ..definitions.project import Project
from ..definitions.registry import is_monitored, project_of
from ..store.reserved import OUTBOX

_YAML_TARGETS = {"python_file": "relative_path", "python_module": "module_name", "python_package": "package_name"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")

log = logging.getLogger(__name__)


class NoProject(ValueError):
    """The error for a folder in which no project was named or found."""


@dataclass(frozen=True)
class Location:
    """One file or module that holds definitions."""

    target: Path | str
    root: Path
    """The folder that its imports start from."""
    name: str | None = None
    attribute: str | None = None

    @property
    def label(self) -> str:
        return self.name or (os.path.relpath(self.target) if isinstance(self.target, Path) else self.target)


def find_locations(start: Path) -> list[Location]:
    """Finds the code locations of the nearest folder, from `start` upward, that names any or has a definitions.py."""
    for folder in (start, *start.parents):
        try:
            found = _in_toml(folder) or _in_workspace_yaml(folder)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"The Dagster configuration in {folder} is incomplete: {error!r}.") from error
        if found:
            return found
        if folder == start and (folder / "definitions.py").is_file():
            return [Location(folder / "definitions.py", folder)]
    raise NoProject(
        "There is no Dagster project in this folder: no pyproject.toml, dg.toml or workspace.yaml here or above "
        "names a Python file or module. Name yours with -f definitions.py or -m MODULE."
    )


def _in_toml(folder: Path) -> list[Location]:
    tools = _parsed(folder / "pyproject.toml", tomllib.loads).get("tool", {})
    classic, dg = tools.get("dagster", {}), _parsed(folder / "dg.toml", tomllib.loads) or tools.get("dg", {})
    if "module_name" in classic:
        return [Location(classic["module_name"], folder, classic.get("code_location_name"))]
    if "modules" in classic:
        return [Location(module["name"], folder) for module in classic["modules"]]
    if project := dg.get("project"):
        module = project.get("code_location_target_module") or f"{project['root_module']}.definitions"
        return [Location(module, folder, project.get("code_location_name"))]
    members = ((folder / member["path"]).resolve() for member in dg.get("workspace", {}).get("projects", ()))
    return [location for member in members if member != folder for location in _in_toml(member)]


def _in_workspace_yaml(folder: Path) -> list[Location]:
    """Reads the code locations in a workspace.yaml, but for gRPC servers, whose code is elsewhere."""
    workspace = _parsed(folder / "workspace.yaml", yaml.safe_load) or _parsed(folder / "workspace.yml", yaml.safe_load)
    locations = []
    for kind, given in (pair for entry in workspace.get("load_from") or () for pair in entry.items()):
        if key := _YAML_TARGETS.get(kind):
            fields = {key: given} if isinstance(given, str) else given
            config = {name: os.environ[v["env"]] if isinstance(v, dict) else v for name, v in fields.items()}
            target = folder / config[key] if kind == "python_file" else config[key]
            root = (folder / config.get("working_directory", ".")).resolve()
            locations.append(Location(target, root, config.get("location_name"), config.get("attribute")))
    return locations


def _parsed(path: Path, parse: Callable[[str], Any]) -> Any:
    try:
        return (path.is_file() and parse(path.read_text(encoding="utf-8-sig"))) or {}
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"{path} is not valid {path.suffix[1:].upper()}: {error}") from None


def load_instance(home: Path) -> dg.DagsterInstance:
    """Opens the instance in a folder, for the command line, which may not import Dagster itself."""
    return dg.DagsterInstance.from_config(str(home))


def assets_seen(instance: dg.DagsterInstance) -> dict[str, dg.AssetKey]:
    """Lists every asset that has an event, but for our own under `sentinel/`."""
    keys = (key for key in instance.get_asset_keys() if key.path[:-1] != OUTBOX.path[:-1])
    return dict(sorted((key.to_user_string(), key) for key in keys))


def load_project(*, file: Path | None = None, module: str | None = None, location: str | None = None) -> Project:
    """Loads the monitored project from a file, a module, or else the workspace in or above the working directory.

    `location` chooses among a workspace's code locations, which is needed only where several are monitored.
    """
    locations = [Location(target, Path.cwd())] if (target := file or module) else find_locations(Path.cwd())
    if location is not None:
        labels = [each.label for each in locations]
        if location not in labels:
            raise ValueError(f"There is no code location {location!r}. There are {listed(map(repr, labels), 20)}.")
        locations = [locations[labels.index(location)]]
    return project_of(_load(locations[0]) if len(locations) == 1 else _load_the_monitored_one(locations))


def _load_the_monitored_one(locations: list[Location]) -> dg.Definitions:
    monitored, path = {}, list(sys.path)
    for location in locations:
        before = set(sys.modules)
        try:
            defs = _load(location)
        except ValueError as error:  # It may need another Python environment.
            log.warning(f"Skipped the code location {location.label!r}. {error}")
            defs = dg.Definitions()
        # Dagster gives each location a process, so two may well have modules of one name.
        new = {name: sys.modules[name] for name in sys.modules.keys() - before}
        own = {name: module for name, module in new.items() if _is_user_module(module, location)}
        for name in own:
            del sys.modules[name]
        if is_monitored(defs):
            monitored[location.label] = defs, own, list(sys.path)
        sys.path[:] = path
    if not monitored:
        raise ValueError("No code location that loads is monitored: wrap its definitions in sentinel.monitor().")
    if len(monitored) > 1:
        raise ValueError(f"Several code locations are monitored. Choose with --location: {listed(monitored, 20)}.")
    ((defs, own, sys.path[:]),) = monitored.values()
    sys.modules.update(own)
    return defs


def _is_user_module(module: ModuleType, location: Location) -> bool:
    """Says whether a module is the user's own code, and no library."""
    spec = getattr(module, "__spec__", None)
    if spec is None or spec.name.startswith("sentinel_dagster"):
        return False
    return _is_user_code(Path(spec.origin or next(iter(spec.submodule_search_locations or ()), "")), location.root)


def _is_user_code(path: Path, root: Path) -> bool:
    return (
        path.is_relative_to(root) and "site-packages" not in path.parts and not path.is_relative_to(_STANDARD_LIBRARY)
    )


def _load(location: Location) -> dg.Definitions:
    target, label = location.target, location.label
    sys.path[:0] = [str(location.root), str(location.root / "src")]
    try:
        loaded = _import_file(target) if isinstance(target, Path) else importlib.import_module(target)
        found = _definitions_in(loaded, location.attribute)
    except (Exception, SystemExit) as error:
        raise ValueError(f"Could not load {label}{_line_of(error, location.root)}: {cause(error)}") from error
    if not found:
        raise ValueError(f"{label} holds no Definitions, and no function marked with @dg.definitions.")
    monitored = {id(defs): name for name, defs in found.items() if is_monitored(defs)}
    if len(monitored) > 1:
        raise ValueError(f"{label} holds several monitored Definitions, {listed(monitored.values())}. Keep one.")
    return max(found.values(), key=is_monitored)


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path.resolve())
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    sys.path.append(str(path.resolve().parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _definitions_in(module: ModuleType, attribute: str | None) -> dict[str, dg.Definitions]:
    # A copy, since a warning adds to the module that emits it.
    members = [(attribute, getattr(module, attribute))] if attribute else list(vars(module).items())
    # What @dg.definitions returns has no public name, so take the type from a sample.
    lazy_type = type(dg.definitions(lambda: dg.Definitions()))
    lazy = {name: load() for name, load in members if isinstance(load, lazy_type)}
    return lazy or {name: value for name, value in members if isinstance(value, dg.Definitions)}


def _line_of(error: BaseException, root: Path) -> str:
    """Names the last line of the user's own code that ran before an error."""
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    own = [(path, line) for path, line in frames if _is_user_code(path, root)]
    return f" ({own[-1][0].relative_to(root)}, line {own[-1][1]})" if own else ""
