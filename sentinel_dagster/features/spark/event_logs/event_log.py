"""Streams an event log, one line at a time."""

import json
import re
import zlib
from collections.abc import Iterator
from typing import IO
from zipfile import BadZipFile

from pydantic_core import from_json
from zstandard import ZstdError

from ....records.wording import cause, counted, without_secrets
from .application import Application, StepScope, UnreadableLog
from .replay import MALFORMED, QUERY_START, TASK_END, Replay
from .sources import StorageOptions, decompressed, log_files

MAX_LINE_BYTES = 16 * 2**20

_MAX_LINES_BEFORE_FIRST_EVENT = 20
"""The most lines without a Spark event after which a file is refused as no event log."""
_KIND = re.compile(rb'\{\s?"Event"\s?:\s?"([\w.$]+)"')
_BROKEN_STREAM = (ZstdError, zlib.error, EOFError, BadZipFile)


def read_log(location: str, options: StorageOptions | None = None, scope: StepScope | None = None) -> Application:
    """Reads a log, or raises `UnreadableLog`. A damaged one is read as far as it can be, and its `gaps` say so."""
    if not location.strip():  # As from a variable that isn't set. It would be taken for the current folder.
        raise UnreadableLog("The path of the Spark event log is empty.")
    reader = _Reader()
    try:
        with log_files(location, options or {}, scope) as (openers, missing):
            for open_file in openers:
                with open_file() as file:
                    reader.read(file)
        return reader.application(missing)
    except UnreadableLog as error:
        problem = str(error)
    except FileNotFoundError:
        problem = "there is no such file or folder"
    except (OSError, NotImplementedError, RuntimeError, *_BROKEN_STREAM) as error:
        problem = cause(error)
    raise UnreadableLog(f"Can't read {without_secrets(location)} as a Spark event log: {problem}.")


class _Reader:
    """Feeds lines to a `Replay`, and counts those that are lost."""

    def __init__(self) -> None:
        self._replay = Replay()
        self._lines = 0
        self._is_spark_log = False
        self._problems: dict[str, tuple[int, int]] = {}
        """The number of lost lines and the first one's number, for each reason why lines were lost."""
        self._broken: str | None = None

    def read(self, file: IO[bytes]) -> None:
        try:
            for line in _lines(decompressed(file)):
                self._lines += 1
                if not line.isspace():
                    self._read_line(line)
        except _BROKEN_STREAM:
            self._broken = f"the compressed data is damaged after line {self._lines:,}"

    def application(self, missing: list[str]) -> Application:
        if not self._is_spark_log:
            raise UnreadableLog(self._broken or ("it holds no Spark events" if self._problems else "it is empty"))
        application = self._replay.application()
        lost = [
            f"line {first:,} is {problem}" + (f", like {counted(count - 1, 'other')}" if count > 1 else "")
            for problem, (count, first) in self._problems.items()
        ]
        application.gaps[:0] = [*missing, *filter(None, [self._broken]), *lost]
        return application

    def _read_line(self, line: bytes) -> None:
        # Spark writes the kind first, so that the lines which we have no use for need no parsing.
        kind = match[1].decode() if (match := _KIND.match(line)) else None
        if kind and kind not in self._replay.handlers:
            self._is_spark_log |= "SparkListener" in kind
        elif len(line) > MAX_LINE_BYTES:
            if not (kind or self._is_spark_log):
                raise UnreadableLog("it holds no Spark events")
            self._count_lost_line(kind, f"longer than {MAX_LINE_BYTES >> 20} MiB")
        else:
            self._parse(kind, line)

    def _parse(self, kind: str | None, line: bytes) -> None:
        try:
            # `from_json` is the faster, but refuses the depth that plans reach.
            event = from_json(line, cache_strings="keys") if kind == TASK_END else json.loads(line)
            kind = str(event["Event"])
            self._is_spark_log |= "SparkListener" in kind
            if handle := self._replay.handlers.get(kind):
                handle(event)
        except UnreadableLog:
            raise
        except MALFORMED:
            self._count_lost_line(kind, "damaged" if line.endswith(b"\n") else "cut short")

    def _count_lost_line(self, kind: str | None, problem: str) -> None:
        if kind == QUERY_START:
            return  # No budget rests on a plan, and lineage notices the jobs that lack theirs.
        count, first = self._problems.get(problem, (0, self._lines))
        self._problems[problem] = (count + 1, first)
        if not self._is_spark_log and count >= _MAX_LINES_BEFORE_FIRST_EVENT:
            raise UnreadableLog("it holds no Spark events")


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Yields each line of a stream, and only the start of one that is over the limit."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        yield line
        while len(line) > MAX_LINE_BYTES and not line.endswith(b"\n"):
            line = stream.readline(MAX_LINE_BYTES + 1)
