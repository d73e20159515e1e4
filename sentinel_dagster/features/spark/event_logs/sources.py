"""Finds the files of one application's event log, and opens them as plain bytes."""

import gzip
import io
import posixpath
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast
from urllib.parse import unquote

from fsspec.core import url_to_fs
from zstandard import ZstdDecompressor

from ....records.wording import counted, listed
from .application import StepScope, UnreadableLog

MAX_DOWNLOAD_BYTES = 10 * 2**30
HTTP_TIMEOUT = 60

_BUFFER = 2**20
_ROLLED = re.compile(r"events_(\d{1,9})_(.+?)(\.(zstd|lz4|lzf|snappy|gz))?(\.compact)?")
_DATABRICKS = re.compile(r"eventlog(-\d{4}-\d\d-\d\d--\d\d-\d\d)?(\.gz|\.zstd)?")
_HISTORY_PAGE = re.compile(r"(.*?)/(?:history|api/v1/applications)/([^/?#]+)(/\d+(?=/|$))?")
_OTHER_CODECS = {b"LZ4Block": "lz4", b"\x82SNAPPY": "snappy", b"ZV\x01": "lzf", b"ZV\x00": "lzf"}

StorageOptions = Mapping[str, Any]
Logs = dict[str, dict[int, str]]
"""The paths of each log's files, by the log's name and then by the file's number."""
LogFiles = tuple[list[Callable[[], IO[bytes]]], list[str]]
"""An opener for each file of one log, oldest first, and a clause for each way in which files are missing."""


def locate(location: str, options: StorageOptions) -> tuple[Any, str]:
    """Gives the fsspec file system of a path or URL, and the path within it."""
    # A cached instance would remember its listings, and miss a log that has grown.
    url = unquote(location) if location.startswith("file:") else location
    return cast(tuple[Any, str], url_to_fs(url, skip_instance_cache=True, **options))


@contextmanager
def log_files(location: str, options: StorageOptions, scope: StepScope | None = None) -> Iterator[LogFiles]:
    """Finds the files at a `location`: a file, a folder or a zip, local or remote, or a History Server's URL.

    A step's `scope` picks its log out of a folder that many applications log to.
    """
    if location.lower().startswith(("http://", "https://")):
        with _downloaded(location) as file:
            yield _in_file(file)
        return
    filesystem, path = locate(location, options)
    if filesystem.isfile(path):
        with filesystem.open(path, "rb") as file:
            yield _in_file(file)
        return
    folder, name = posixpath.split(path)
    if filesystem.isdir(path):
        logs = _logs_among(filesystem.find(path, maxdepth=3))
        if scope and not name.startswith("eventlog_v2_"):
            logs = _logs_of_step(logs, scope, lambda file: filesystem.modified(file).timestamp())
    else:  # A template knows only the application's id. Spark adds endings to it, or makes a folder.
        similar = [*filesystem.glob(f"{path}*"), *filesystem.glob(f"{folder}/eventlog_v2_{name}*/*")]
        if not (logs := _logs_of_application(_logs_among(similar), name)):
            raise FileNotFoundError(path)
    yield _one_application(logs, lambda file: filesystem.open(file, "rb"))


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """Opens a file as plain bytes. Its first bytes tell the codec, since a download may have any name."""
    stream: Any = io.BufferedReader(cast(Any, file), _BUFFER)
    start = stream.peek(8)
    for magic, codec in _OTHER_CODECS.items():
        if start.startswith(magic):
            raise UnreadableLog(f"it is compressed with {codec}: set spark.eventLog.compression.codec=zstd")
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        stream = ZstdDecompressor().stream_reader(stream, read_across_frames=True)
        return io.BufferedReader(stream, _BUFFER)
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream) if start.startswith(b"\x1f\x8b") else stream)


def _in_file(file: IO[bytes]) -> LogFiles:
    if file.seekable():
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        if is_zip:
            archive = zipfile.ZipFile(file)
            names = [name for name in archive.namelist() if not name.endswith("/")]
            return _one_application(_logs_among(names), archive.open)
    return [lambda: file], []


def _logs_among(paths: Sequence[str]) -> Logs:
    logs: Logs = {}
    databricks: dict[str, dict[str, str]] = {}
    for path in sorted(paths):  # A compacted file sorts after the one that it replaces.
        folder, name = posixpath.split(path)
        if rolled := _ROLLED.fullmatch(name):
            logs.setdefault(rolled[2], {})[int(rolled[1])] = path
        elif rolled := _DATABRICKS.fullmatch(name):
            databricks.setdefault(folder, {})[rolled[1] or "current"] = path  # A date sorts before the word.
        elif not name.startswith((".", "appstatus_")):
            logs[name] = {1: path}
    for folder, files in databricks.items():
        logs[f"{posixpath.basename(folder)}/eventlog"] = {n: files[at] for n, at in enumerate(sorted(files), 1)}
    return logs


def _logs_of_application(logs: Logs, app_id: str) -> Logs:
    return {name: files for name, files in logs.items() if re.match(rf"{re.escape(app_id)}(_\d+)?(\.|$)", name)}


def _logs_of_step(logs: Logs, scope: StepScope, modified: Callable[[str], float]) -> Logs:
    own = _logs_of_application(logs, scope.app_id) if scope.app_id else {}
    found = own or {name: files for name, files in logs.items() if modified(files[max(files)]) >= scope.started // 1000}
    if not found:
        raise UnreadableLog("no log in it was written since the step began")
    return found


def _one_application(logs: Logs, open_file: Callable[[str], IO[bytes]]) -> LogFiles:
    if not logs:
        raise UnreadableLog("it holds no log files")
    files = logs[_last_attempt(list(logs))]
    compacted = max((index for index, path in files.items() if path.endswith(".compact")), default=0)
    gaps = []
    if compacted:
        gaps.append("the History Server compacted the log, which drops finished jobs")
    elif missing := max(files) - len(files):
        gaps.append(f"the rolling log lacks {counted(missing, 'file')}")
    return [partial(open_file, files[index]) for index in sorted(files) if index >= compacted], gaps


def _last_attempt(names: Sequence[str]) -> str:
    """Picks the log of the last attempt, as YARN logs each apart. It refuses logs of several applications."""
    attempts = [re.match(r"(application_\d+_\d+)_(\d{1,9})\b", name) for name in names]
    if len({attempt[1] if attempt else name for attempt, name in zip(attempts, names, strict=True)}) > 1:
        raise UnreadableLog(f"it holds {len(names):,} logs ({listed(names, 3)}): name one of them")
    return max((int(attempt[2]) if attempt else 0, name) for attempt, name in zip(attempts, names, strict=True))[1]


@contextmanager
def _downloaded(url: str) -> Iterator[IO[bytes]]:
    """Downloads a log to a temporary file, since a zip can't be read as it arrives."""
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
