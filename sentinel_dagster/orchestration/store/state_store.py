"""Where the sensor's memory is kept. Not in its cursor, which Dagster copies into every tick and drops on a crash."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import dagster as dg

from ...records.stored import Stored, UnreadableRecord
from ..internals import keep_value, kept_value
from .sensor_state import SensorState

_PREFIX = "sentinel/alerts/"
_NAMES = "sentinel/ledgers"


class StateStore(Protocol):
    def names(self) -> Sequence[str]:
        """Lists the states, one for each code location."""

    def load(self, name: str) -> SensorState | None:
        """Gives the state that was last saved under a name. Raises `UnreadableRecord`."""

    def save(self, state: SensorState) -> None:
        """Stores a state whole, or not at all."""


def state_store(instance: dg.DagsterInstance) -> StateStore:
    return KeyValueStore(instance)


def find_state(store: StateStore, assets: Collection[str]) -> SensorState | None:
    """The newest state of the project that has these assets, whatever its code location is or was called."""
    found = []
    for name in store.names():
        with suppress(UnreadableRecord):  # Its own sensor reports it.
            state = store.load(name)
            if state and state.saved_at and 2 * sum(a in assets for a in state.landmarks) >= len(state.landmarks) > 0:
                found.append((state.saved_at, state))
    return max(found, key=lambda each: each[0])[1] if found else None


class StateNames(Stored):
    """The key-value table can't be listed."""

    ledgers: tuple[str, ...] = ()


@dataclass(frozen=True)
class KeyValueStore:
    """Keeps each state as one value in the instance's key-value table."""

    instance: dg.DagsterInstance

    def names(self) -> Sequence[str]:
        with suppress(UnreadableRecord):  # Nothing is lost: each sensor adds itself again.
            return StateNames.from_text(kept_value(self.instance, _NAMES)).ledgers
        return ()

    def load(self, name: str) -> SensorState | None:
        text = kept_value(self.instance, _PREFIX + name)
        return None if text is None else SensorState.from_text(text)

    def save(self, state: SensorState) -> None:
        keep_value(self.instance, _PREFIX + state.name, json.dumps(state.pack()))
        # Two locations may write this at once. The one that loses adds itself again at its next save.
        if state.name not in (known := self.names()):
            keep_value(self.instance, _NAMES, json.dumps(StateNames(ledgers=(*known, state.name)).pack()))
