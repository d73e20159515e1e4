"""Calls a policy's source function with the context and the resources that it asks for."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, ContextDecorator, ExitStack, contextmanager
from typing import Any, Self

import dagster as dg

from ...records.errors import Unmeasurable
from ..definitions.partitions import timeline_of
from ..definitions.project import Project
from .resources import Resources, resources_of


class SourceContext:
    """The check's context, narrowed to one partition, and with the project's resources."""

    def __init__(
        self, context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
    ) -> None:
        self._context, self._spec, self._partition = context, project.specs[asset], partition
        self._definitions = resources_of(project, asset)
        self._running = ExitStack()
        self.resources = Resources(context, self._definitions, self._running)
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
                value = self.resources[name].parameter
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
