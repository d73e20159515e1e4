"""Defines `sentinel export`, which writes the history as tables."""

from pathlib import Path
from typing import Literal

import click

from ...records.heavy_imports import require
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, table, with_progress


@click.command()
@click.option("-o", "--output", required=True, metavar="FOLDER", help="A local folder, made if need be.")
@click.option("--format", "form", type=click.Choice(["parquet", "delta"]), default="parquet", show_default=True)
@click.option("--asset", "names", multiple=True, metavar="KEY", help="Only this asset. May be repeated.")
@project_options
@json_option
def command(
    output: str, form: Literal["parquet", "delta"], names: tuple[str, ...], location: CodeLocation, as_json: bool
) -> None:
    """Write every batch, its columns' metrics and its findings as three tables, replacing an earlier export."""
    if "://" in output or Path(output).is_file():
        raise click.BadParameter(f"{output!r} is not a local folder.", param_hint="--output")
    if form == "delta":
        require("deltalake", extra="delta")
    instance = open_instance()
    assets = location.assets(instance)

    from ...orchestration.actions.export import history_tables, write
    from ...orchestration.definitions.project import known_name

    keys = [assets[name] for name in dict.fromkeys(known_name(name, assets) for name in names) or assets]
    tables = history_tables(instance, with_progress("Reading", keys))
    paths = write(tables, Path(output), form)
    if as_json:
        show_json({"tables": {name: {"path": str(paths[name]), "rows": tables[name].height} for name in tables}})
    else:
        show(table("Wrote", "Rows", rows=([paths[n], f"{tables[n].height:,}"] for n in tables), numbers=["Rows"]))
