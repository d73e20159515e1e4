"""Runs the installed `sentinel` command, as a user would."""

import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path

ENTRY_POINT = Path(sysconfig.get_path("scripts")) / "sentinel"

# Importing these is most of a command's time. None of them starts a thread on import, so a fork is safe.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        "pytest",
        "dagster",
        "dagster._core.storage.sqlite_storage",
        "alembic.command",
        "pandas",
        "polars",
        "scipy.special",
    ]
)


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """Fails unless stdout is JSON and nothing else."""
        return json.loads(self.stdout)


def sentinel(*arguments, home=None, cwd=None, env=None, fresh=False):
    """`home` is DAGSTER_HOME, which is unset otherwise. No command may end in a traceback.

    The script runs in a process of its own, which has the large libraries imported already unless it is `fresh`.
    """
    command = [str(part) for part in (ENTRY_POINT, *arguments)]
    environment = {**os.environ, **(env or {}), **({"DAGSTER_HOME": str(home)} if home else {})}
    done = (_fresh if fresh else _forked)(command, cwd or Path.cwd(), environment)
    assert "--traceback" in arguments or "Traceback (most recent call last)" not in done.stderr, done.stderr
    return done


def _fresh(command, cwd, environment):
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, check=False)
    return Outcome(done.returncode, done.stdout, done.stderr)


def _forked(command, cwd, environment):
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = _FORKS.Process(target=_run_script, args=(command, cwd, environment, outputs))
        process.start()
        process.join()
        return Outcome(process.exitcode, *(path.read_text() for path in outputs))


def _run_script(command, cwd, environment, outputs):
    for descriptor, path in enumerate(outputs, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")
