"""Finds the sensor's state where earlier releases kept it. `SensorState.migrate` then brings it up to date."""

import json
from contextlib import suppress
from typing import Any

import dagster as dg

from ...records.stored import UnreadableRecord
from ..internals import keep_value, kept_value
from .sensor_state import SensorState
from .state_events import newest_writes

_STATE, _NAMES, _MIGRATED = "sentinel/alerts/", "sentinel/ledgers", "sentinel/migrated/"
"""The keys of format 1 in Dagster's key-value table."""


def earlier_names(instance: dg.DagsterInstance) -> list[str]:
    """Lists the states in the key-value table."""
    with suppress(ValueError, LookupError, TypeError):
        return list(json.loads(json.loads(kept_value(instance, _NAMES) or "")["data"])["ledgers"])
    return []


def earlier_state(instance: dg.DagsterInstance, name: str) -> SensorState | None:
    """Reads format 2, which is a whole state and a chain of patches in events, or else format 1."""
    patches: list[tuple[str, str, str]] = []
    for write, text in newest_writes(instance, name):
        if write.parent:
            patches.append((write.write, write.parent, text))
            continue
        documents = {write.write: json.loads(text)}
        for key, parent, patch in reversed(patches):
            if parent in documents:
                documents[key] = _patched(documents[parent], json.loads(patch))
        return SensorState.unpack({"format": 2, "data": json.dumps(documents.popitem()[1])})
    if patches:
        raise UnreadableRecord("the start of the stored state is missing")
    kept = kept_value(instance, _STATE + name)
    return SensorState.from_text(kept) if kept and not kept_value(instance, _MIGRATED + name) else None


def mark_migrated(instance: dg.DagsterInstance, name: str) -> None:
    """Retires a state in the key-value table, which would otherwise come back once sentinel/state is wiped."""
    if kept_value(instance, _STATE + name):
        keep_value(instance, _MIGRATED + name, "yes")


def _patched(old: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """Applies a JSON merge patch to a copy of a document."""
    new = old | {key: _patched(old.get(key, {}), v) if isinstance(v, dict) else v for key, v in patch.items()}
    return {key: value for key, value in new.items() if value is not None}
