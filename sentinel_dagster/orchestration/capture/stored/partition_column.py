"""Lets a table's time column tell its partitions apart, where no setting names one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from ....profiling.sql import SqlTable
from ...definitions.project import Project
from ...store.materializations import newest_partitions
from ...store.recent import MAX_UNSCANNED, last_written
from .location import Location


def with_partition_column(
    instance: dg.DagsterInstance,
    project: Project,
    asset: str,
    table: Any,
    location: Location,
    partitions: Sequence[str | None],
) -> Location:
    """Gives the location with the time column that fits the partitions, if it needs one and has one."""
    spec, policy, keys = project.specs[asset], project.policies[asset], list(filter(None, partitions))
    windows = spec.partitions_def
    if (
        not (keys and isinstance(table, SqlTable) and isinstance(windows, dg.TimeWindowPartitionsDefinition))
        or policy.partition_column
        or location.partition_column
        or "partition_expr" in spec.metadata
        or policy.time_column is False
        or (len(keys) == 1 and (location.is_one_batch or getattr(table, "is_load", False) or policy.scan == "full"))
    ):
        return location
    from ....profiling.sql.side_queries import fitting_column

    newest = newest_partitions(instance, spec)
    new, written = (
        sorted(map(windows.time_window_for_partition_key, each)) for each in (keys, keys + newest[:1] + newest[-1:])
    )
    batches = last_written(instance, spec.key, None, MAX_UNSCANNED + len(keys))
    known = next(filter(None, (batch.profile.partitioned_by for batch in batches)), None)
    column = fitting_column(
        table,
        policy,
        (new[0].start, new[-1].end),
        (written[0].start, written[-1].end),
        known=None if policy.time_column and policy.time_column.casefold() != str(known).casefold() else known,
        named=policy.time_column or location.time_column,
    )
    return replace(location, partition_column=column, is_partition_column_found=bool(column))
