"""Reads a project's event log by partition."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, TypeVar

import dagster as dg

from ....orchestration.definitions.partitions import timeline_of
from ....orchestration.definitions.project import Project
from ....orchestration.internals import asset_graph, materialized_partitions, partitions_read
from .versions import Versions

T = TypeVar("T")

MAX_SERIES = 100
MAX_VERSIONS = 30
"""Of one series in a baseline."""
OBSERVED_PARTITIONS = 500


@dataclass(frozen=True)
class EventLog:
    """The events of a project. A series is the partitions that differ only in their time, or "" without any."""

    instance: dg.DagsterInstance
    project: Project

    def versions(self, asset: str, *partitions: str | None) -> Versions:
        """The versions of those partitions or, given none, of the whole asset."""
        named = [partition for partition in partitions if partition is not None]
        return Versions(self.instance, self.project.key(asset), named or None)

    def is_partitioned(self, asset: str) -> bool:
        return self.project.specs[asset].partitions_def is not None

    def partitions(self, asset: str, until: int | None = None) -> set[str]:
        """The partitions that had been written or, for an external asset, observed."""
        key, before = self.project.key(asset), None if until is None else until + 1
        if written := materialized_partitions(self.instance, key, before):
            return written
        observed = dg.AssetRecordsFilter(key, before_storage_id=before)
        events = self.instance.fetch_observations(observed, OBSERVED_PARTITIONS).records
        return {event.partition_key for event in events if event.partition_key}

    def partitions_read(self, asset: str, reader: str, partition: str | None, timestamp: float) -> set[str]:
        """The partitions that a reader read, by the mapping as it stood then: "the last" is another one today."""
        with dg.partition_loading_context(datetime.fromtimestamp(timestamp, UTC), self.instance):
            return partitions_read(self._graph, self.project.key(reader), partition, self.project.key(asset))

    def check_partition(self, asset: str, partition: str) -> None:
        """Refuses a misspelt partition, which would count as never trained, and so get through a gate."""
        partitions = self.project.specs[asset].partitions_def
        if partitions is None:
            raise ValueError(f"{asset} has no partitions, so it has no partition {partition!r}.")
        with dg.partition_loading_context(dynamic_partitions_store=self.instance):
            if not partitions.has_partition_key(partition):
                raise ValueError(f"{asset} has no partition {partition!r}.")

    def series_of(self, asset: str, partition: str | None) -> str:
        place = self._place(asset, partition) if partition else None
        return place[0] if place else ""

    def by_series(self, asset: str, partitions: Iterable[str]) -> dict[str, list[str]]:
        """Each series' partitions, oldest first."""
        places = [(place, partition) for partition in partitions if (place := self._place(asset, partition))]
        series = defaultdict(list)
        for (name, _), partition in sorted(places):
            series[name].append(partition)
        return series

    def newest_partitions(self, asset: str, among: Iterable[str] | None = None) -> Sequence[str | None]:
        """The newest of each series, or [None] where the asset has no written partitions."""
        written = self.partitions(asset) if self.is_partitioned(asset) else set()
        series = self.by_series(asset, written if among is None else written.intersection(among))
        return [partitions[-1] for partitions in series.values()] or [None]

    def _place(self, asset: str, partition: str) -> tuple[str, float] | None:
        """A partition's series and time. None for a key that an earlier partitioning left behind."""
        try:
            timeline = timeline_of(self.project.specs[asset].partitions_def, partition)
        except ValueError:
            return None
        if timeline is None:
            return partition, 0
        start = timeline.start_of(partition)
        return ((timeline.before + timeline.after).strip("|"), start.timestamp()) if start else None

    @cached_property
    def _graph(self) -> Any:
        return asset_graph(self.project.assets)


def thinned(items: Sequence[T], most: int = MAX_VERSIONS) -> list[T]:
    """At most so many items: half the last, to cover each weekday, and half spread out, to cover the seasons."""
    if len(items) <= most:
        return list(items)
    spread = most // 2
    rest = len(items) - (most - spread)
    return [*(items[index * rest // spread] for index in range(spread)), *items[rest:]]
