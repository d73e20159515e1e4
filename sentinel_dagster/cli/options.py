"""The options that commands share: one way to name the project and the instance, and --json."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .terminal import reserve_stdout

if TYPE_CHECKING:
    import dagster as dg

    from ..orchestration.definitions.project import Project


def _reserve_if_set(context: click.Context, option: click.Parameter, as_json: bool) -> bool:
    if as_json:
        reserve_stdout()
    return as_json


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_reserve_if_set, help="Print JSON, and nothing else, to stdout."
)


@dataclass(frozen=True)
class CodeLocation:
    """Where the user's definitions are. With neither field set, they are looked for in the working directory."""

    file: Path | None
    module: str | None

    def definitions(self) -> "dg.Definitions":
        from ..orchestration.actions.loading import load_definitions

        _load_dotenv()
        with redirect_stdout(sys.stderr):
            return load_definitions(file=self.file, module=self.module)

    def project(self) -> "Project":
        from ..orchestration.definitions.registry import project_of

        return project_of(self.definitions())

    def assets(self, instance: "dg.DagsterInstance") -> dict[str, "dg.AssetKey"]:
        """Those of the project or, where there is none, all that the instance has seen."""
        from ..orchestration.actions.loading import NoProject, assets_seen

        try:
            return {name: spec.key for name, spec in self.project().specs.items()}
        except NoProject:
            return assets_seen(instance)

    def key(self, instance: "dg.DagsterInstance", name: str) -> "dg.AssetKey":
        """One of `assets`, or an error that suggests the nearest."""
        from ..orchestration.definitions.project import known_name

        assets = self.assets(instance)
        return assets[known_name(name, assets)]


def monitored(project: "Project", key: str) -> str:
    """The name of an asset that has our checks."""
    name = project.name(key)
    if name not in project.policies:
        raise ValueError(f"The asset {name!r} has no sentinel checks.")
    return name


def project_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds -f and -m, and passes them on as `location: CodeLocation`."""

    @click.option(
        "-f",
        "--python-file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The file that holds your definitions. Default: the project in this folder.",
    )
    @click.option("-m", "--module-name", metavar="MODULE", help="The module that holds your definitions.")
    @wraps(command)
    def located(python_file: Path | None, module_name: str | None, **options: Any) -> None:
        if python_file and module_name:
            raise click.UsageError("Give -f or -m, not both.")
        command(location=CodeLocation(python_file, module_name), **options)

    return located


def open_instance() -> "dg.DagsterInstance":
    """The instance that DAGSTER_HOME names, closed when the command ends. Call it before loading the project."""
    _load_dotenv()
    home = os.environ.get("DAGSTER_HOME")
    if not home:
        raise click.ClickException(
            "DAGSTER_HOME is not set, so there is no history to read. "
            "Set it to the folder that your Dagster deployment uses, the one with dagster.yaml."
        )
    folder = Path(home).expanduser().resolve()
    if not folder.is_dir():
        raise click.ClickException(f"DAGSTER_HOME is {home!r}, which is not a folder.")

    from ..orchestration.actions.loading import load_instance

    return click.get_current_context().with_resource(load_instance(folder))


def _load_dotenv() -> None:
    """Dagster's own commands read ./.env, so projects keep DAGSTER_HOME and their secrets there."""
    from dotenv import load_dotenv

    load_dotenv(".env")
