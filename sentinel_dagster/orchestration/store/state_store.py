"""Where the sensor's state is kept. Not in its cursor, which Dagster copies into every tick and drops on a crash."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Protocol

from ...records.stored import UnreadableRecord
from .sensor_state import SensorState


class StateStore(Protocol):
    progress: str
    """What the last save thought not worth storing, for the cursor to hand to the next tick. It may be lost."""

    def names(self) -> Sequence[str]:
        """Lists the states, one for each code location."""

    def load(self, name: str) -> SensorState | None:
        """Gives the state that was last saved under a name. Raises `UnreadableRecord`."""

    def save(self, state: SensorState) -> None:
        """Stores a state whole, or not at all."""


def find_state(store: StateStore, assets: Collection[str]) -> SensorState | None:
    """The newest state of the project that has these assets, whatever its code location is or was called."""
    found = []
    for name in store.names():
        with suppress(UnreadableRecord):  # Its own sensor reports it.
            state = store.load(name)
            if state and state.saved_at and 2 * sum(a in assets for a in state.landmarks) >= len(state.landmarks) > 0:
                found.append((state.saved_at, state))
    return max(found, key=lambda each: each[0])[1] if found else None
