"""Writes texts of any size as events of the asset sentinel/state, and reads them back."""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import ClassVar

import dagster as dg

from ...records.stored import Stored, UnreadableRecord
from .events import as_metadata, in_partition, newest_first, stored_in
from .reserved import STATE, reserved_observation

MAX_EVENT_CHARACTERS = 100_000
"""Dagster+ refuses an event that is too large, so a longer text is split over several."""
_ENTRY = "sentinel/state"
_BETWEEN_PIECES = "},"
"""Where JSON is cut into the pieces that two texts may share: after each record."""


class Write(Stored):
    """One stored text or, in an event, one part of it. A write counts only if all its parts are there."""

    FORMAT: ClassVar[int] = 2

    write: str
    """The id that the parts share."""
    parent: str | None = None
    """The id of the write against which this one holds changes, or None where it holds a whole state."""
    state_format: int = 2
    part: int = 0
    parts: int = 1
    text: str
    """The compressed JSON, in base 64."""


def compressed(text: str) -> str:
    """Gives a text in the form that a write holds."""
    return b64encode(zlib.compress(text.encode())).decode()


def store_write(instance: dg.DagsterInstance, partition: str, write: Write) -> None:
    """Stores a write in as many events as it needs."""
    starts = range(0, len(write.text), MAX_EVENT_CHARACTERS)
    for number, start in enumerate(starts):
        fields = {"part": number, "parts": len(starts), "text": write.text[start : start + MAX_EVENT_CHARACTERS]}
        metadata = {_ENTRY: as_metadata(write.model_copy(update=fields))}
        instance.report_runless_asset_event(reserved_observation(STATE, metadata, partition=partition))


def newest_writes(instance: dg.DagsterInstance, partition: str) -> Iterator[tuple[Write, str]]:
    """Yields each complete write with its plain text, newest first. If one was corrupt, it ends by raising."""
    parts: dict[str, dict[int, str]] = defaultdict(dict)
    problem = None
    for event in newest_first(instance.fetch_observations, in_partition(STATE, partition), page=2):
        try:
            if found := stored_in(event, _ENTRY, Write):
                parts[found.write][found.part] = found.text
                if len(parts[found.write]) == found.parts:
                    text = "".join(text for _, text in sorted(parts[found.write].items()))
                    yield found.model_copy(update={"text": text}), zlib.decompress(b64decode(text)).decode()
        except (ValueError, zlib.error) as error:
            problem = error
    if problem:
        raise UnreadableRecord(f"the stored state can't be read ({problem})")


def changes_between(old: str, new: str) -> str:
    """Describes a new JSON text as a list of its pieces, in which [start, end] stands for pieces of the old text."""
    pieces = old.split(_BETWEEN_PIECES)
    places = {piece: place for place, piece in enumerate(pieces)}
    changes: list[str | list[int]] = []
    for piece in new.split(_BETWEEN_PIECES):
        if changes and isinstance(run := changes[-1], list) and pieces[run[1] : run[1] + 1] == [piece]:
            run[1] += 1
        else:
            changes.append([places[piece], places[piece] + 1] if piece in places else piece)
    return json.dumps(changes)


def with_changes(old: str, changes: str) -> str:
    """Rebuilds the new text from the old one and the result of `changes_between`."""
    pieces = old.split(_BETWEEN_PIECES)
    runs = ([each] if isinstance(each, str) else pieces[slice(*each)] for each in json.loads(changes))
    return _BETWEEN_PIECES.join(piece for run in runs for piece in run)
