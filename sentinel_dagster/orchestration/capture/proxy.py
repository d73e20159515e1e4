"""Wraps an IO manager so that we see each output once it is written. No asset definition changes."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import ContextDecorator, contextmanager
from typing import Any

import dagster as dg

from ..internals import logged_metadata, resource_definition, resource_fn, with_resource_fn

AfterWrite = Callable[[dg.IOManager, dg.OutputContext, Any, set[str]], None]
"""A function that gets the real manager, the output's context, its value and the manager's metadata keys."""

_SPECIAL_METHODS = re.compile(r"__(a?enter|a?exit|call|[gs]etitem|delitem|contains|iter|len|bool|str|repr|fspath)__")


def observed(
    resource: Any, on_start: Callable[[dg.InitResourceContext], None], after_write: AfterWrite
) -> dg.ResourceDefinition:
    """Gives a stand-in for an IO manager in any of its forms, which calls back when it starts and after each write."""
    definition = resource_definition(resource)
    make = resource_fn(definition)

    def wrap(manager: Any) -> Any:
        return _proxy_class(type(manager))(manager, after_write) if isinstance(manager, dg.IOManager) else manager

    def wrap_within(lifetime: Any) -> Iterator[Any]:
        with lifetime as manager:
            yield wrap(manager)

    def make_observed(context: dg.InitResourceContext) -> Any:
        on_start(context)
        made = make(context) if inspect.signature(make).parameters else make()
        if inspect.isgenerator(made):
            return wrap_within(contextmanager(lambda: made)())
        return wrap_within(made) if isinstance(made, ContextDecorator) else wrap(made)

    stand_in = with_resource_fn(definition, make_observed)
    return stand_in if resource is definition else _posing_as(resource, stand_in)


def _posing_as(resource: Any, definition: dg.ResourceDefinition) -> dg.ResourceDefinition:
    """Gives a definition the class and attributes of the user's object, which tests take from `defs.resources`."""
    members = {
        "__class__": property(lambda _: type(resource)),
        "__getattr__": lambda _, name: getattr(resource, name),
        "get_resource_definition": lambda _: definition,
    }
    posing: dg.ResourceDefinition = object.__new__(type(type(resource).__name__, (type(definition),), members))
    vars(posing).update(vars(definition))
    return posing


class _Proxy:
    """Passes for the manager in every way, since an asset may also use it as a resource."""

    def __init__(self, manager: dg.IOManager, after_write: AfterWrite) -> None:
        write: Callable[..., Any] = manager.handle_output

        def handle_output(context: dg.OutputContext, obj: Any) -> Any:
            returned = write(context, obj)
            after_write(manager, context, obj, _entries(context, returned))
            return returned

        def handle_output_lazily(context: dg.OutputContext, obj: Any) -> Iterator[Any]:
            entries: set[str] = set()
            for event in write(context, obj):
                entries |= _entries(context, event)
                yield event
            after_write(manager, context, obj, entries | _entries(context, None))

        vars(self)["_sentinel_manager"] = manager
        vars(self)["handle_output"] = handle_output_lazily if inspect.isgeneratorfunction(write) else handle_output

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(vars(self)["_sentinel_manager"])

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["_sentinel_manager"], name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(vars(self)["_sentinel_manager"], name, value)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return vars(self)["_sentinel_manager"].__reduce_ex__(protocol)


def _proxy_class(manager: type) -> type[_Proxy]:
    """Makes a proxy class with a manager's special methods, which Python looks up past `__getattr__`."""

    def forwarded(name: str) -> Callable[..., Any]:
        return lambda self, *args, **options: getattr(self._sentinel_manager, name)(*args, **options)

    names = filter(_SPECIAL_METHODS.fullmatch, dir(manager))
    return type(manager.__name__, (_Proxy,), {name: forwarded(name) for name in names})


def _entries(context: dg.OutputContext, event: object) -> set[str]:
    logged = logged_metadata(context) if isinstance(context, dg.OutputContext) else {}
    return {*logged, *(event if isinstance(event, dict) else ())}
