"""Finds the materialization, or the partition, that a run's checks are about."""

from itertools import islice

import dagster as dg

from ..definitions.partitions import start_of
from ..internals import materialized_partitions, narrowed
from .events import in_partition, newest_first
from .refusals import unless_refused

MAX_SEARCHED = 1000
"""The most events of one asset that a search reads."""


def latest_materialization(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None
) -> dg.EventLogRecord | None:
    return next(iter(instance.fetch_materializations(in_partition(key, partition), limit=1).records), None)


def own_or_latest(
    instance: dg.DagsterInstance, run_id: str, key: dg.AssetKey, partition: str | None
) -> dg.EventLogRecord | None:
    """Gives a run's own materialization, which a concurrent run may have overtaken, or else the latest."""
    latest = latest_materialization(instance, key, partition)
    if latest is None or latest.run_id == run_id:
        return latest
    run = instance.get_run_record_by_id(run_id)
    since = narrowed(
        in_partition(key, partition), after_timestamp=run.create_timestamp.timestamp() - 1 if run else None
    )
    recent = islice(newest_first(instance.fetch_materializations, since), MAX_SEARCHED)
    return next((event for event in recent if event.run_id == run_id), latest)


def as_indexed(instance: dg.DagsterInstance, key: dg.AssetKey, entry: dg.EventLogEntry) -> dg.EventLogRecord | None:
    """Finds a materialization under the storage id that identifies its batch. On SQLite a run's log has other ids."""
    partition = entry.asset_materialization.partition if entry.asset_materialization else None
    around = narrowed(
        in_partition(key, partition), after_timestamp=entry.timestamp - 1, before_timestamp=entry.timestamp + 1
    )
    events = islice(newest_first(instance.fetch_materializations, around), MAX_SEARCHED)
    return next((e for e in events if (e.run_id, e.timestamp) == (entry.run_id, entry.timestamp)), None)


def written_since(instance: dg.DagsterInstance, key: dg.AssetKey, since: float) -> list[dg.EventLogRecord]:
    """Gives the newest materialization of each partition that was written since a timestamp."""
    events = newest_first(instance.fetch_materializations, dg.AssetRecordsFilter(key, after_timestamp=since))
    newest: dict[str | None, dg.EventLogRecord] = {}
    for event in islice(events, MAX_SEARCHED):
        newest.setdefault(event.partition_key, event)
    return list(newest.values())


def written_partitions(instance: dg.DagsterInstance, key: dg.AssetKey, before: int | None = None) -> set[str]:
    """Gives an asset's materialized partitions, or those before a storage id. If refused, those of its last events."""
    if (written := unless_refused(instance, lambda: materialized_partitions(instance, key, before))) is not None:
        return written
    events = instance.fetch_materializations(dg.AssetRecordsFilter(key, before_storage_id=before), MAX_SEARCHED)
    return {event.partition_key for event in events.records if event.partition_key}


def newest_partitions(instance: dg.DagsterInstance, spec: dg.AssetSpec) -> list[str]:
    """Lists an asset's materialized partitions: the latest in time first, or else the one that was written last."""
    written = sorted(written_partitions(instance, spec.key))
    if starts := {key: start for key in written if (start := start_of(spec.partitions_def, key))}:
        return sorted(starts, key=starts.__getitem__, reverse=True)
    last = latest_materialization(instance, spec.key, None) if written else None
    return sorted(written, key=lambda key: last is None or key != last.partition_key)


def latest_partition(instance: dg.DagsterInstance, spec: dg.AssetSpec) -> str | None:
    """Gives the partition to judge in a run that names none: the newest that was written, or else the last."""
    if spec.partitions_def is None:
        return None
    with dg.partition_loading_context(dynamic_partitions_store=instance):
        return next(iter(newest_partitions(instance, spec)), None) or spec.partitions_def.get_last_partition_key()
