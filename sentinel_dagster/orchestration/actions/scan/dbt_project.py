"""Asks dbt for a project's manifest and its selected tables, and leaves nothing in the project's folder."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ....records.wording import printable

_DBT = "from dbt.cli.main import cli; cli(prog_name='dbt')"
_KINDS = ("model", "seed", "snapshot", "source")


@dataclass(frozen=True)
class DbtOptions:
    """The options of dbt's own that a scan takes."""

    project_dir: Path
    profiles_dir: str | None = None
    profile: str | None = None
    target: str | None = None
    select: Sequence[str] = ()
    exclude: Sequence[str] = ()


def selected_nodes(options: DbtOptions) -> tuple[Mapping[str, Any], list[str]]:
    """Gives the manifest for the chosen target, and the unique ids of what is selected."""
    if not (options.project_dir / "dbt_project.yml").is_file():
        raise ValueError(
            f"There is no dbt_project.yml in {options.project_dir}. Run this in a dbt project, or give --project-dir."
        )
    if not (find_spec("dbt") and find_spec("dbt.cli")):
        raise ValueError("dbt Core is not installed here. Install it, and your warehouse's adapter, beside sentinel.")
    given = {"profiles-dir": options.profiles_dir, "profile": options.profile, "target": options.target}
    flags = [f"--{name}={value}" for name, value in given.items() if value]
    flags += [*(f"--select={each}" for each in options.select), *(f"--exclude={each}" for each in options.exclude)]
    flags += [f"--resource-type={kind}" for kind in _KINDS]
    with tempfile.TemporaryDirectory() as folder:
        with suppress(OSError):  # It saves most of the parsing.
            shutil.copy(options.project_dir / "target/partial_parse.msgpack", folder)
        quiet = ["--quiet", "--no-use-colors", "--no-send-anonymous-usage-stats", "--write-json", "--log-format=text"]
        places = [f"--target-path={folder}", f"--log-path={folder}", "--output=json", "--output-keys=unique_id"]
        command = [sys.executable, "-c", _DBT, "ls", *quiet, *places, *flags]
        ran = subprocess.run(command, cwd=options.project_dir, capture_output=True, text=True, errors="replace")
        if ran.returncode:
            raise ValueError(f"dbt could not read the project. {_reason(ran.stdout or ran.stderr)}")
        manifest = json.loads(Path(folder, "manifest.json").read_bytes())
    selected = [json.loads(line)["unique_id"] for line in ran.stdout.splitlines() if line.startswith('{"')]
    if not selected:
        raise ValueError(
            "The selection matches no model or source." if options.select else "The project has no models."
        )
    return manifest, selected


def _reason(output: str) -> str:
    """Gives the start of dbt's error. For a syntax error dbt would go on to quote profiles.yml, passwords and all."""
    said = re.sub(r"(?m)^\d\d:\d\d:\d\d\s+(Encountered an error:)?", "", output)
    lines = [line.strip() for line in re.split(r"-{10,}|Traceback", said)[0].splitlines() if line.strip()]
    return printable(" ".join(lines[:8]))[:600] or "`dbt debug` says why."
