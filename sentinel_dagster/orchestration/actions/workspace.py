"""Finds the code locations that a folder's configuration names, in the order in which Dagster looks."""

import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

_YAML_TARGETS = {"python_file": "relative_path", "python_module": "module_name", "python_package": "package_name"}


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
