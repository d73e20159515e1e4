"""Keeps a failure of ours from reaching the user's run."""

import logging
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Self

import dagster as dg

from ..records.wording import cause

_INTERRUPTIONS = (KeyboardInterrupt, SystemExit, GeneratorExit, dg.DagsterExecutionInterruptedError)


class guarded(AbstractContextManager["guarded", bool]):
    """Logs and swallows an error, and keeps it as `error`. A panic in Polars or Delta is no `Exception`, yet counts."""

    error: BaseException

    def __init__(self, log: logging.Logger, task: str) -> None:
        self._log = log
        self._task = task

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if error is None or isinstance(error, _INTERRUPTIONS):
            return False
        self.error = error
        self._log.warning("sentinel could not %s. %s", self._task, cause(error))
        return True
