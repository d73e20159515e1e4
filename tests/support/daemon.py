"""Dagster's real daemon. Only its wait between ticks is shortened."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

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
