"""What a source function is called with."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from typing import Any, Self

import dagster as dg

from ...records.errors import Unmeasurable
from ...records.wording import cause, listed, suggestion
from ..definitions.partitions import timeline_of
from ..definitions.project import Project
from ..internals import nested_by_identity, parameter_resource, resource_definition


class SourceContext:
    """The check's context, narrowed to one partition, and with the project's resources."""

    def __init__(
        self, context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
    ) -> None:
        bound = project.definitions[asset].resource_defs if asset in project.definitions else {}
        self._context, self._spec, self._partition = context, project.specs[asset], partition
        self._definitions = {**project.resources, **bound}
        self._running = ExitStack()
        self.resources = _Resources(context, self._definitions, self._running)
        self.asset_key = self._spec.key
        self.has_partition_key = partition is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._running.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    @property
    def partition_key(self) -> str:
        if self._partition is None:
            raise Unmeasurable(f"{self.asset_key.to_user_string()} is not being checked for a partition.")
        partitions = self._spec.partitions_def
        if isinstance(partitions, dg.MultiPartitionsDefinition):
            keys = zip(partitions.partition_dimension_names, self._partition.split("|"), strict=True)
            return dg.MultiPartitionKey(dict(keys))
        return self._partition

    @property
    def partition_time_window(self) -> dg.TimeWindow:
        timeline = timeline_of(self._spec.partitions_def, self.partition_key)
        if timeline is None:
            raise Unmeasurable(f"{self.asset_key.to_user_string()} has no time partitions.")
        key = self.partition_key.removeprefix(timeline.before).removesuffix(timeline.after)
        return timeline.windows.time_window_for_partition_key(key)

    def call(self, source: Callable[..., Any]) -> Any:
        """Gives the table that the source returns or yields. One that yields stays open until this context ends.

        A parameter named after a resource gets it. The first parameter otherwise gets this context.
        """
        positional, named = [], {}
        for position, (name, parameter) in enumerate(inspect.signature(source).parameters.items()):
            required = parameter.default is parameter.empty and parameter.kind < parameter.VAR_KEYWORD
            if name == "context" or (position == 0 and required and name not in self._definitions):
                value = self
            elif required and parameter.kind != parameter.VAR_POSITIONAL:
                value = self.resources._start(name)[1]
            else:
                continue
            if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
                positional.append(value)
            else:
                named[name] = value
        given = source(*positional, **named)
        if inspect.isgenerator(given):
            return self._running.enter_context(contextmanager(lambda: given)())
        is_block = isinstance(given, ContextDecorator) and isinstance(given, AbstractContextManager)
        return self._running.enter_context(given) if is_block else given


class _Resources:
    """Builds a resource when it is first asked for, so that an unrelated one costs nothing and can't fail."""

    def __init__(self, context: dg.AssetCheckExecutionContext, resources: Mapping[str, Any], running: ExitStack):
        self._context, self._resources, self._running = context, resources, running
        self._started: dict[str, tuple[Any, Any]] = {}

    def __getattr__(self, key: str) -> Any:
        return self._start(key)[0]

    def _start(self, key: str) -> tuple[Any, Any]:
        """Gives what an asset finds in `context.resources`, which may be a client, and what its parameter gets."""
        if key in self._started:
            return self._started[key]
        if key not in self._resources:
            known = suggestion(key, self._resources) or f" It has {listed(self._resources) or 'none'}."
            raise AttributeError(f"The project has no resource {key!r}.{known}")
        needed = self._with_dependencies(key)
        config: Any = self._context.run.run_config.get("resources") or {}
        built = dg.build_resources(
            {name: self._resources[name] for name in needed},
            instance=self._context.instance,
            resource_config={name: config[name] for name in needed if name in config},
            dagster_run=self._context.run,
            log_manager=self._context.log,
        )
        try:
            started = self._running.enter_context(built)
        except dg.DagsterResourceFunctionError as error:  # Its own message leaves out the cause.
            raise Unmeasurable(f"The resource {key!r} could not start: {cause(error.user_exception)}") from error
        return self._started.setdefault(key, (getattr(started, key), parameter_resource(started, key)))

    def _with_dependencies(self, key: str) -> set[str]:
        definitions = {name: resource_definition(resource) for name, resource in self._resources.items()}
        needed, pending = set(), {key}
        while pending:
            needed.add(name := pending.pop())
            nested = nested_by_identity(definitions[name])
            pending |= {other for other, definition in definitions.items() if any(definition is n for n in nested)}
            pending = (pending | set(definitions[name].required_resource_keys) & set(definitions)) - needed
        return needed
