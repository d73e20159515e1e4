"""Keeps our own profiling off a step's clock."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Spent(threading.local):
    seconds = 0.0


_spent = _Spent()


@contextmanager
def own_work() -> Iterator[None]:
    """Time spent in this block counts against no Spark budget."""
    before, started = _spent.seconds, time.monotonic()
    try:
        yield
    finally:
        _spent.seconds = before + time.monotonic() - started


def own_seconds() -> float:
    """How long this thread has spent in `own_work` so far."""
    return _spent.seconds
