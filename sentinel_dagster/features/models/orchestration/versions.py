"""Reads the versions of an asset from its events."""

import heapq
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import dagster as dg

from ....orchestration.store.batches import batch_of
from ....orchestration.store.events import COLUMN_SCHEMA, PROFILE, SEED, metadata_of, newest_first
from ....records.profile import Profile
from ....records.stored import UnreadableRecord

POINTER = "dagster/input_event_pointer/"
LOOK_BACK = 50
"""How many events are passed over in search of a profile."""


@dataclass(frozen=True, kw_only=True)
class Version:
    """One write of an asset, or of one of its partitions."""

    storage_id: int
    timestamp: float
    materialized: bool = False
    run_id: str | None = None
    partition: str | None = None
    profile: Profile | None = None
    """None unless it has columns and rows: an empty table shows nothing about either."""
    pointers: Mapping[str, int] = field(default_factory=dict)
    """The newest event of each input when the step began, or 0 where it had none."""


@dataclass(frozen=True)
class Versions:
    """The writes and measurements of an asset, or of some of its partitions."""

    instance: dg.DagsterInstance
    key: dg.AssetKey
    partitions: list[str] | None

    def written(self, until: int | None = None) -> dg.EventLogRecord | None:
        """The newest materialization, up to and including a storage id."""
        return next(iter(self.instance.fetch_materializations(self._between(None, until), limit=1).records), None)

    def newest_events(self) -> list[dg.EventLogRecord]:
        """The newest materialization and, unless that holds its own profile, the newest measurement."""
        written = self.written()
        measured = None if written and PROFILE in metadata_of(written) else next(self._measurements(None, None), None)
        return [event for event in (written, measured) if event]

    def latest(self, until: int | None = None) -> tuple[Version | None, bool]:
        """The newest version that has a profile, and whether newer ones have none.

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
        """The version that a reader got, given the storage id of the asset's newest event when it began."""
        written = self.written(until) if until else None
        if written and PROFILE in metadata_of(written):
            return version_of(written)
        measured = self._measurement_of(written, reader)
        return version_of(event, measured) if (event := written or measured) else None

    def _measurement_of(self, written: dg.EventLogRecord | None, reader: Version) -> dg.EventLogRecord | None:
        """The profile that a check took of a write, which may have come after the reader had read it."""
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
