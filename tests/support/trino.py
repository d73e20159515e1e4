"""A real Trino server, from the conda environment that `.ci/trino` installs."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support.machine import free_port, wait_for

SETTINGS = """
coordinator=true
node.environment=test
node.internal-address=127.0.0.1
node.bind-ip=127.0.0.1
http-server.http.port={port}
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:{port}
web-ui.enabled=false
task.concurrency=2
query.max-history=5
"""


@contextmanager
def trino_server(folder):
    """The port of a server whose catalog `memory` keeps its tables in memory."""
    prefix, port = Path(os.environ["SENTINEL_TEST_TRINO"]), free_port()
    home = prefix / "opt/trino-server"
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "etc/config.properties").write_text(SETTINGS.format(port=port))
    (folder / "etc/catalog/memory.properties").write_text("connector.name=memory\n")
    (folder / "plugin").mkdir()
    (folder / "plugin/memory").symlink_to(home / "plugin/memory")  # The other plugins would take a minute to load.
    options = ["-Xmx1500m", "-XX:TieredStopAtLevel=1", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"]
    command = [prefix / "bin/java", *options, "-Dconfig=etc/config.properties", "-cp", home / "lib/*"]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen([*command, "io.trino.server.TrinoServer"], cwd=folder, stdout=log, stderr=log)

    def has_started():
        assert server.poll() is None, (folder / "log").read_text()[-3000:]
        try:
            return requests.get(f"http://127.0.0.1:{port}/v1/info", timeout=30).json()["starting"] is False
        except requests.RequestException:
            return False

    try:
        wait_for(has_started, 400)
        yield port
    finally:
        server.kill()
        server.wait()
