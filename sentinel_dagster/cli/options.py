"""Defines the options that commands share, and opens the project and the instance that they name."""

import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from functools import reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click
from dotenv import load_dotenv

from .terminal import reserve_stdout

if TYPE_CHECKING:
    import dagster as dg

    from ..orchestration.definitions.project import Project


Command = Callable[..., None]

json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    callback=lambda _context, _option, given: given and bool(reserve_stdout()),
    help="Print JSON, and nothing else, to stdout.",
)


@dataclass(frozen=True)
class CodeLocation:
    """The place of the user's definitions. With no file and no module, it is the working directory's project."""

    python_file: Path | None
    module_name: str | None
    location: str | None

    def __post_init__(self) -> None:
        if self.python_file and self.module_name:
            raise click.UsageError("Give -f or -m, not both.")

    def project(self) -> "Project":
        from ..orchestration.actions.loading import load_project

        load_dotenv(".env")
        with redirect_stdout(sys.stderr):
            return load_project(file=self.python_file, module=self.module_name, location=self.location)

    def assets(self, instance: "dg.DagsterInstance") -> dict[str, "dg.AssetKey"]:
        """Lists the project's assets or, where there is no project, all that the instance has seen."""
        from ..orchestration.actions.loading import NoProject, assets_seen

        try:
            return {name: spec.key for name, spec in self.project().specs.items()}
        except NoProject:
            return assets_seen(instance)

    def key(self, instance: "dg.DagsterInstance", name: str) -> "dg.AssetKey":
        """Finds an asset's key, or raises an error that suggests the nearest name."""
        from ..orchestration.definitions.project import known_name

        assets = self.assets(instance)
        return assets[known_name(name, assets)]


def monitored(project: "Project", key: str) -> str:
    """Gives an asset's name, and raises if it has none of our checks."""
    name = project.name(key)
    if name not in project.policies:
        raise ValueError(f"The asset {name!r} has no sentinel checks.")
    return name


def option_group(name: str, record: Any, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Makes a decorator that adds options to a command, and passes them as one dataclass in the argument `name`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def grouped(**values: Any) -> None:
            values[name] = record(*(values.pop(field.name) for field in fields(record)))
            command(**values)

        return reduce(lambda inner, option: option(inner), reversed(options), cast(Command, grouped))

    return decorate


project_options = option_group(
    "location",
    CodeLocation,
    click.option(
        "-f",
        "--python-file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="The file that holds your definitions. Default: the project in this folder.",
    ),
    click.option("-m", "--module-name", metavar="MODULE", help="The module that holds your definitions."),
    click.option("-l", "--location", metavar="NAME", help="Which code location, where several are monitored."),
)


def open_instance() -> "dg.DagsterInstance":
    """Opens the instance in DAGSTER_HOME until the command ends. Call it before loading the project."""
    load_dotenv(".env")  # As Dagster's own commands do.
    home = os.environ.get("DAGSTER_HOME")
    if not home:
        raise ValueError(
            "DAGSTER_HOME is not set, so there is no history to read. "
            "Set it to the folder that your Dagster deployment uses, the one with dagster.yaml."
        )
    folder = Path(home).expanduser().resolve()
    if not folder.is_dir():
        raise ValueError(f"DAGSTER_HOME is {home!r}, which is not a folder.")

    from ..orchestration.actions.loading import load_instance

    return click.get_current_context().with_resource(load_instance(folder))
