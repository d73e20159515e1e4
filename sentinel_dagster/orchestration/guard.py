"""Keeps a failure of ours from reaching the user's run."""

import logging
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Self

import dagster as dg

from ..records.errors import safe_cause
from ..records.settings.policy import Policy
from ..records.wording import cause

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
