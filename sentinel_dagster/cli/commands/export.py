"""Defines `sentinel export`, which writes the history as tables, or what was learned as dbt tests."""

from pathlib import Path
from typing import Any, Literal

import click

from ...records.heavy_imports import require
from ...records.wording import counted
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, table, with_progress


@click.command()
@click.option("-o", "--output", required=True, metavar="FOLDER", help="A local folder, made if need be.")
@click.option("--format", "form", type=click.Choice(["parquet", "delta", "dbt"]), default="parquet", show_default=True)
@click.option("--asset", "names", multiple=True, metavar="KEY", help="Only this asset. May be repeated.")
@project_options
@json_option
def command(
    output: str, form: Literal["parquet", "delta", "dbt"], names: tuple[str, ...], location: CodeLocation, as_json: bool
) -> None:
    """Write every batch, its columns' metrics and its findings as three tables, replacing an earlier export.

    With --format dbt, write the learned keys, references and totals as tests, into a folder such as tests/sentinel.
    """
    if "://" in output or Path(output).is_file():
        raise click.BadParameter(f"{output!r} is not a local folder.", param_hint="--output")
    if form == "delta":
        require("deltalake", extra="delta")
    instance = open_instance()
    if form == "dbt":
        return _export_tests(instance, location, names, Path(output), as_json)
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
    return None


def _export_tests(instance: Any, location: CodeLocation, names: tuple[str, ...], folder: Path, as_json: bool) -> None:
    from ...orchestration.actions.export_tests import learned_tests, write_tests

    project = location.project()
    if not project.dbt_nodes:
        raise click.ClickException("This project has no dbt assets, so there are no dbt tests to write.")
    assets = list(map(project.name, names)) or list(project.policies)
    paths = write_tests(learned_tests(instance, project, with_progress("Reading", assets)), folder)
    if as_json:
        show_json({"tests": list(map(str, paths))})
    else:
        show(f"Wrote {counted(len(paths), 'test')} to {folder}." if paths else "No rule has held for three builds yet.")
