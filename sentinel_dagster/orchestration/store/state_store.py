"""Keeps the sensor's state in Dagster's events, which every deployment has, Dagster+ included.

The cursor won't do: Dagster copies it into every tick, and drops it when a tick fails.

A state is its newest snapshot, plus the newest write of changes if that was made against this snapshot. So a tick reads
two writes, and a small change to a large state is a small event. Once the changes grow, a new snapshot replaces them.
"""

import json
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from uuid import uuid4

import dagster as dg
from pydantic import ValidationError

from ...records.heavy_imports import collector_paused
from ...records.stored import UnreadableRecord
from .earlier_state import earlier_names, earlier_state, mark_migrated
from .events import in_partition, metadata_of
from .reserved import STATE, reserved_observation
from .sensor_state import SensorState
from .state_events import Write, changes_between, compressed, newest_writes, store_write, with_changes

MAX_CHANGES = 0.1
"""The size, as a share of the snapshot's, past which the changes give way to a new snapshot."""
_PROGRESS = {"positions", "seen", "saved_at"}
"""The fields that reading the same events again would restore. They are the second line of the stored JSON."""
_NAMES = "(code locations)"
"""The partition of sentinel/state that lists the states."""


class StateStore:
    """Loads and saves states during one tick. `report` gets a sentence for each incident that can't be read."""

    def __init__(self, instance: dg.DagsterInstance, report: Callable[[str], None]) -> None:
        self._instance = instance
        self._report = report
        self._snapshots: dict[str, tuple[Write, str]] = {}
        self._stored: dict[str, str] = {}

    def names(self) -> list[str]:
        """Lists the states, one for each code location."""
        listed = self._instance.fetch_observations(in_partition(STATE, _NAMES), limit=1000).records
        names = [str(metadata_of(event)["name"].value) for event in listed]
        return list(dict.fromkeys(names if self._snapshots else [*names, *earlier_names(self._instance)]))

    def load(self, name: str) -> SensorState | None:
        """Gives the state that was last saved under a name. Raises `UnreadableRecord`."""
        if not (found := next(newest_writes(self._instance, f"{name} (snapshots)"), None)):
            return earlier_state(self._instance, name)
        snapshot, text = found
        newest, changes = next(newest_writes(self._instance, f"{name} (changes)"), found)
        if newest.parent == snapshot.write:
            text = with_changes(text, changes)
        if snapshot.state_format != SensorState.FORMAT:
            return SensorState.unpack({"format": snapshot.state_format, "data": text})
        state = self._validated(text)
        self._snapshots[name], self._stored[name] = found, text
        return state

    def find(self, assets: Collection[str]) -> SensorState | None:
        """Gives the newest state of the project that has these assets, whatever its code location is or was called."""
        found = []
        for name in self.names():
            with suppress(UnreadableRecord):  # Its own sensor reports it.
                state = self.load(name)
                if state and 2 * sum(asset in assets for asset in state.landmarks) >= len(state.landmarks) > 0:
                    found.append(state)
        return max(found, key=lambda state: state.saved_at or state.since, default=None)

    def save(self, state: SensorState, now: datetime, *, progress_too: bool = True) -> None:
        """Stores a state whole or not at all, if it has changed. Mere progress counts only with `progress_too`."""
        name, stored = state.name, self._stored.get(state.name, "")
        first_line = state.as_json(exclude=_PROGRESS).removesuffix("}") + ",\n"

        def text() -> str:
            return first_line + state.as_json(include=_PROGRESS).removeprefix("{")

        if (stored == text()) if progress_too else stored.startswith(first_line):
            return
        state.saved_at = now
        self._stored[name] = text()
        if not stored:
            self._instance.report_runless_asset_event(reserved_observation(STATE, {"name": name}, partition=_NAMES))
        if not (stored and self._save_changes(name)):
            snapshot = Write(write=uuid4().hex[:12], state_format=state.FORMAT, text=compressed(self._stored[name]))
            store_write(self._instance, f"{name} (snapshots)", snapshot)
            self._snapshots[name] = snapshot, self._stored[name]
        for each in () if stored else (name, *state.former_names):
            mark_migrated(self._instance, each)

    def _save_changes(self, name: str) -> bool:
        """Stores what differs from the snapshot, if that is small. Says whether it was."""
        snapshot, text = self._snapshots[name]
        changes = compressed(changes_between(text, self._stored[name]))
        if is_small := len(changes) <= MAX_CHANGES * len(snapshot.text):
            write = Write(write=uuid4().hex[:12], parent=snapshot.write, text=changes)
            store_write(self._instance, f"{name} (changes)", write)
        return is_small

    @collector_paused()
    def _validated(self, text: str) -> SensorState:
        """Builds the state, leaving out any incident that is corrupt."""
        try:
            return SensorState.model_validate_json(text)
        except ValidationError as error:
            match error.errors()[0]:
                case {"loc": ("incidents", str(name), *_)}:
                    self._report(f"The stored incident {name} is corrupt, and was dropped.")
                    del (fields := json.loads(text))["incidents"][name]
                    return self._validated(json.dumps(fields))
            raise UnreadableRecord(f"the stored state is corrupt: {error.errors()[0]['msg']}") from None
