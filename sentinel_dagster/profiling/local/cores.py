"""Spreads work over threads, which use every core because NumPy, Arrow and Polars release the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

MAX_THREADS = 8
"""The most threads. Each holds a slice, so this bounds memory."""
MIN_ROWS = 20_000

T = TypeVar("T")
R = TypeVar("R")


def on_all_cores(work: Callable[[T], R], items: Iterable[T], *, rows: int = MIN_ROWS) -> Iterator[R]:
    """Maps work over items in threads, reading only a few items ahead. A table of few rows gets no threads."""
    if rows < MIN_ROWS:
        yield from map(work, items)
        return
    threads = min(MAX_THREADS, pl.thread_pool_size())
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
