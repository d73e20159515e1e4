"""Keeps a compressed copy of each batch in an observation outside any run, so that deleting runs loses no history.

The observation is on the asset itself, so wiping the asset removes its backups too.
"""

import zlib
from base64 import b64decode, b64encode

import dagster as dg

from ...records.batch import Backup, Batch
from .events import BACKUP, metadata_of


def backup_entry(batch: Batch) -> dict[str, dg.JsonMetadataValue]:
    """Gives the metadata that holds a batch's backup."""
    zipped = b64encode(zlib.compress(Backup(batch=batch).as_json().encode())).decode()
    return {BACKUP: dg.MetadataValue.json({"format": Backup.FORMAT, "of": batch.storage_id, "zipped": zipped})}


def backed_up_id(event: dg.EventLogRecord) -> int | None:
    """Gives the storage id of the batch that an event backs up, without unpacking it."""
    match metadata_of(event).get(BACKUP):
        case dg.JsonMetadataValue(value={"of": int(storage_id)}):
            return storage_id
    return None


def restored(event: dg.EventLogRecord) -> Batch:
    """Unpacks the batch that an event backs up. Raises `UnreadableRecord`."""
    packed = metadata_of(event)[BACKUP].value
    try:
        data = zlib.decompress(b64decode(packed["zipped"])).decode()
    except (LookupError, TypeError, ValueError, zlib.error):
        data = None
    return Backup.unpack({**packed, "data": data}).batch
