"""Makes large imports cheaper, since each step of a run is a new process and pays for them again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector. An import leaves no garbage, yet sets off a search of all Dagster's objects."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
