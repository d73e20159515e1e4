"""Picks the `--vars` of a dbt command that a later connection needs, and those among them that may be stored."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from .secrets import holds_secret

_MENTION = re.compile(r"""var\(\s*['"]+([^'"]+)""")
_RENDERED_LATER = re.compile(r"\+?(on-run-start|on-run-end|(pre|post)[-_]hook|query-comment|vars)")
"""The settings of dbt_project.yml that dbt doesn't render when it loads the project."""
_PLACES = {
    *("target", "type", "host", "port", "account", "database", "dbname", "catalog", "project", "schema", "dataset"),
    *("warehouse", "role", "location", "threads"),
}
"""The settings of a profile that say where to connect. Any other may be a credential."""


def needed_variables(arguments: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the variables without which the project or the profile may not load, and then the harmless ones."""
    if not (given := arguments.get("vars")):
        return {}, {}
    profiles = folder / (arguments.get("profiles_dir") or "") / "profiles.yml"
    in_project, in_profiles = (list(_mentions(_read(file))) for file in (folder / "dbt_project.yml", profiles))
    needed = {name: given[name] for _, name in (*in_project, *in_profiles) if name in given}
    logins = {name for setting, name in in_profiles if setting not in _PLACES}
    return needed, {
        name: value for name, value in needed.items() if name not in logins and not holds_secret(name, value)
    }


def _read(file: Path) -> object:
    return yaml.safe_load(file.read_bytes()) if file.is_file() else None


def _mentions(value: object, setting: str = "") -> Iterator[tuple[str, str]]:
    """Yields each setting of a YAML document with each variable that it mentions."""
    if isinstance(value, str):
        yield from ((setting, name) for name in _MENTION.findall(value))
    elif isinstance(value, list):
        for each in value:
            yield from _mentions(each, setting)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from () if _RENDERED_LATER.fullmatch(str(name)) else _mentions(each, str(name))
