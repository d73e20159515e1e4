"""Finds the sensor's state where earlier releases kept it. `SensorState.migrate` then brings it up to date."""

import json
from contextlib import suppress

import dagster as dg

from ...records.stored import UnreadableRecord
from ..internals import keep_value, kept_value
from .sensor_state import SensorState
from .state_events import Json, newest_writes, patched

_STATE, _NAMES, _MIGRATED = "sentinel/alerts/", "sentinel/ledgers", "sentinel/migrated/"
"""The keys of format 1 in Dagster's key-value table."""


def earlier_names(instance: dg.DagsterInstance) -> list[str]:
    """Lists the states in the key-value table."""
    with suppress(ValueError, LookupError, TypeError):
        return list(json.loads(json.loads(kept_value(instance, _NAMES) or "")["data"])["ledgers"])
    return []


def earlier_state(instance: dg.DagsterInstance, name: str) -> SensorState | None:
    """Reads format 2, which is a whole state and a chain of patches in events, or else format 1."""
    patches: list[tuple[str, str, Json]] = []
    for write, document in newest_writes(instance, name):
        if write.parent:
            patches.append((write.write, write.parent, document))
            continue
        documents = {write.write: document}
        for key, parent, patch in reversed(patches):
            if parent in documents:
                documents[key] = patched(documents[parent], patch)
        return SensorState.unpack({"format": 2, "data": json.dumps(documents.popitem()[1])})
    if patches:
        raise UnreadableRecord("the start of the stored state is missing")
    text = kept_value(instance, _STATE + name)
    return SensorState.from_text(text) if text and not kept_value(instance, _MIGRATED + name) else None


def mark_migrated(instance: dg.DagsterInstance, name: str) -> None:
    """Retires a state in the key-value table, which would otherwise come back once sentinel/state is wiped."""
    if kept_value(instance, _STATE + name):
        keep_value(instance, _MIGRATED + name, "yes")
