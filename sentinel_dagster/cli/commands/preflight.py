"""Defines `sentinel preflight`, which shows what a change would break before it ships."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...records.profile import LogicalType
from ...records.wording import counted, listed
from ..options import CodeLocation, json_option, open_instance, project_options
from ..terminal import GATE_FAILED, show, show_json, table, text
from .impact import show_consumers
from .model import LEVEL_STYLES, panel

if TYPE_CHECKING:
    from ...features.models.preflight import Preflight


@click.command()
@click.argument("key")
@click.option("--drop", metavar="COLUMN", multiple=True, help="A column that would go. Repeat it for more.")
@click.option("--retype", metavar="COLUMN=TYPE", multiple=True, help="A column's new type, such as text or int64.")
@click.option(
    "--sample", type=click.Path(exists=True, path_type=Path), help="Rows of the new table: Parquet, Delta or CSV."
)
@click.option("--encoding", metavar="NAME", help="Of a CSV sample. Default: UTF-8, or its byte-order mark.")
@project_options
@json_option
def command(
    key: str,
    drop: tuple[str, ...],
    retype: tuple[str, ...],
    sample: Path | None,
    encoding: str | None,
    location: CodeLocation,
    as_json: bool,
) -> None:
    """Show which models a change to the asset KEY would invalidate, and what else is at risk. Exits 2 on BLOCK."""
    if not (drop or retype or sample):
        raise click.UsageError("Describe the change with --drop, --retype or --sample.")
    instance = open_instance()

    from ...backtest.table_files import is_csv, read_table
    from ...features.models.orchestration.preflight import preflight
    from ...features.models.preflight import PlannedChange
    from ...profiling import profile

    types = dict(map(_retyped, retype))
    project = location.project()
    asset = project.name(key)
    policy = project.policies.get(asset)
    sampled = profile(read_table(sample, encoding=encoding).table, policy=policy) if sample else None
    if sampled and not sampled.rows:
        raise ValueError(f"The sample {sample} has no rows.")
    plan = PlannedChange(
        asset=asset, drop=drop, retype=types, sample=sampled, types_guessed=bool(sample and is_csv(sample))
    )
    result = preflight(instance, project, plan)
    show_json(result) if as_json else _show(result)
    if result.level == "BLOCK":
        sys.exit(GATE_FAILED)


def _retyped(option: str) -> tuple[str, LogicalType]:
    column, _, name = option.rpartition("=")
    if not column:
        raise click.UsageError(f"--retype takes COLUMN=TYPE, not {option!r}.")
    return column, new_type(name)


def new_type(name: str) -> LogicalType:
    from ...orchestration.store.reported import logical_type

    if logical_type(name) in ("other", "unknown"):
        raise ValueError(
            f"There is no type {name!r}. TYPE is number, text, boolean, date, timestamp, time, duration, binary, "
            "list or struct, or your engine's name for one of them."
        )
    return logical_type(name)


def _show(result: "Preflight") -> None:
    blocked = list(dict.fromkeys(verdict.model for verdict in result.models if verdict.level == "BLOCK"))
    outcome = f"would invalidate {listed(blocked)}" if blocked else "would invalidate no model"
    show(text(f"{result.level}: this change to {result.asset} {outcome}.", f"bold {LEVEL_STYLES[result.level]}"))
    show(*(f"  {change}." for change in result.changes or ["No column differs from the latest batch"]))
    show(*(f"  {doubt}" for doubt in result.unverified))
    for verdict in result.models:
        show("", f"{verdict.model}: PASS" if verdict.level == "PASS" and not verdict.unverified else panel(verdict))
    if result.at_risk:
        rows = [(a.asset, a.distance, ", ".join(a.owners), ", ".join(a.columns or ())) for a in result.at_risk]
        show("", text(f"{counted(len(rows), 'asset')} at risk", "bold"))
        headers = ["Asset", "Steps away", "Owners", *(["Columns"] if any(a.columns for a in result.at_risk) else [])]
        show(table(*headers, rows=(row[: len(headers)] for row in rows), numbers=["Steps away"]))
    show_consumers(result.consumers)
    if result.unaffected:
        show("", f"Not affected: {listed(result.unaffected, 20)}.")
