"""`sentinel report`."""

from pathlib import Path

import click

from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import show, show_json, with_progress


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="sentinel-report.html",
    show_default=True,
    help="The page to write.",
)
@click.option("--batches", type=click.IntRange(1, 1000), metavar="N", help="How many of each asset. Default: 60.")
@project_options
@json_option
def command(output: Path, batches: int | None, location: CodeLocation, as_json: bool) -> None:
    """Write open incidents, lineage and every asset's charts to one HTML page that needs no network."""
    instance, project = open_instance(), location.project()

    from ...orchestration.actions.report_job import BATCHES
    from ...orchestration.actions.snapshot import snapshot_of
    from ...report.health_page import headline, health_page
    from ...report.html import save

    snapshot = snapshot_of(
        instance,
        project,
        batches=batches or BATCHES,
        for_charts=True,
        progress=lambda names: with_progress(names, len(names), "Reading"),
    )
    save(health_page(snapshot), output)
    if as_json:
        show_json({"path": str(output.resolve()), "assets": len(snapshot.assets), "incidents": len(snapshot.incidents)})
    else:
        show(f"{headline(snapshot)}. Wrote {output}")
