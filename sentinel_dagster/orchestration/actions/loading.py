"""Finds a user's definitions and instance from outside Dagster, as its own commands would."""

import importlib
import importlib.util
import sys
import tomllib
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import dagster as dg

from ...records.wording import cause, listed
from ..definitions.project import Project
from ..definitions.registry import is_monitored, project_of
from ..store.events import OUTBOX


class NoProject(ValueError):
    """None was named, and none was found."""


def load_instance(home: Path) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(home))


def assets_seen(instance: dg.DagsterInstance) -> dict[str, dg.AssetKey]:
    """Every asset with an event, less the reserved ones."""
    keys = (key for key in instance.get_asset_keys() if key.path[:-1] != OUTBOX.path[:-1])
    return dict(sorted((key.to_user_string(), key) for key in keys))


def load_project(*, file: Path | None = None, module: str | None = None) -> Project:
    """From a file, from a module, or else from the project in or above the working directory."""
    root, target = Path.cwd(), file or module
    if target is None:
        root, target = _find_project(root)
    sys.path[:0] = [str(root), str(root / "src")]
    try:
        loaded = _import_file(target) if isinstance(target, Path) else importlib.import_module(target)
        found = _definitions_in(loaded)
    except (Exception, SystemExit) as error:
        raise ValueError(f"Could not load {target}{_line_of(error, root)}: {cause(error)}") from error
    if not found:
        raise ValueError(f"{target} holds no Definitions, and no function marked with @dg.definitions.")
    monitored = {id(defs): name for name, defs in found.items() if is_monitored(defs)}
    if len(monitored) > 1:
        raise ValueError(f"{target} holds several monitored Definitions, {listed(monitored.values())}. Keep one.")
    return project_of(max(found.values(), key=is_monitored))


def _find_project(start: Path) -> tuple[Path, Path | str]:
    for folder in (start, *start.parents):
        tools = _toml(folder / "pyproject.toml").get("tool", {})
        project = (_toml(folder / "dg.toml") or tools.get("dg", {})).get("project", {})
        if "root_module" in project:
            return folder, project.get("code_location_target_module", f"{project['root_module']}.definitions")
        if module := tools.get("dagster", {}).get("module_name"):
            return folder, module
        if folder == start and (folder / "definitions.py").is_file():
            return folder, Path("definitions.py")
    raise NoProject("There is no Dagster project in this folder. Name yours with -f definitions.py or -m MODULE.")


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path.resolve())
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    sys.path.append(str(path.resolve().parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _definitions_in(module: ModuleType) -> dict[str, dg.Definitions]:
    members = list(vars(module).items())  # A copy, since a warning adds to the module that emits it.
    # What @dg.definitions returns has no public name, so take the type from a sample.
    lazy_type = type(dg.definitions(lambda: dg.Definitions()))
    lazy = {name: load() for name, load in members if isinstance(load, lazy_type)}
    return lazy or {name: value for name, value in members if isinstance(value, dg.Definitions)}


def _line_of(error: BaseException, root: Path) -> str:
    """The last line of the user's own code that ran."""
    frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    own = [(path, line) for path, line in frames if path.is_relative_to(root) and "site-packages" not in path.parts]
    return f" ({own[-1][0].relative_to(root)}, line {own[-1][1]})" if own else ""
