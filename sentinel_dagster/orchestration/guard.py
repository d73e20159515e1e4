"""Keeps a failure of ours from reaching the user's run."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager
from contextvars import copy_context
from threading import Thread
from types import TracebackType
from typing import Self, TypeVar

import dagster as dg

from ..profiling.kinds import kind_of
from ..records.errors import Unmeasurable, safe_cause
from ..records.settings.policy import Policy
from ..records.wording import cause, lasting

T = TypeVar("T")
MIN_PATIENCE_SECONDS = 600
_INTERRUPTIONS = (KeyboardInterrupt, SystemExit, GeneratorExit, dg.DagsterExecutionInterruptedError)


class guarded(AbstractContextManager["guarded", bool]):
    """Logs and swallows an error. A panic in Polars or Delta is no `Exception`, yet counts.

    Give the `policy` of any table that the block reads, so that the error's text can't carry a private value.
    """

    cause = ""
    """The error in one line, or nothing if there was none."""

    def __init__(self, log: logging.Logger, task: str, policy: Policy | None = None) -> None:
        self._log = log
        self._task = task
        self._policy = policy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if error is None or isinstance(error, _INTERRUPTIONS):
            return False
        self.cause = safe_cause(error, self._policy) if self._policy else cause(error)
        self._log.warning("sentinel could not %s. %s", self._task, self.cause)
        return True


def within_patience(seconds: float, measure: Callable[[], T], table: object = None) -> T:
    """As `within`, but never under ten minutes: for measuring, which a stalled object store could keep from ending."""
    return within(max(MIN_PATIENCE_SECONDS, seconds), measure, table)


def within(seconds: float, work: Callable[[], T], table: object) -> T:
    """Gives what `work` returns, or raises once it has taken this long, and leaves it to end with the process.

    Work on a database's `table` stays in this thread, to which its connection may belong. `query_timeout` bounds it.
    """
    if kind_of(table) == "sql":
        return work()
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # Not an executor, which the interpreter waits for at its exit.
    Thread(target=copy_context().run, args=[attempt], name="sentinel", daemon=True).start()
    if not wait([future], seconds).done:
        raise Unmeasurable(f"It was given up after {lasting(seconds)}, so that the run goes on")
    return future.result()
