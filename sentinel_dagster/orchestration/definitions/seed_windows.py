"""The partitions that a table's past falls into, also before the asset's first."""

from datetime import datetime

import dagster as dg

from ...records.wording import suggestion
from .partitions import Timeline, timeline_of


def timeline_to_seed(spec: dg.AssetSpec, partition: str | None) -> Timeline | None:
    """Gives the time partitions to seed, or None if there are none. `partition` picks any other dimension."""
    partitions, name = spec.partitions_def, spec.key.to_user_string()
    if partitions is None or isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        if partition is not None:
            raise ValueError(f"{name!r} has no static partitions, so leave out --partition.")
        return None if partitions is None else Timeline(partitions)
    if partition is None:
        raise ValueError(f"Each partition of {name!r} has its own past. Name the file's with --partition.")
    if isinstance(partitions, dg.StaticPartitionsDefinition) and partition not in partitions.get_partition_keys():
        raise ValueError(
            f"{name!r} has no partition {partition!r}.{suggestion(partition, partitions.get_partition_keys())}"
        )
    if (
        isinstance(partitions, dg.MultiPartitionsDefinition)
        and partition.count("|") != len(partitions.partitions_defs) - 1
    ):
        dimensions = "|".join(dimension.name for dimension in partitions.partitions_defs)
        raise ValueError(f"The partitions of {name!r} are written as {dimensions}. Any date will do.")
    return timeline_of(partitions, partition)


def windows_between(timeline: Timeline, first: datetime, last: datetime, most: int) -> dict[str, dg.TimeWindow]:
    """Gives the newest `most` time windows from `first` to `last`, by partition key and oldest first."""
    windows, moment = timeline.windows, last.timestamp()
    found: dict[str, dg.TimeWindow] = {}
    while len(found) < most and moment >= first.timestamp():
        key = windows.get_partition_key_for_timestamp(moment)
        window = found[f"{timeline.before}{key}{timeline.after}"] = windows.time_window_for_partition_key(key)
        moment = window.start.timestamp() - 1
    return dict(reversed(found.items()))
