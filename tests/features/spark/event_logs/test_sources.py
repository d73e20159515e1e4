import gzip
import json
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import zstandard

from sentinel_dagster.features.spark.event_logs import sources
from sentinel_dagster.features.spark.event_logs.application import UnreadableLog
from sentinel_dagster.features.spark.event_logs.event_log import read_log
from tests.support.spark_logs import healthy, skewed

LOG = skewed()


def in_frames(lines):
    """Spark starts a new zstd frame at each flush."""
    return b"".join(map(zstandard.compress, lines))


def rolled(folder, lines=None):
    """A file for each line, so that file 10 must sort after file 9."""
    folder = folder / "eventlog_v2_app-1"
    folder.mkdir(parents=True)
    for number, line in enumerate(lines or LOG.lines(), 1):
        (folder / f"events_{number}_app-1.zstd").write_bytes(in_frames([line]))
    (folder / "appstatus_app-1").touch()
    (folder / ".appstatus_app-1.crc").write_bytes(b"crc\0")
    return folder


def zipped(path, files):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return str(path)


@contextmanager
def serving(folder):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def expected(tmp_path):
    return read_log(LOG.write(tmp_path / "plain"))


@pytest.mark.parametrize(
    "content",
    [
        in_frames(LOG.lines()),
        gzip.compress(LOG.bytes()),
        b"\xef\xbb\xbf" + LOG.bytes().replace(b"\n", b"\r\n\r\n"),
        LOG.bytes().rstrip(),
        LOG.bytes().replace(b'{"Event"', b'{"first": 1, "Event"'),
    ],
    ids=["zstd", "gzip", "saved on Windows", "no last line break", "keys reordered"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, expected, content):
    (tmp_path / "any name").write_bytes(content)

    assert read_log(str(tmp_path / "any name")) == expected
    assert read_log((tmp_path / "any name").as_uri()) == expected


def test_a_rolling_folder_its_parent_and_its_zip_read_the_same(tmp_path, expected):
    folder = rolled(tmp_path / "logs")
    archive = zipped(tmp_path / "logs.zip", {f"{folder.name}/{f.name}": f.read_bytes() for f in folder.iterdir()})

    assert read_log(str(folder)) == read_log(str(folder.parent)) == read_log(archive) == expected


def test_a_path_finds_the_endings_that_spark_adds(tmp_path, expected):
    (tmp_path / "app-1.zstd.inprogress").write_bytes(in_frames(LOG.lines()))

    assert read_log(str(tmp_path / "app-1")) == expected


def test_an_applications_id_finds_its_rolling_folder_and_not_that_of_a_longer_id(tmp_path, expected):
    rolled(tmp_path)
    healthy().write(tmp_path / "app-10")
    (tmp_path / "eventlog_v2_app-11").mkdir()
    healthy().write(tmp_path / "eventlog_v2_app-11" / "events_1_app-11")

    assert read_log(str(tmp_path / "app-1")) == expected


def test_of_a_yarn_applications_attempts_the_last_is_read(tmp_path, expected):
    attempts = {"application_1_0001_9": healthy().bytes(), "application_1_0001_10": LOG.bytes()}

    assert read_log(zipped(tmp_path / "logs.zip", attempts)) == expected


def test_a_missing_or_compacted_part_of_a_rolling_log_is_a_gap(tmp_path):
    folder = rolled(tmp_path)
    (folder / "events_3_app-1.zstd").unlink()
    assert read_log(str(folder)).gaps == ["the rolling log lacks 1 file"]

    (folder / "events_4_app-1.zstd.compact").write_bytes(in_frames(LOG.lines()[:4]))
    assert read_log(str(folder)).gaps == ["the History Server compacted the log, which drops finished jobs"]


def test_a_folder_of_several_applications_is_refused_with_their_names(tmp_path):
    LOG.write(tmp_path / "app-1")
    LOG.write(tmp_path / "app-2")

    with pytest.raises(UnreadableLog, match=r"it holds 2 logs \(app-1 and app-2\): name one of them"):
        read_log(str(tmp_path))


@pytest.mark.parametrize(
    "page", ["history/app-1/stages/", "history/app-1", "api/v1/applications/app-1", "api/v1/applications/app-1/logs"]
)
def test_any_history_server_address_of_the_application_gives_its_log(tmp_path, expected, page):
    zipped(tmp_path / "spark/api/v1/applications/app-1/logs", {"app-1": LOG.bytes()})

    with serving(tmp_path) as host:
        assert read_log(f"http://{host}/spark/{page}") == expected


def test_a_failed_download_names_the_cause_and_no_secret(tmp_path, monkeypatch):
    LOG.write(tmp_path / "log")
    monkeypatch.setattr(sources, "MAX_DOWNLOAD_BYTES", 100)

    with serving(tmp_path) as host:
        with pytest.raises(UnreadableLog, match="the server answered 404") as refusal:
            read_log(f"http://ada:hunter2@{host}/history/app-9?token=hunter2")
        with pytest.raises(UnreadableLog, match="the download is larger than"):
            read_log(f"http://{host}/log")
    assert "hunter2" not in str(refusal.value)


def test_an_application_id_finds_sparks_default_rolling_folder_and_no_other_applications(tmp_path, expected):
    rolled(tmp_path / "logs")
    healthy(app_id="app-10").write(tmp_path / "logs/app-10")

    assert read_log(str(tmp_path / "logs/app-1")) == expected
    with pytest.raises(UnreadableLog, match="there is no such file or folder"):
        read_log(str(tmp_path / "logs/app-"))


def rolled_by_databricks(cluster, context="8123"):
    """Each file opens with Databricks' own event, which replaces Spark's first. The newest has no date."""
    folder = cluster / "0301-0945-abc_10_0_0_1" / context
    folder.mkdir(parents=True)
    lines, names = LOG.lines()[1:], ["eventlog-2025-03-01--09-45.gz", "eventlog-2025-03-01--10-00.gz", "eventlog"]
    for number, (name, part) in enumerate(zip(names, (lines[:4], lines[4:8], lines[8:]), strict=True)):
        first = {"Event": "DBCEventLoggingListenerMetadata", "Spark Version": "4.0.0", "Rollover Number": number}
        content = b"".join([json.dumps(first).encode(), b"\n", *part])
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder


def test_databricks_rolled_files_are_one_log_and_a_missing_one_is_a_gap(tmp_path, expected):
    folder = rolled_by_databricks(tmp_path / "eventlog")
    archive = zipped(tmp_path / "logs.zip", {file.name: file.read_bytes() for file in folder.iterdir()})
    assert read_log(str(folder)) == read_log(str(tmp_path / "eventlog")) == read_log(archive) == expected

    (folder / "eventlog-2025-03-01--10-00.gz").unlink()
    assert "the rolling log lacks 1 file" in read_log(str(folder)).gaps


def test_two_starts_of_a_databricks_cluster_are_not_mixed(tmp_path):
    rolled_by_databricks(tmp_path, "1")
    rolled_by_databricks(tmp_path, "2")

    with pytest.raises(UnreadableLog, match=r"2 logs \(1/eventlog and 2/eventlog\)"):
        read_log(str(tmp_path))
