"""Defines `sentinel scan`, which finds the bad days in the past of a dbt project's tables."""

import sys
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import click

from ...records.scan import Scan, in_bytes
from ...records.spending import GIB
from ...records.wording import counted, listed
from ..options import json_option
from ..terminal import finding_json, severity_text, show, show_json, show_on_stderr, table, text, with_progress

COSTLY_BYTES = GIB
MAX_SHOWN = 20

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True)
_POSITIVE = click.FloatRange(min=0, min_open=True)


@click.command()
@click.option("-s", "--select", multiple=True, metavar="NODES", help="As in dbt. The sources that they read are added.")
@click.option("--exclude", multiple=True, metavar="NODES", help="As in dbt.")
@click.option("-t", "--target", metavar="NAME", help="As in dbt.")
@click.option("--profile", metavar="NAME", help="As in dbt.")
@click.option("--profiles-dir", type=_FOLDER, help="As in dbt.")
@click.option("--project-dir", type=_FOLDER, default=".", envvar="DBT_PROJECT_DIR", help="As in dbt.")
@click.option("--max-gb", type=_POSITIVE, default=100, show_default=True, help="The most GiB that the scan may read.")
@click.option("--max-minutes", type=_POSITIVE, default=60, show_default=True, help="The most time for its queries.")
@click.option("-y", "--yes", is_flag=True, help="Don't ask before reading more than 1 GiB.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page to this file.")
@json_option
def command(
    project_dir: str, max_gb: float, max_minutes: float, yes: bool, html: Path | None, as_json: bool, **dbt: Any
) -> None:
    """Read a dbt project's models and sources through its profile, and list their bad days, keys and references.

    It needs no Dagster code, and it stores and sends nothing.
    """
    show_on_stderr("Asking dbt for the project's tables.")

    from ...orchestration.actions.scan.dbt_project import DbtOptions
    from ...orchestration.actions.scan.running import scan
    from ...orchestration.actions.scan.survey import Allowance

    options, announce = DbtOptions(Path(project_dir), **dbt), partial(_announce, int(max_gb * GIB), yes)
    found = scan(options, Allowance(max_gb, max_minutes), progress=with_progress, announce=announce)
    if not found.read:
        raise ValueError("\n".join([f"{found.headline}.", *found.caveats]))
    show_json(_json(found)) if as_json else _show(found)
    if html:
        from ...report.pages import save, scan_page

        save(scan_page(found), html)
        show_on_stderr(f"Wrote {html}")


def _announce(most: int, yes: bool, sizes: Mapping[str, int]) -> None:
    """Says what will be read. A costly scan goes on only with a person's consent."""
    total = min(sum(sizes.values()), most)
    if sizes:
        show_on_stderr(f"Reading {counted(len(sizes), 'table')}, about {in_bytes(total)}.")
    if total > COSTLY_BYTES:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
        show_on_stderr(f"The largest: {listed(f'{name} ({in_bytes(sizes[name])})' for name in largest)}.")
        show_on_stderr(f"Of a table too large to scan, the recent days are read. The scan stops at {in_bytes(most)}.")
        if not (yes or sys.stdin.isatty()):
            raise ValueError("Nothing was read. Give --yes to read so much, or --select to read less.")
        if not yes:
            click.confirm("Go on?", abort=True, err=True)


def _json(found: Scan) -> dict[str, object]:
    return {
        "tables_read": found.read,
        "bytes": found.bytes,
        "bad_days": [
            {"table": f.table, "days": f.days, "findings": list(map(finding_json, f.findings)), "symptoms": f.symptoms}
            for f in found.bad_days
        ],
        "rules": list(map(asdict, found.rules)),
        "left_out": [{"tables": tables, "reason": reason} for reason, tables in found.gaps.items()],
    }


def _show(found: Scan) -> None:
    show("", text(found.headline, "bold"))
    for fault in found.bad_days[:MAX_SHOWN]:
        show("", severity_text(fault.findings[0].severity) + text(f" {fault.table}", "bold"))
        show(*(f"  {finding.message}" for finding in fault.findings[:3]))
        if fault.symptoms:
            show(text(f"  It also shows in {listed(fault.symptoms)}.", "dim"))
    if left_out := len(found.bad_days[MAX_SHOWN:]):
        show("", f"And {left_out:,} more, which --html and --json list.")
    if found.nearly:
        rows = ([rule.table, rule.text, rule.exceptions] for rule in found.nearly)
        show("", table("Table", "Nearly holds", "Except that", rows=rows))
    if found.holding:
        show("", table("Table", "Holds", rows=([rule.table, rule.text] for rule in found.holding)))
    if found.caveats:
        show("", text("Left out", "bold"), *(f"  {sentence}" for sentence in found.caveats))
    show("", "To be told on the day, add one line to your Dagster definitions: defs = sentinel.monitor(defs)")
