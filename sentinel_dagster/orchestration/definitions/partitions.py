"""What a partition key means: its time, the partitions that it is compared with, and its rows in a table."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import product
from typing import TYPE_CHECKING, Any

import dagster as dg

from ...records.settings.policy import Policy

if TYPE_CHECKING:
    from ...profiling.partitions import Part

Split = tuple[Any, dict[str, Any]]
"""The column that tells partitions apart, and each partition's `Part`."""


@dataclass(frozen=True)
class Timeline:
    """The time partitions that share their other dimensions."""

    windows: dg.TimeWindowPartitionsDefinition
    before: str = ""
    after: str = ""
    """The other dimensions, as they stand around the time in a multi-partition's key."""

    @property
    def zone(self) -> tzinfo | None:
        return self.windows.start.tzinfo

    def start_of(self, partition: str) -> datetime | None:
        """Gives the start of a partition's window, or None for a key of another timeline."""
        if not (partition.startswith(self.before) and partition.endswith(self.after)):
            return None
        try:
            return self.windows.start_time_for_partition_key(self._time_key(partition))
        except ValueError:
            return None

    def start_around(self, moment: datetime) -> datetime:
        """Gives the start of the window that holds a moment. A time with no zone is in the partitions' zone."""
        timestamp = moment.replace(tzinfo=moment.tzinfo or self.zone).timestamp()
        return self.windows.start_time_for_partition_key(self.windows.get_partition_key_for_timestamp(timestamp))

    def elapsed(self, partition: str, moment: datetime) -> float:
        """Gives the share of a partition's window that has passed at a moment."""
        window = self.windows.time_window_for_partition_key(self._time_key(partition))
        start, end = window.start.timestamp(), window.end.timestamp()
        return round(min(max((moment.timestamp() - start) / (end - start), 0), 1), 2)

    @property
    def days(self) -> float:
        """The usual length of a window: the shorter of the first two, since one may span a weekend."""
        first = self.windows.time_window_for_partition_key(self.windows.start.strftime(self.windows.fmt))
        second = self.windows.time_window_for_partition_key(first.end.strftime(self.windows.fmt))
        return round(min(first.end - first.start, second.end - second.start) / timedelta(days=1), 5)

    def keys_before(self, start: datetime, count: int) -> list[str]:
        """Lists so many partition keys before a time, the nearest first."""
        first = self.windows.time_window_for_partition_key(self.windows.start.strftime(self.windows.fmt))
        span = (first.end - first.start) * (count + 1)
        while True:  # Windows may be uneven, as with weekdays only.
            whole = span >= start - self.windows.start
            window = dg.TimeWindow(self.windows.start if whole else start - span, start)
            keys = self.windows.get_partition_keys_in_time_window(window)
            if whole or len(keys) >= count:
                return [f"{self.before}{key}{self.after}" for key in reversed(keys[-count:])]
            span *= 2

    def _time_key(self, partition: str) -> str:
        return partition.removeprefix(self.before).removesuffix(self.after)


def timeline_of(partitions: dg.PartitionsDefinition[Any] | None, partition: str | None) -> Timeline | None:
    """Gives the series of time partitions that a partition belongs to, or None if it has no time dimension."""
    if partitions is None or partition is None:
        return None
    dimensions = list(_dimensions(partitions, partition).values())
    for position, (definition, _) in enumerate(dimensions):
        if isinstance(definition, dg.TimeWindowPartitionsDefinition):
            before = "".join(f"{key}|" for _, key in dimensions[:position])
            after = "".join(f"|{key}" for _, key in dimensions[position + 1 :])
            return Timeline(definition, before, after)
    return None


def start_of(partitions: dg.PartitionsDefinition[Any] | None, partition: str | None) -> datetime | None:
    """Gives the start of a partition's window. None where it has no time, or its key is of an earlier partitioning."""
    with suppress(ValueError):
        if partition and (timeline := timeline_of(partitions, partition)):
            return timeline.start_of(partition)
    return None


def static_parts(partitions: dg.PartitionsDefinition[Any] | None) -> list[str]:
    """Lists the partition keys without their time. There are none if a dimension is dynamic, or none is static."""
    dimensions = [partitions]
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        dimensions = [each.partitions_def for each in partitions.partitions_defs]
    timeless = [each for each in dimensions if not isinstance(each, dg.TimeWindowPartitionsDefinition)]
    static = [each.get_partition_keys() for each in timeless if isinstance(each, dg.StaticPartitionsDefinition)]
    return list(map("|".join, product(*static))) if static and len(static) == len(timeless) else []


def split_of(spec: dg.AssetSpec, policy: Policy, partitions: Sequence[str]) -> Split | None:
    """Gives the column that tells partitions apart and each one's rows in it, or None if no column is named.

    For multi-partitions both are tuples, with an entry for each dimension that has a column.
    """
    named = policy.partition_column or spec.metadata.get("partition_expr")
    named = named.value if isinstance(named, dg.MetadataValue) else named
    if not named or spec.partitions_def is None:
        return None
    keys = {str(partition): _dimensions(spec.partitions_def, partition) for partition in partitions}
    dimensions = list(next(iter(keys.values())))
    varying = [name for name in dimensions if len({key[name][1] for key in keys.values()}) > 1]
    if not isinstance(named, Mapping):
        named = {(varying or dimensions)[0]: named} if len(varying or dimensions) == 1 else {}
    if not named or not set(varying) <= set(named):
        return None
    used = [name for name in dimensions if name in named]
    parts = {partition: tuple(_part(*key[name]) for name in used) for partition, key in keys.items()}
    if len(used) == 1:
        return named[used[0]], {partition: part[0] for partition, part in parts.items()}
    return tuple(named[name] for name in used), parts


def _dimensions(
    partitions: dg.PartitionsDefinition[Any], partition: str
) -> dict[str, tuple[dg.PartitionsDefinition[Any], str]]:
    """Gives each dimension's definition and key, in the order in which a multi-partition's key joins them."""
    if not isinstance(partitions, dg.MultiPartitionsDefinition):
        return {"": (partitions, partition)}
    pairs = zip(partitions.partitions_defs, partition.split("|"), strict=True)
    return {dimension.name: (dimension.partitions_def, key) for dimension, key in pairs}


def _part(partitions: dg.PartitionsDefinition[Any], key: str) -> "Part":
    if isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        window = partitions.time_window_for_partition_key(key)
        return window.start, window.end
    return key


def partitions_in_run(
    context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, spec: dg.AssetSpec
) -> list[str]:
    if spec.partitions_def is None or not (context.has_partition_key or context.has_partition_key_range):
        return []
    return [context.partition_key] if context.has_partition_key else list(context.partition_keys)
