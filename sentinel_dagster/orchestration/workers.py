"""Runs work in a thread of its own, so that we can give up on it when it takes too long."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from contextvars import copy_context
from queue import SimpleQueue
from traceback import clear_frames
from typing import Any, TypeVar

import dagster as dg

from ..profiling.sql import SqlTable
from ..profiling.sql.connections import belongs_to_its_thread
from ..profiling.sql.deadlines import WATCHDOG, Watchdog, took_too_long
from ..records.errors import TryLater
from .guard import guarded

T = TypeVar("T")
MIN_PATIENCE_SECONDS = 600
CLOSE_SECONDS = 10
MAX_ABANDONED_THREADS = 32
"""The number of hanging threads at which a process starts no new work, since Python can't kill them."""

_ABANDONED = "sentinel (abandoned)"


class Worker:
    """A thread that runs calls for another, which can give up on them. It owns the connections that they open."""

    def __init__(self) -> None:
        if sum(thread.name == _ABANDONED for thread in threading.enumerate()) >= MAX_ABANDONED_THREADS:
            raise TryLater("Too many earlier reads still hang in this process: restart it", was_tried=False)
        self.watchdog = Watchdog()
        self.opened = ExitStack()
        """What the thread closes when it ends, even if that is long after we gave up on it."""
        self._calls: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        # Not an executor, which the interpreter waits for at its exit.
        self._thread = threading.Thread(target=copy_context().run, args=[self._serve], name="sentinel", daemon=True)
        self._thread.start()

    def call(self, work: Callable[[], T], seconds: float | None, late: TryLater) -> T:
        """Gives what `work` returns. Raises `late` after this long, or sooner if one of its statements hangs."""
        self.watchdog.raise_if_given_up()
        result: Future[T] = Future()
        self._calls.put((work, result))
        either: list[Future[Any]] = [result, self.watchdog.given_up]
        try:
            wait(either, seconds, FIRST_COMPLETED)
        finally:
            if not result.done():
                self.watchdog.give_up(late)
        self.watchdog.raise_if_given_up()
        return result.result()

    def close(self) -> None:
        """Ends the thread. One that doesn't end soon counts against the limit on abandoned threads."""
        self._calls.put(None)
        self._thread.join(1 if self.watchdog.given_up.done() else CLOSE_SECONDS)
        self._thread.name = _ABANDONED

    def _serve(self) -> None:
        WATCHDOG.set(self.watchdog)
        with guarded(dg.get_dagster_logger(), "close a connection"), self.opened:
            for work, result in iter(self._calls.get, None):
                try:
                    result.set_result(work())
                except BaseException as error:
                    clear_frames(error.__traceback__)  # They would keep the table in memory.
                    result.set_exception(error)


def patience(query_timeout: float) -> float:
    """Gives the time that measuring one table may take, which a stalled object store could keep from ending."""
    return max(MIN_PATIENCE_SECONDS, query_timeout)


def within_patience(seconds: float, measure: Callable[[], T], table: object = None) -> T:
    """Calls `within` with a limit of at least ten minutes."""
    return within(patience(seconds), measure, table)


def within(seconds: float, work: Callable[[], T], table: object = None) -> T:
    """Gives what `work` returns, or gives up on it after this long.

    Work on a database's `table` is bounded by the deadline of each statement instead, since the connection is the
    user's, and may be cut only if its server is silent.
    """
    if isinstance(table, SqlTable) and belongs_to_its_thread(table.connection):
        return work()
    with closing(Worker()) as worker:
        return worker.call(work, None if isinstance(table, SqlTable) else seconds, took_too_long(seconds))
