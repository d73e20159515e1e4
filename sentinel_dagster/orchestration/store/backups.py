"""Keeps a compressed copy of each batch in an observation outside any run, so that deleting runs loses no history.

The observation is on the asset itself, so wiping the asset removes its backups too.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from ...records.batch import Backup, Batch, Checkpoint
from .events import BACKUP, CHECKPOINT, as_metadata, metadata_of, neutral_observation


@dataclass(frozen=True)
class Upkeep:
    """What a history needs stored, apart from the batch that was judged against it."""

    late: Sequence[Batch] = ()
    """The earlier batches that have no backup yet."""
    seen: int = 0
    """The storage id of the newest event that they reflect."""
    checkpoint: Checkpoint | None = None


def backup_events(
    instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch, upkeep: Upkeep
) -> Iterator[dg.AssetObservation]:
    """Yields the observations that keep a judged batch and its history. They must be written outside any run.

    A batch that has no storage id yet is backed up late, by the next check.
    """
    for earlier in upkeep.late:
        yield neutral_observation(instance, key, earlier.partition, _entry(earlier, seen=upkeep.seen))
    entries = _entry(batch) if batch.storage_id and can_be_lost(batch) else {}
    if upkeep.checkpoint:
        entries[CHECKPOINT] = as_metadata(upkeep.checkpoint)
    if entries:
        yield neutral_observation(instance, key, batch.partition, entries)


def belongs_outside_runs(event: object) -> bool:
    """Says whether an event is one of `backup_events`."""
    return isinstance(event, dg.AssetObservation) and (BACKUP in event.metadata or CHECKPOINT in event.metadata)


def can_be_lost(batch: Batch) -> bool:
    """Says whether a run made or judged the batch. A seed belongs to no run."""
    return bool(batch.run_id or batch.findings)


def backed_up_id(event: dg.EventLogRecord) -> int | None:
    """Gives the storage id of the batch that an event backs up, without unpacking it."""
    return _envelope(event).get("of")


def current_until(event: dg.EventLogRecord) -> int:
    """Gives the storage id up to which a backup is current. A late one was read some time before it was written."""
    return int(_envelope(event).get("seen", event.storage_id))


def is_own_backup(event: dg.EventLogRecord) -> bool:
    """Says whether an event is the backup that a batch's own check or acceptance wrote, and so is no late one."""
    return backed_up_id(event) is not None and current_until(event) == event.storage_id


def restored(event: dg.EventLogRecord) -> Batch:
    """Unpacks the batch that an event backs up. Raises `UnreadableRecord`."""
    packed = _envelope(event)
    try:
        data = zlib.decompress(b64decode(packed["zipped"])).decode()
    except (LookupError, TypeError, ValueError, zlib.error):
        data = None
    return Backup.unpack({**packed, "data": data}).batch


def _entry(batch: Batch, **more: int) -> dict[str, dg.JsonMetadataValue]:
    zipped = b64encode(zlib.compress(Backup(batch=batch).as_json().encode())).decode()
    return {BACKUP: dg.MetadataValue.json({"format": Backup.FORMAT, "of": batch.storage_id, **more, "zipped": zipped})}


def _envelope(event: dg.EventLogRecord) -> dict[str, Any]:
    entry = metadata_of(event).get(BACKUP)
    return entry.value if entry and isinstance(entry.value, dict) else {}
