"""Dagster's real daemon. Only its wait between ticks is shortened."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.machine import free_port

DAEMON = """
from dagster._daemon import cli, sensor

sensor.MIN_INTERVAL_LOOP_TIME = 0.25
cli.main()
"""


@contextmanager
def daemon(project, home, url, **variables):
    """Gives a function that kills it and its code server, with no chance to tidy up. The project reads `HOOK`."""
    command = [sys.executable, "-c", DAEMON, "run", "-f", project]
    environment = {**os.environ, "DAGSTER_HOME": home, "HOOK": url, **variables}
    with subprocess.Popen(command, env=environment, cwd=project.parent, start_new_session=True) as process:
        try:
            yield lambda: os.killpg(process.pid, signal.SIGKILL)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dagster_dev(project, folder, **environment):
    """Runs `dagster dev` on the workspace.yaml in `project`, and gives its address. Its log goes into `folder`."""
    port = free_port()
    command = [
        Path(sys.executable).parent / "dagster",
        "dev",
        "-w",
        "workspace.yaml",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    with (folder / "dev.log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=project, env={**os.environ, **environment}, stdout=log, stderr=log, start_new_session=True
        )
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.send_signal(signal.SIGINT)
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(server.pid, signal.SIGKILL)
            print((folder / "dev.log").read_text()[-5000:])
