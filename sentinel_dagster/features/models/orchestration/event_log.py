"""Reads the versions of each asset and partition from the event log."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import dagster as dg

from ....orchestration.definitions.partitions import timeline_of
from ....orchestration.definitions.project import Project
from ....orchestration.internals import asset_graph, partitions_read
from ....orchestration.store.batches import batch_of
from ....orchestration.store.events import COLUMN_SCHEMA, PROFILE, SEED, metadata_of, newest_first
from ....orchestration.store.materializations import written_partitions
from ....records.profile import Profile
from ....records.stored import UnreadableRecord

POINTER = "dagster/input_event_pointer/"
LOOK_BACK = 50
"""The most events that are read in search of a profile."""
T = TypeVar("T")

MAX_SERIES = 100
MAX_VERSIONS = 30
"""The most versions of one series that a baseline holds."""
OBSERVED_PARTITIONS = 500


@dataclass(frozen=True, kw_only=True)
class Version:
    """One write of an asset, or of one of its partitions."""

    storage_id: int
    timestamp: float
    materialized: bool = False
    run_id: str | None = None
    partition: str | None = None
    profile: Profile | None = None
    """The profile, if it has columns and rows. An empty table shows nothing about either."""
    pointers: Mapping[str, int] = field(default_factory=dict)
    """The storage id of each input's newest event when the step began, or 0 where it had none."""


@dataclass(frozen=True)
class Versions:
    """The writes and measurements of an asset, or of some of its partitions."""

    instance: dg.DagsterInstance
    key: dg.AssetKey
    partitions: list[str] | None

    def written(self, until: int | None = None) -> dg.EventLogRecord | None:
        """Fetches the newest materialization, up to and including a storage id."""
        return next(iter(self.instance.fetch_materializations(self._between(None, until), limit=1).records), None)

    def newest_events(self) -> list[dg.EventLogRecord]:
        """Fetches the newest materialization and, unless that holds its own profile, the newest measurement."""
        written = self.written()
        measured = None if written and PROFILE in metadata_of(written) else next(self._measurements(None, None), None)
        return [event for event in (written, measured) if event]

    def latest(self, until: int | None = None) -> tuple[Version | None, bool]:
        """Finds the newest version that has a profile, and says whether newer ones have none.

        Looking back keeps an empty or unmeasured batch from clearing a verdict.
        """
        written = self.written(until)
        if written and PROFILE in metadata_of(written) and (version := version_of(written)).profile:
            return version, False
        materializations = newest_first(self.instance.fetch_materializations, self._between(None, until), LOOK_BACK)
        events = heapq.merge(materializations, self._measurements(None, until), key=lambda e: -e.storage_id)
        for passed_over, event in enumerate(islice(events, LOOK_BACK)):
            if (version := version_of(event)).profile:
                return version, bool(passed_over)
        return None, False

    def read_by(self, reader: Version, until: int) -> Version | None:
        """Finds the version that a reader got, given the storage id of the asset's newest event when it began."""
        written = self.written(until) if until else None
        if written and PROFILE in metadata_of(written):
            return version_of(written)
        measured = self._measurement_of(written, reader)
        return version_of(event, measured) if (event := written or measured) else None

    def _measurement_of(self, written: dg.EventLogRecord | None, reader: Version) -> dg.EventLogRecord | None:
        """Finds the event in which a check profiled a write, which may be later than the reader's run."""
        start = written.storage_id if written else None
        following = self.instance.fetch_materializations(self._between(start, None), limit=1, ascending=True).records
        end = following[0].storage_id if following else None
        if before := next(self._measurements(start, min(end or reader.storage_id, reader.storage_id)), None):
            return before
        later = self.instance.fetch_observations(self._between(reader.storage_id, end), LOOK_BACK, ascending=True)
        return next((e for e in later.records if _is_measurement(e) and (written or e.run_id == reader.run_id)), None)

    def observations(self, after: int | None, until: int | None = None) -> Iterator[dg.EventLogRecord]:
        return newest_first(self.instance.fetch_observations, self._between(after, until), 10)

    def _measurements(self, after: int | None, until: int | None) -> Iterator[dg.EventLogRecord]:
        return filter(_is_measurement, islice(self.observations(after, until), LOOK_BACK))

    def _between(self, after: int | None, until: int | None) -> dg.AssetRecordsFilter:
        before = None if until is None else until + 1
        return dg.AssetRecordsFilter(self.key, self.partitions, after_storage_id=after, before_storage_id=before)


