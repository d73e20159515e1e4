"""Defines `sentinel report`, which writes the health page."""

from functools import partial
from pathlib import Path

import click

from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, with_progress

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("-o", "--output", type=_FILE, default="sentinel-report.html", show_default=True, help="What to write.")
@click.option("--batches", type=click.IntRange(1, 1000), metavar="N", help="How many of each asset. Default: 60.")
@project_options
@json_option
def command(output: Path, batches: int | None, location: CodeLocation, as_json: bool) -> None:
    """Write open incidents, lineage and every asset's charts to one HTML page that needs no network."""
    instance, project = open_instance(), location.project()

    from ...orchestration.actions.report_job import BATCHES, write_report

    snapshot = write_report(instance, project, output, batches or BATCHES, partial(with_progress, "Reading"))
    if as_json:
        show_json({"path": str(output.resolve()), "assets": len(snapshot.assets), "incidents": len(snapshot.incidents)})
    else:
        show(f"{snapshot.headline}. Wrote {output}")
