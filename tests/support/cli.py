"""Runs the installed `sentinel` command, as a user would."""

import json
import os
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

ENTRY_POINT = Path(sysconfig.get_path("scripts")) / "sentinel"


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """Fails unless stdout is JSON and nothing else."""
        return json.loads(self.stdout)


def sentinel(*arguments, home=None, cwd=None, env=None):
    """`home` is DAGSTER_HOME, which is unset otherwise. No command may end in a traceback."""
    environment = {**os.environ, **(env or {}), **({"DAGSTER_HOME": str(home)} if home else {})}
    done = subprocess.run(
        [ENTRY_POINT, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=environment, check=False
    )
    assert "--traceback" in arguments or "Traceback (most recent call last)" not in done.stderr, done.stderr
    return Outcome(done.returncode, done.stdout, done.stderr)
