"""Makes large imports cheaper, since each step of a run pays for them again, and asks for optional ones."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector. Importing or parsing leaves no garbage, yet sets off a search of all objects."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def require(module: str, *, extra: str) -> None:
    """Raises an `ImportError` that names the extra to install, if an optional package is missing."""
    if find_spec(module) is None:
        raise ImportError(f"This needs the package {module}: pip install 'sentinel-dagster[{extra}]'")
