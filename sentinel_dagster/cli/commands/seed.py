"""Defines `sentinel seed`, which stores a file's periods as an asset's history."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...records.wording import counted, listed
from ..file_options import FileOptions, file_options
from ..options import CodeLocation, json_option, monitored, open_instance, project_options
from ..terminal import show, show_json, show_on_stderr, with_progress

if TYPE_CHECKING:
    import polars as pl

    from ...orchestration.definitions.partitions import Timeline


@click.command()
@click.argument("key")
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@file_options
@click.option("--partition", help="The static partition whose past the file holds.")
@project_options
@json_option
def command(
    key: str, file: Path, options: FileOptions, partition: str | None, location: CodeLocation, as_json: bool
) -> None:
    """Store a table's past periods as an asset's history, so that its checks needn't wait to learn.

    An asset with time partitions is cut at its own. No automation is triggered, and twice is the same as once.

    \b
    sentinel seed silver/orders orders.parquet --time-column date
    """
    instance, project = open_instance(), location.project()

    from ...detection.checks.schema.diff import changes
    from ...orchestration.actions.queries import history
    from ...orchestration.actions.seeding import seed
    from ...orchestration.definitions.seed_windows import timeline_to_seed
    from ...profiling import profile

    asset = monitored(project, key)
    policy, timeline = project.policies[asset], timeline_to_seed(project.specs[asset], partition)
    cut = _by_partition(file, options, timeline, policy.max_history) if timeline else options.periods(file).tables
    tables = list(cut.items())[-policy.max_history :]
    profiles = {when: profile(rows, policy=policy) for when, rows in with_progress("Measuring", tables)}
    newest = history(instance, project.key(asset), limit=1)
    stored = seed(instance, project.key(asset), profiles, partition=None if timeline else partition, policy=policy)

    first, last = tables[0][0], tables[-1][0]
    types = {name: column.type for name, column in profiles[last].columns.items()}
    current = {name: column.type for batch in newest for name, column in batch.profile.columns.items()}
    if current and (unlike := sorted(change.column for change in changes(current, types))):
        show_on_stderr(
            f"The file and the asset's newest batch differ in the name or type of {listed(map(repr, unlike))}."
        )
    if as_json:
        show_json(
            {"asset": asset, "batches": len(tables), "stored": stored, "first": first, "last": last, "columns": types}
        )
        return
    span = " to ".join(when if isinstance(when, str) else f"{when:%Y-%m-%d}" for when in (first, last))
    show(f"{asset}: {counted(len(tables), 'batch', 'batches')} from {span}, of which {stored:,} new or changed.")
    show(f"The next batch should have these columns: {listed((f'{n} ({t})' for n, t in types.items()), most=30)}.")


def _by_partition(file: Path, options: FileOptions, timeline: "Timeline", most: int) -> "dict[str, pl.DataFrame]":
    from ...backtest.periods import between, cut
    from ...orchestration.definitions.seed_windows import windows_between

    if options.period or options.timezone:
        raise click.UsageError("The asset's time partitions set the period and the zone: leave out those options.")
    table, row_times = replace(options, timezone=timeline.windows.timezone).rows(file)
    rows, times = between(table, row_times.at, *options.days)
    windows = windows_between(timeline, times[0], times[-1], most)
    starts, ends = zip(*windows.values(), strict=True)
    return dict(zip(windows, cut(rows, times, [*starts, ends[-1]]), strict=True))