def version_of(event: dg.EventLogRecord, measurement: dg.EventLogRecord | None = None) -> Version:
    tags = (event.asset_materialization and event.asset_materialization.tags) or {}
    pointers = {tag.removeprefix(POINTER): value for tag, value in tags.items() if tag.startswith(POINTER)}
    return Version(
        storage_id=event.storage_id,
        timestamp=event.timestamp,
        materialized=event.asset_materialization is not None,
        run_id=event.run_id or None,
        partition=event.partition_key,
        profile=_profile_in(measurement or event),
        pointers={asset: int(value) if value.isdecimal() else 0 for asset, value in pointers.items()},
    )


def _is_measurement(event: dg.EventLogRecord) -> bool:
    return not {PROFILE, COLUMN_SCHEMA}.isdisjoint(metadata_of(event)) and SEED not in metadata_of(event)


def _profile_in(event: dg.EventLogRecord) -> Profile | None:
    with suppress(UnreadableRecord):  # The verdict lists the asset as unverified, and its own checks say why.
        profile = batch_of(event).profile
        if profile.columns and profile.rows != 0:
            return profile
    return None


@dataclass(frozen=True)
class EventLog:
    """A project's events. A series is the partitions that differ only in their time, and is "" if that is all."""

    instance: dg.DagsterInstance
    project: Project

    def versions(self, asset: str, *partitions: str | None) -> Versions:
        """Gives the versions of those partitions or, given none, of the whole asset."""
        named = [partition for partition in partitions if partition is not None]
        return Versions(self.instance, self.project.key(asset), named or None)

    def is_partitioned(self, asset: str) -> bool:
        return self.project.specs[asset].partitions_def is not None

    def partitions(self, asset: str, until: int | None = None) -> set[str]:
        """Lists the partitions that had been written or, for an external asset, observed."""
        key, before = self.project.key(asset), None if until is None else until + 1
        if written := written_partitions(self.instance, key, before):
            return written
        observed = dg.AssetRecordsFilter(key, before_storage_id=before)
        events = self.instance.fetch_observations(observed, OBSERVED_PARTITIONS).records
        return {event.partition_key for event in events if event.partition_key}

    def partitions_read(self, asset: str, reader: str, partition: str | None, timestamp: float) -> set[str]:
        """Lists the partitions that a reader read, by its partition mapping as it stood at that time."""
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
        place = self._series_and_start(asset, partition) if partition else None
        return place[0] if place else ""

    def by_series(self, asset: str, partitions: Iterable[str]) -> dict[str, list[str]]:
        """Groups partitions by their series, oldest first."""
        places = [(place, partition) for partition in partitions if (place := self._series_and_start(asset, partition))]
        series = defaultdict(list)
        for (name, _), partition in sorted(places):
            series[name].append(partition)
        return series

    def newest_partitions(self, asset: str, among: Iterable[str] | None = None) -> Sequence[str | None]:
        """Lists the newest partition of each series, or [None] where the asset has no written partitions."""
        written = self.partitions(asset) if self.is_partitioned(asset) else set()
        series = self.by_series(asset, written if among is None else written.intersection(among))
        return [partitions[-1] for partitions in series.values()] or [None]

    def _series_and_start(self, asset: str, partition: str) -> tuple[str, float] | None:
        """Gives a partition's series and start, or None for a key that an earlier partitioning left behind."""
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


def recent_and_spread(items: Sequence[T], most: int = MAX_VERSIONS) -> list[T]:
    """Picks at most `most` items: half from the end, to cover each weekday, and half spread over the seasons."""
    if len(items) <= most:
        return list(items)
    spread = most // 2
    rest = len(items) - (most - spread)
    return [*(items[index * rest // spread] for index in range(spread)), *items[rest:]]
