"""How records go into Dagster's events, and come out again."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar

import dagster as dg

from ...records.judgement import Judgement
from ...records.stored import Stored
from .reserved import OUTBOX, reserved_observation

PROFILE = "sentinel/profile"
JUDGEMENT = "sentinel/findings"
CHECKPOINT = "sentinel/checkpoint"
BACKUP = "sentinel/backup"
SEED = "sentinel/seed"

SEED_PARTITION = "sentinel_seed"
"""The partition of every seeded observation, since a seed may be older than the asset's own partitions."""

ROW_COUNT = "dagster/row_count"
PARTITION_ROW_COUNT = "dagster/partition_row_count"
COLUMN_SCHEMA = "dagster/column_schema"
COLUMN_LINEAGE = "dagster/column_lineage"
LAST_UPDATED = "dagster/last_updated_timestamp"
CODE_VERSION_TAG = "dagster/code_version"
DATA_VERSION_TAG = "dagster/data_version"

S = TypeVar("S", bound=Stored)


def as_metadata(record: Stored) -> dg.JsonMetadataValue:
    return dg.MetadataValue.json(record.pack())


def metadata_of(event: dg.EventLogRecord) -> Mapping[str, dg.MetadataValue[Any]]:
    content = event.asset_materialization or event.asset_observation
    return content.metadata if content else {}


def time_of(event: dg.EventLogRecord) -> datetime:
    return datetime.fromtimestamp(event.timestamp, UTC)


def stored_in(event: dg.EventLogRecord, entry: str, kind: type[S]) -> S | None:
    """Gives the record under a metadata entry, if there is one. Raises `UnreadableRecord`."""
    value = metadata_of(event).get(entry)
    return None if value is None else kind.unpack(value.value)


def outbox_event(judgement: Judgement) -> dg.AssetObservation:
    """Gives the observation that hands a judgement to the alert sensor, since checks have no public feed."""
    return reserved_observation(OUTBOX, {JUDGEMENT: as_metadata(judgement)})


def neutral_observation(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None, metadata: Mapping[str, Any]
) -> dg.AssetObservation:
    """Gives an observation that repeats the last one's data version and update time.

    Dagster reads both from an external asset's newest observation. Without them ours would look like new data
    to automation, and like no data to a freshness check.
    """
    last = instance.fetch_observations(
        in_partition(key, None if partition == SEED_PARTITION else partition), limit=1
    ).records
    before = last[0].asset_observation if last else None
    tags = {tag: value for tag, value in (before.tags if before else {}).items() if tag.startswith(DATA_VERSION_TAG)}
    updated = {name: value for name, value in (before.metadata if before else {}).items() if name == LAST_UPDATED}
    return dg.AssetObservation(key, partition=partition, metadata={**updated, **metadata}, tags=tags)


def newest_first(
    fetch: Callable[..., dg.EventRecordsResult], records: dg.AssetRecordsFilter, page: int = 100
) -> Iterator[dg.EventLogRecord]:
    """Pages through `instance.fetch_materializations` or `fetch_observations`, as far as it is consumed."""
    result = fetch(records, limit=page)
    yield from result.records
    while result.has_more:
        result = fetch(records, limit=page, cursor=result.cursor)
        yield from result.records


def in_partition(key: dg.AssetKey, partition: str | None) -> dg.AssetRecordsFilter:
    """Gives the filter for the events of one partition or, given None, for all of the asset's."""
    return dg.AssetRecordsFilter(key, asset_partitions=None if partition is None else [partition])
