"""How records go into Dagster's events, and come out again."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import dagster as dg

from ..records.judgement import Judgement
from ..records.stored import Stored

PROFILE = "sentinel/profile"
JUDGEMENT = "sentinel/findings"

OUTBOX = dg.AssetKey(["sentinel", "outbox"])
"""Dagster has no public feed of check results, so every judgement is also an observation on this reserved asset."""

S = TypeVar("S", bound=Stored)


def as_metadata(record: Stored) -> dg.JsonMetadataValue:
    return dg.MetadataValue.json(record.pack())


def metadata_of(event: dg.EventLogRecord) -> Mapping[str, dg.MetadataValue[Any]]:
    content = event.asset_materialization or event.asset_observation
    return content.metadata if content else {}


def stored_in(event: dg.EventLogRecord, entry: str, kind: type[S]) -> S | None:
    """The record under a metadata entry, if there is one. Raises `UnreadableRecord`."""
    value = metadata_of(event).get(entry)
    return None if value is None else kind.unpack(value.value)


def judgement_events(
    key: dg.AssetKey, judgement: Judgement, beside: Mapping[str, Any] | None = None
) -> Iterator[dg.AssetObservation]:
    """The observations that put a judgement into the asset's history, and before the sensor."""
    metadata = {JUDGEMENT: as_metadata(judgement)}
    yield dg.AssetObservation(key, partition=judgement.partition, metadata={**metadata, **(beside or {})})
    yield dg.AssetObservation(OUTBOX, metadata=metadata)
