"""Keeps the sensor's state in Dagster's events, which every deployment has, Dagster+ included.

Events are a cost, so each write holds only what changed since the one before, and now and then the whole state, so
that a tick reads few. How far the sensor has read is not worth an event by itself: losing it only means reading some
events again that changed nothing. So it travels in the cursor, until something else is written.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar
from uuid import uuid4

import dagster as dg
from pydantic import ValidationError

from ...records.stored import Stored, UnreadableRecord
from ..internals import keep_value, kept_value
from .events import as_metadata, in_partition, newest_first, stored_in
from .reserved import STATE, reserved_observation
from .sensor_state import SensorState

MAX_EVENT_CHARACTERS = 100_000
MAX_CHANGES = 30
"""After so many writes of changes, the next holds the whole state."""
MAX_PROGRESS_CHARACTERS = 2000
MAX_PROGRESS_AGE = timedelta(hours=1)
_ENTRY = "sentinel/state"
_NAMES = "(code locations)"
"""The partition that lists the others. Each state has its name as its partition."""
_OLD_STATE, _OLD_NAMES, _MIGRATED = "sentinel/alerts/", "sentinel/ledgers", "sentinel/migrated/"

Json = dict[str, Any]


class StateEvent(Stored):
    """One write, or a part of a large one. A write counts only if all its parts are there."""

    FORMAT: ClassVar[int] = SensorState.FORMAT

    write: str
    parent: str | None = None
    """The write to which this one is a JSON merge patch, or None where it is the whole state."""
    part: int = 0
    parts: int = 1
    text: str
    """Compressed JSON, in base 64."""


class OldNames(Stored):
    """The list of states in the key-value table, where earlier releases kept them."""

    ledgers: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Head:
    """The state after a write."""

    write: str
    document: Json
    changes: int = 0


class EventStateStore:
    """A `StateStore` that lives for one tick. `progress` is that of the tick before."""

    def __init__(self, instance: dg.DagsterInstance, progress: str = "") -> None:
        self._instance = instance
        self._heads: dict[str, _Head] = {}
        self._migrating: set[str] = set()
        self.progress = progress

    def names(self) -> Sequence[str]:
        listed = self._instance.fetch_observations(in_partition(STATE, _NAMES), limit=1000).records
        names = [str(event.asset_observation.metadata["name"].value) for event in listed if event.asset_observation]
        if not self._heads:  # A sensor that has its state in events has no use for the old table.
            with suppress(UnreadableRecord):
                names += OldNames.from_text(kept_value(self._instance, _OLD_NAMES)).ledgers
        return list(dict.fromkeys(names))

    def load(self, name: str) -> SensorState | None:
        if not (head := self._read(name)):
            return self._load_old(name)
        state = None
        if self.progress.startswith(head.write):
            with suppress(ValueError, AttributeError):  # People can edit the cursor.
                progress = json.loads(self.progress.removeprefix(head.write))
                state = SensorState.model_validate(_patched(head.document, progress))
        try:
            state = state or SensorState.model_validate(head.document)
        except ValidationError as error:
            raise UnreadableRecord(f"the stored state is corrupt: {error.errors()[0]['msg']}") from None
        self._heads[name] = head
        return state

    def save(self, state: SensorState) -> None:
        name, head = state.name, self._heads.get(state.name)
        document = state.model_dump(mode="json", exclude_defaults=True)
        patch = _patch(head.document, document) if head else document
        if head and _is_only_progress(patch):
            progress = {key: value for key, value in patch.items() if key != "saved_at"}
            self.progress = head.write + json.dumps(progress, separators=(",", ":")) if progress else ""
            age = datetime.fromisoformat(document["saved_at"]) - datetime.fromisoformat(head.document["saved_at"])
            if not progress or (len(self.progress) <= MAX_PROGRESS_CHARACTERS and age < MAX_PROGRESS_AGE):
                return
        if not head:
            self._report(_NAMES, {"name": name})
        if head and head.changes < MAX_CHANGES:
            self._heads[name] = _Head(self._write(name, patch, head.write), document, head.changes + 1)
        else:
            self._heads[name] = _Head(self._write(name, document, None), document)
        self.progress = ""
        for old in self._migrating & {name, *state.former_names}:
            keep_value(self._instance, _MIGRATED + old, "yes")  # Or it would come back after a wipe of the events.

    def _write(self, name: str, content: Json, parent: str | None) -> str:
        write, text = uuid4().hex[:12], b64encode(zlib.compress(json.dumps(content).encode())).decode()
        parts = [text[start : start + MAX_EVENT_CHARACTERS] for start in range(0, len(text), MAX_EVENT_CHARACTERS)]
        for number, part in enumerate(parts):
            event = StateEvent(write=write, parent=parent, part=number, parts=len(parts), text=part)
            self._report(name, {_ENTRY: as_metadata(event)})
        return write

    def _report(self, partition: str, metadata: Json) -> None:
        self._instance.report_runless_asset_event(reserved_observation(STATE, metadata, partition=partition))

    def _read(self, name: str) -> _Head | None:
        """Finds the newest whole state, and applies the writes that lead from it to the newest that can be read."""
        parts: dict[str, dict[int, str]] = defaultdict(dict)
        writes: dict[str, tuple[str | None, Json]] = {}
        problem = None
        for event in newest_first(self._instance.fetch_observations, in_partition(STATE, name), page=12):
            try:
                if not (found := stored_in(event, _ENTRY, StateEvent)):
                    continue
                parts[found.write][found.part] = found.text
                if len(parts[found.write]) == found.parts:
                    text = "".join(text for _, text in sorted(parts[found.write].items()))
                    writes[found.write] = found.parent, json.loads(zlib.decompress(b64decode(text)))
                    if found.parent is None:
                        return _newest(writes, found.write)
            except (ValueError, zlib.error) as error:
                problem = error
        if problem or writes:
            raise UnreadableRecord(f"the stored state has no readable start ({problem or 'its events are missing'})")
        return None

    def _load_old(self, name: str) -> SensorState | None:
        text = kept_value(self._instance, _OLD_STATE + name)
        if text is None or kept_value(self._instance, _MIGRATED + name):
            return None
        self._migrating.add(name)
        return SensorState.from_text(text)


def _newest(writes: dict[str, tuple[str | None, Json]], start: str) -> _Head:
    """`writes` come newest first. Where two ticks overlapped and wrote on one parent, the later wins."""
    heads = {start: _Head(start, writes[start][1])}
    for write, (parent, patch) in reversed(writes.items()):
        if parent in heads:
            heads[write] = _Head(write, _patched(heads[parent].document, patch), heads[parent].changes + 1)
    return list(heads.values())[-1]


def _patch(old: Json, new: Json) -> Json:
    """Gives the JSON merge patch that turns one into the other."""
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    nested = [key for key, value in changed.items() if isinstance(value, dict) and isinstance(old.get(key), dict)]
    return changed | {key: _patch(old[key], new[key]) for key in nested} | dict.fromkeys(old.keys() - new.keys())


def _patched(old: Json, patch: Json) -> Json:
    new = dict(old)
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = _patched(old.get(key, {}), value) if isinstance(value, dict) else value
    return new


def _is_only_progress(patch: Json) -> bool:
    recorders = all(change and change.keys() == {"position"} for change in (patch.get("channels") or {}).values())
    return recorders and patch.keys() <= {"positions", "late_timers", "channels", "saved_at"}
