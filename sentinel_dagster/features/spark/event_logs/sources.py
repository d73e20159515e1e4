"""Finds the files of one application's event log, and opens them as plain bytes."""

import gzip
import io
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any

from ....records.wording import counted, listed
from ..analysis.scope import Scope
from .application import UnreadableLog
from .storage import StorageOptions, locate

MAX_DOWNLOAD_BYTES = 10 * 2**30
HTTP_TIMEOUT = 60

_BUFFER = 2**20
_ROLLED = re.compile(r"events_(\d{1,9})_(.+?)(\.(zstd|lz4|lzf|snappy|gz))?(\.compact)?")
_HISTORY_PAGE = re.compile(r"(.*?)/(?:history|api/v1/applications)/([^/?#]+)(/\d+(?=/|$))?")
_OTHER_CODECS = {b"LZ4Block": "lz4", b"\x82SNAPPY": "snappy", b"ZV\x01": "lzf", b"ZV\x00": "lzf"}

Logs = dict[str, dict[int, str]]
"""The paths of each log's files, by its name and their number."""


@dataclass(frozen=True)
class LogFiles:
    openers: Sequence[Callable[[], IO[bytes]]]
    """In the order in which they were written."""
    gaps: Sequence[str] = ()


@contextmanager
def log_files(location: str, options: StorageOptions, scope: Scope | None = None) -> Iterator[LogFiles]:
    """`location` is a file, a folder or a zip, local or remote, or a History Server's URL for the application.

    A step's `scope` picks its log out of a folder that many applications log to.
    """
    if location.lower().startswith(("http://", "https://")):
        with _downloaded(location) as file:
            yield _in_file(file)
        return
    filesystem, path = locate(location, options)
    if filesystem.isdir(path):
        logs = _logs_among(filesystem.find(path, maxdepth=2))
        if scope and not PurePosixPath(path).name.startswith("eventlog_v2_"):
            logs = _logs_of_step(logs, scope, lambda name: filesystem.modified(name).timestamp())
        yield _one_application(logs, lambda name: filesystem.open(name, "rb"))
        return
    # Spark adds these to the application's id, which may be all that a template knows.
    spellings = (path + codec + state for codec in ("", ".zstd") for state in ("", ".inprogress"))
    with filesystem.open(next(filter(filesystem.exists, spellings), path), "rb") as file:
        yield _in_file(file)


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """Goes by the first bytes, since a download may have any name."""
    stream: Any = _buffered(file)
    start = stream.peek(8)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        import zstandard

        return _buffered(zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))
    if start.startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    for magic, codec in _OTHER_CODECS.items():
        if start.startswith(magic):
            raise UnreadableLog(f"it is compressed with {codec}: set spark.eventLog.compression.codec=zstd")
    plain: IO[bytes] = stream
    return plain


def _buffered(file: Any) -> io.BufferedReader:
    return io.BufferedReader(file, _BUFFER)


def _in_file(file: IO[bytes]) -> LogFiles:
    if file.seekable():
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if is_zip:
            archive = zipfile.ZipFile(file)
            names = [name for name in archive.namelist() if not name.endswith("/")]
            return _one_application(_logs_among(names), archive.open)
    return LogFiles([lambda: file])


def _logs_among(paths: Sequence[str]) -> Logs:
    logs: Logs = {}
    for path in sorted(paths):  # A compacted file sorts after the one that it replaces.
        name = PurePosixPath(path).name
        if rolled := _ROLLED.fullmatch(name):
            logs.setdefault(rolled[2], {})[int(rolled[1])] = path
        elif not name.startswith((".", "appstatus_")):
            logs[name] = {1: path}
    if not logs:
        raise UnreadableLog("it holds no log files")
    return logs


def _logs_of_step(logs: Logs, scope: Scope, modified: Callable[[str], float]) -> Logs:
    own = {name: files for name, files in logs.items() if scope.app_id and name.partition(".")[0] == scope.app_id}
    found = own or {name: files for name, files in logs.items() if modified(files[max(files)]) >= scope.started // 1000}
    if not found:
        raise UnreadableLog("no log in it was written since the step began")
    return found


def _one_application(logs: Logs, open_file: Callable[[str], IO[bytes]]) -> LogFiles:
    files = logs[_last_attempt(list(logs))]
    compacted = max((index for index, path in files.items() if path.endswith(".compact")), default=0)
    gaps = []
    if compacted:
        gaps.append("the History Server compacted the log, which drops finished jobs")
    elif missing := max(files) - len(files):
        gaps.append(f"the rolling log lacks {counted(missing, 'file')}")
    return LogFiles([partial(open_file, files[index]) for index in sorted(files) if index >= compacted], gaps)


def _last_attempt(names: Sequence[str]) -> str:
    """YARN logs each attempt of an application under its own number."""
    attempts = [re.match(r"(application_\d+_\d+)_(\d{1,9})\b", name) for name in names]
    if len({attempt[1] if attempt else name for attempt, name in zip(attempts, names, strict=True)}) > 1:
        raise UnreadableLog(f"it holds {len(names):,} logs ({listed(names, 3)}): name one of them")
    return max((int(attempt[2]) if attempt else 0, name) for attempt, name in zip(attempts, names, strict=True))[1]


@contextmanager
def _downloaded(url: str) -> Iterator[IO[bytes]]:
    """A zip lists its files at its end, so it can't be read as it arrives."""
    import requests

    if "/logs" not in url.partition("/applications/")[2] and (page := _HISTORY_PAGE.match(url)):
        url = f"{page[1]}/api/v1/applications/{page[2]}{page[3] or ''}/logs"
    with tempfile.TemporaryFile() as file:
        try:
            with requests.get(url, stream=True, timeout=HTTP_TIMEOUT) as response:
                if not response.ok:
                    raise UnreadableLog(f"the server answered {response.status_code} {response.reason}")
                for chunk in response.iter_content(_BUFFER):
                    file.write(chunk)
                    if file.tell() > MAX_DOWNLOAD_BYTES:
                        raise UnreadableLog(f"the download is larger than {MAX_DOWNLOAD_BYTES >> 30} GiB")
        except requests.RequestException as error:
            # Its message quotes the URL, secrets and all.
            raise UnreadableLog(f"the request failed ({type(error).__name__})") from None
        file.seek(0)
        yield file
