"""Deadlines on our side of the socket, for a server that never answers."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Thread, Timer

from ...records.errors import TryLater
from ...records.wording import lasting


class NoAnswer(TryLater):
    """The error for a server that has gone silent."""

    def __init__(self) -> None:
        super().__init__("The database did not answer within query_timeout", was_tried=True)


class Watchdog:
    """Lets another thread give up on a piece of work, and stops the statement that the work is waiting for."""

    def __init__(self) -> None:
        self.given_up: Future[None] = Future()
        """A future that holds the reason, as its exception, once the work was given up."""
        self._abort: Callable[[], None] | None = None

    def give_up(self, error: TryLater) -> None:
        """Ends the running statement where its driver allows that, and refuses all later ones."""
        with suppress(InvalidStateError):  # The first reason stands.
            self.given_up.set_exception(error)
            if self._abort:  # A driver may block on this too.
                Thread(target=self._abort, name="sentinel", daemon=True).start()

    def raise_if_given_up(self) -> None:
        """Raises the reason why the work was given up, if it was."""
        if self.given_up.done():
            self.given_up.result()

    @contextmanager
    def deadline(self, seconds: float, error: TryLater) -> Iterator[None]:
        """Gives up with this error if the block takes longer."""
        self.raise_if_given_up()
        timer = Timer(seconds, self.give_up, [error])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextmanager
    def aborting_with(self, abort: Callable[[], None]) -> Iterator[None]:
        """Has `abort` called if the work is given up during the block."""
        self._abort = abort
        try:
            self.raise_if_given_up()
            yield
        finally:
            self._abort = None


WATCHDOG: ContextVar[Watchdog | None] = ContextVar("watchdog", default=None)
"""The watchdog of the work that this thread does for another."""


def shortly_after(timeout: float) -> float:
    """Gives our own deadline for a statement, which leaves the server time to report that it stopped it."""
    return timeout + min(max(timeout / 10, 3), 15)


def took_too_long(seconds: float, what: str = "It") -> TryLater:
    """Gives the error for work that was given up after this time."""
    return TryLater(f"{what} was given up after {lasting(seconds)}, so that the run goes on", was_tried=True)
