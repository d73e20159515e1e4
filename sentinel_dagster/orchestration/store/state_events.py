"""Writes JSON documents of any size as events of the asset sentinel/state, and reads them back."""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, ClassVar

import dagster as dg

from ...records.stored import Stored, UnreadableRecord
from .events import as_metadata, in_partition, newest_first, stored_in
from .reserved import STATE, reserved_observation

MAX_EVENT_CHARACTERS = 100_000
"""Dagster+ refuses an event that is too large, so a longer text is split over several."""
_ENTRY = "sentinel/state"

Json = dict[str, Any]


class Write(Stored):
    """One stored document or, in an event, one part of it. A write counts only if all its parts are there."""

    FORMAT: ClassVar[int] = 2

    write: str
    """The id that the parts share."""
    parent: str | None = None
    """The id of the write to which this one is a JSON merge patch, or None where it is a whole state."""
    state_format: int = 2
    part: int = 0
    parts: int = 1
    text: str
    """The compressed JSON, in base 64."""


def compressed(document: Json) -> str:
    """Gives a document as the text of a write."""
    return b64encode(zlib.compress(json.dumps(document).encode())).decode()


def store_write(instance: dg.DagsterInstance, partition: str, write: Write) -> None:
    """Stores a write in as many events as it needs."""
    starts = range(0, len(write.text), MAX_EVENT_CHARACTERS)
    for number, start in enumerate(starts):
        fields = {"part": number, "parts": len(starts), "text": write.text[start : start + MAX_EVENT_CHARACTERS]}
        metadata = {_ENTRY: as_metadata(write.model_copy(update=fields))}
        instance.report_runless_asset_event(reserved_observation(STATE, metadata, partition=partition))


def newest_writes(instance: dg.DagsterInstance, partition: str) -> Iterator[tuple[Write, Json]]:
    """Yields each complete write with its document, newest first. If one was corrupt, it ends by raising."""
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    problem = None
    for event in newest_first(instance.fetch_observations, in_partition(STATE, partition), page=2):
        try:
            if found := stored_in(event, _ENTRY, Write):
                parts[found.write][found.part] = found.text
                if len(parts[found.write]) == found.parts:
                    text = "".join(text for _, text in sorted(parts[found.write].items()))
                    yield found.model_copy(update={"text": text}), json.loads(zlib.decompress(b64decode(text)))
        except (ValueError, zlib.error) as error:
            problem = error
    if problem:
        raise UnreadableRecord(f"the stored state can't be read ({problem})")


def merge_patch(old: Json, new: Json) -> Json:
    """Gives the JSON merge patch (RFC 7396) that turns one document into another."""
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    nested = [key for key, value in changed.items() if isinstance(value, dict) and isinstance(old.get(key), dict)]
    return changed | {key: merge_patch(old[key], new[key]) for key in nested} | dict.fromkeys(old.keys() - new.keys())


def patched(old: Json, patch: Json) -> Json:
    """Applies a JSON merge patch to a copy of a document."""
    new = old | {key: patched(old.get(key, {}), v) if isinstance(v, dict) else v for key, v in patch.items()}
    return {key: value for key, value in new.items() if value is not None}
