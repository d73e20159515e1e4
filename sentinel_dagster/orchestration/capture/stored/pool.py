"""Runs the reads of one database in the order queued, on a few connections, and rides out the ones that drop."""

from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from threading import Condition, Event, Lock, Thread, Timer, current_thread
from time import monotonic
from typing import Any

from ....profiling.sql.deadlines import NoAnswer, shortly_after, took_too_long
from ....profiling.sql.failures import ConnectionLost, is_lock, is_network_failure
from ....records.errors import TryLater, Unmeasurable
from ...workers import Worker
from ..resources import Resources
from ..secrets import cause_without_secrets
from .location import DEFAULT_THREADS, Connection, Connector, Location

RECONNECT_SECONDS = 30
"""How long we keep trying to reach a server."""
LOCK_SECONDS = 120
"""How long we wait for another process to release a DuckDB file."""
MIN_CONNECT_SECONDS = 30
"""The least time that one connect gets, since it also starts a resource or loads dbt's project."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 4
MAX_TRIES = 3
"""How often a table is read whose connection drops each time."""
OUT_OF_TIME = "The step ran out of time for reading tables"


@dataclass(eq=False)
class Read:
    """One piece of work on a table. It gets the table and its `Connection` or, without a connector, two Nones."""

    work: Callable[[Any, Any], Any]
    location: Location
    resources: Callable[[ExitStack], Resources]
    query_timeout: float
    seconds: float
    """The longest that the work may take."""
    slow_seconds: float | None = None
    """The time after which the next reads that also have one may start beside it."""
    result: Future[Any] = field(default_factory=Future)


@dataclass(eq=False)
class _Session:
    """A worker thread with its open connection."""

    worker: Worker
    connector: Connector | None
    connection: Connection | None = None


class Pool:
    """The queue and the threads of one server. It connects once, and only then opens more connections."""

    def __init__(self, seconds_left: Callable[[], float], most_threads: int) -> None:
        self._seconds_left, self._most_threads = seconds_left, most_threads
        self._queue: deque[Read] = deque()
        self._changed, self._closed = Condition(), Event()
        self._threads: list[Thread] = []
        self._may_add_thread = True
        self._busy: set[Worker] = set()
        self._failures: dict[Connector | None, Unmeasurable] = {}
        """Why a server isn't tried again. Two hundred tries with a wrong password would lock the account."""
        self._connecting = Lock()
        self._in_use: dict[int, Lock] = defaultdict(Lock)
        """A lock for each connection, since a resource may give every thread the same one."""

    def submit(self, read: Read, *, first: bool = False) -> Callable[[], Any]:
        """Queues a read, with `first` ahead of the others, and gives the function that waits for its result."""
        with self._changed:
            self._queue.insert(0 if first else len(self._queue), read)
            self._add_thread()
            self._changed.notify()

        def result() -> Any:
            # The extra second lets the thread say which table it was reading.
            if not wait([read.result], 0 if self._closed.is_set() else max(self._seconds_left() + 1, 0)).done:
                raise TryLater(OUT_OF_TIME, was_tried=False)
            return read.result.result()

        return result

    def close(self) -> None:
        """Gives up on what is left, and closes the connections."""
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
            for worker in list(self._busy):
                worker.watchdog.give_up(TryLater(OUT_OF_TIME, was_tried=True))
        for thread in self._threads:  # Each of their waits has a deadline.
            thread.join()

    def _add_thread(self) -> None:
        if self._may_add_thread and self._queue and not self._closed.is_set():
            self._may_add_thread, sample = False, self._queue[0] if self._threads else None
            self._threads.append(Thread(target=copy_context().run, args=[self._serve, sample], daemon=True))
            self._threads[-1].start()

    def _serve(self, sample: Read | None) -> None:
        """Takes reads until the pool closes. A further thread first connects as `sample` would, or else bows out."""
        held: list[_Session] = []
        if sample:
            try:
                self._connect(held, sample, retries=False)
            except Exception:  # The server or the resource allows no more connections.
                return
        while read := self._next():
            self._finish(held, read)
        _release(held)

    def _finish(self, held: list[_Session], read: Read, at_once: int = 1) -> None:
        """Runs a read, and returns once those that overtook it have ended too."""
        timer = Timer(read.slow_seconds or 0, copy_context().run, [self._overtake, read, at_once + 1])
        if may_overtake := read.slow_seconds and at_once < DEFAULT_THREADS:
            timer.start()
        try:
            read.result.set_result(self._run(held, read))
        except BaseException as error:
            read.result.set_exception(error)
        if may_overtake:
            timer.cancel()
            timer.join()

    def _overtake(self, slow: Read, at_once: int) -> None:
        """Runs the next reads while one is slow. The pool's one thread waits for this, so no other takes any."""
        held: list[_Session] = []
        while not slow.result.done() and self._queue:
            with self._changed:
                if not self._queue[0].slow_seconds:
                    break
                read = self._queue.popleft()
            self._finish(held, read, at_once)
        _release(held)

    def _next(self) -> Read | None:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed.is_set())
            return self._queue.popleft() if self._queue else None

    def _run(self, held: list[_Session], read: Read, tries: int = 1) -> Any:
        connector = read.location.connector
        self._raise_if_hopeless(connector)
        # One process can't open a DuckDB file both read-only and not.
        if not held or held[0].connector != connector or held[0].worker.watchdog.given_up.done():
            _release(held)
            self._connect(held, read, retries=True)
        try:
            return self._work(held[0], read)
        except NoAnswer as error:
            if connector:
                self._failures[connector] = error
            raise
        except ConnectionLost:
            _release(held)
            if tries == MAX_TRIES:
                raise
        self._closed.wait(FIRST_PAUSE_SECONDS * tries)
        return self._run(held, read, tries + 1)

    def _work(self, session: _Session, read: Read) -> Any:
        worker, connection = session.worker, session.connection
        if connection is None:
            return self._call(worker, lambda: read.work(None, None), read.seconds, took_too_long(read.seconds))
        table = self._call(worker, lambda: connection.table(read.location), _connect_seconds(read), NoAnswer())
        with self._in_use[id(table.connection)]:
            self._raise_if_hopeless(session.connector)
            return self._call(worker, lambda: read.work(table, connection), read.seconds, took_too_long(read.seconds))

    def _call(self, worker: Worker, work: Callable[[], Any], seconds: float, late: TryLater) -> Any:
        with self._changed:
            self._raise_if_hopeless(None)
            self._busy.add(worker)
        try:
            if (left := self._seconds_left()) < seconds:
                seconds, late = left, TryLater(OUT_OF_TIME, was_tried=True)
            return worker.call(work, seconds, late)
        finally:
            self._busy.discard(worker)

    def _raise_if_hopeless(self, connector: Connector | None) -> None:
        if failure := self._failures.get(connector):
            is_passing = isinstance(failure, TryLater)
            raise TryLater(str(failure), was_tried=False) if is_passing else Unmeasurable(str(failure))
        if self._closed.is_set() or self._seconds_left() <= 0:
            raise TryLater(OUT_OF_TIME, was_tried=False)

    def _connect(self, held: list[_Session], read: Read, *, retries: bool) -> None:
        """Opens a session. One thread connects at a time, so that all know of a refused login before they try."""
        connector = read.location.connector
        with self._connecting:
            self._raise_if_hopeless(connector)
            try:
                session = self._open(read, retries) if connector else _Session(Worker(), None)
            except Unmeasurable as error:
                if retries and connector:
                    self._failures[connector] = error
                raise
        held.append(session)
        with self._changed:
            most = min(session.connection.threads if session.connection else DEFAULT_THREADS, self._most_threads)
            if self._threads[-1] is current_thread():  # After one has bowed out, no more are added.
                self._may_add_thread = len(self._threads) < most
                self._add_thread()

    def _open(self, read: Read, retries: bool) -> _Session:
        started, pause = monotonic(), FIRST_PAUSE_SECONDS
        while True:
            settings: list[Any] = []
            session = _Session(Worker(), read.location.connector)
            try:
                self._call(session.worker, partial(_enter, session, read, settings), _connect_seconds(read), NoAnswer())
                return session
            except BaseException as error:
                session.worker.close()
                if isinstance(error, TryLater):
                    raise
                cause = f"No connection: {cause_without_secrets(error, settings)}"
                cause = str(error) if isinstance(error, Unmeasurable) else cause
                if not (is_lock(error) or is_network_failure(error)):
                    raise Unmeasurable(cause) from None
                patience = LOCK_SECONDS if is_lock(error) else RECONNECT_SECONDS
                if not retries or monotonic() + pause > started + patience:
                    raise TryLater(cause, was_tried=True) from None
            self._closed.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


def _enter(session: _Session, read: Read, settings: list[Any]) -> None:
    assert session.connector
    opened = session.worker.opened
    session.connection = opened.enter_context(session.connector.open(read.resources(opened), settings))
    session.connection.table(read.location)  # Some connect only now.


def _connect_seconds(read: Read) -> float:
    return max(shortly_after(read.query_timeout), MIN_CONNECT_SECONDS)


def _release(held: list[_Session]) -> None:
    if held:
        held.pop().worker.close()
