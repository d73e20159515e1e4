"""Finds the `Project` again, for code that holds only definitions, a step's context or an asset's key."""

import warnings
from collections.abc import Mapping
from typing import Any

import dagster as dg

from ...records.settings.policy import Policy
from ...records.wording import suggestion
from .project import KeyLike, Project, as_key, known_name

RESOURCE_KEY = "sentinel_project"
_NOT_MONITORED = "wrap them in sentinel.monitor(), as the last step."

# `seed()` and `findings()` are given no definitions, and a script may run an asset without its monitored ones.
_last_owner: dict[str, Project] = {}


class _ProjectResource(dg.ResourceDefinition):
    """Carries the project into each of its jobs. No step requires it, so it never starts."""

    def __init__(self, project: Project) -> None:
        super().__init__(lambda _: None, description="Holds the policies that sentinel.monitor() was given.")
        self.project = project


def register(project: Project) -> dg.Definitions:
    """Gives the resource by which the project is found. An asset that it only depends on stays its owner's."""
    _last_owner.update(dict.fromkeys([*project.definitions, *project.policies], project))
    return dg.Definitions(resources={RESOURCE_KEY: _ProjectResource(project)})


def is_monitored(defs: dg.Definitions) -> bool:
    return _project_in(defs.resources or {}) is not None


def project_of(defs: dg.Definitions) -> Project:
    if project := _project_in(defs.resources or {}):
        return project
    raise ValueError(f"These definitions aren't monitored: {_NOT_MONITORED}")


def project_with(key: KeyLike, context: dg.AssetExecutionContext | dg.OpExecutionContext | None = None) -> Project:
    """Gives the project of the running step's job, or else the one that this process last monitored the asset in."""
    if project := _running(context):
        return project
    if not _last_owner:
        raise ValueError(f"No definitions are monitored: {_NOT_MONITORED}")
    return _last_owner[known_name(key, _last_owner)]


def known_project(key: dg.AssetKey) -> Project | None:
    """Gives the project that this process last monitored an asset in, if there is one."""
    return _last_owner.get(key.to_user_string())


def policy_of(key: KeyLike, context: dg.AssetExecutionContext | None = None) -> Policy:
    """Gives the asset's own policy, or the default where this process doesn't know the asset."""
    name = as_key(key).to_user_string()
    project = _running(context) or _last_owner.get(name)
    return project.policy(name) if project else Policy()


def warn_if_misspelt(key: dg.AssetKey) -> None:
    """Warns of a key that is near a known one. It is no error, since its definitions may be loaded elsewhere."""
    name = key.to_user_string()
    if name not in _last_owner and (hint := suggestion(name, _last_owner)):
        warnings.warn(f"The loaded definitions have no asset {name!r}.{hint}", stacklevel=3)


def _running(context: dg.AssetExecutionContext | dg.OpExecutionContext | None) -> Project | None:
    try:
        return _project_in(context.job_def.resource_defs) if context else None
    except dg.DagsterError:  # A test that calls an asset's body has no job.
        return None


def _project_in(resources: Mapping[str, Any]) -> Project | None:
    found = resources.get(RESOURCE_KEY)
    return found.project if isinstance(found, _ProjectResource) else None
