"""Starts the project's resources inside a check step, which requires none of them."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import dagster as dg

from ...records.errors import Unmeasurable
from ...records.wording import listed, suggestion
from ..definitions.project import Project
from ..internals import nested_by_identity, parameter_resource, resource_definition, resource_fn, with_resource_fn
from .secrets import cause_without_secrets


class Started(NamedTuple):
    attribute: Any
    """What an asset finds in `context.resources`, which may be a client."""
    parameter: Any
    """What an asset's parameter gets."""
    config: Any
    """The resource's config, with its environment variables read."""


def resources_of(project: Project, asset: str) -> dict[str, Any]:
    """Gives the project's resources, and those that are bound to the asset."""
    return {**project.resources, **(project.definitions[asset].resource_defs if asset in project.definitions else {})}


class Resources:
    """Builds a resource when it is first asked for, so that an unrelated one costs nothing and can't fail."""

    def __init__(self, context: dg.AssetCheckExecutionContext, resources: Mapping[str, Any], running: ExitStack):
        self._context, self._resources, self._running = context, resources, running
        self._started: dict[str, Started] = {}

    def __getattr__(self, key: str) -> Any:
        return self[key].attribute

    def __getitem__(self, key: str) -> Started:
        if key not in self._resources:
            known = suggestion(key, self._resources) or f" It has {listed(self._resources) or 'none'}."
            raise AttributeError(f"The project has no resource {key!r}.{known}")
        if key not in self._started:
            self._started[key] = self.start(key)
        return self._started[key]

    def config(self, key: str) -> Any:
        """Gives a resource's config without starting the resource."""
        return self.start(key, lambda make, context: None).config

    def start(self, key: str, through: Callable[[Any, dg.InitResourceContext], Any] | None = None) -> Started:
        """Starts a resource. `through` is called in place of the function that makes it, with that and its context."""
        definition, configs = resource_definition(self._resources[key]), []
        make = resource_fn(definition)

        def noting_config(context: dg.InitResourceContext) -> Any:
            configs.append(context.resource_config)
            if through:
                return through(make, context)
            return make(context) if inspect.signature(make).parameters else make()

        needed = self._with_dependencies(key)
        config: Any = self._context.run.run_config.get("resources") or {}
        built = dg.build_resources(
            {name: self._resources[name] for name in needed} | {key: with_resource_fn(definition, noting_config)},
            instance=self._context.instance,
            resource_config={name: config[name] for name in needed if name in config},
            dagster_run=self._context.run,
            log_manager=self._context.log,
        )
        try:
            started = self._running.enter_context(built)
        except dg.DagsterResourceFunctionError as error:  # Its own message leaves out the cause.
            why = cause_without_secrets(error.user_exception, configs)
            raise Unmeasurable(f"The resource {key!r} could not start: {why}") from None
        return Started(getattr(started, key), parameter_resource(started, key), configs[0])

    def _with_dependencies(self, key: str) -> set[str]:
        definitions = {name: resource_definition(resource) for name, resource in self._resources.items()}
        needed, pending = set(), {key}
        while pending:
            needed.add(name := pending.pop())
            nested = nested_by_identity(definitions[name])
            pending |= {other for other, definition in definitions.items() if any(definition is n for n in nested)}
            pending = (pending | set(definitions[name].required_resource_keys) & set(definitions)) - needed
        return needed
