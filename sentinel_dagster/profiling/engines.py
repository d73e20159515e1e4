"""The contract that every engine keeps."""

from collections.abc import Sequence
from typing import Protocol

from ..records.profile import Profile
from .measurements import Measurements
from .scope import Scope


class Engine(Protocol):
    """Reads one table, which is its constructor's only argument. A new one needs a line in `kinds.TABLE_TYPES`.

    An engine only counts and samples. What a policy means is settled in `Scope`, and what may be stored in
    `Measurements.profile`, so that all engines agree.
    """

    names: Sequence[str]
    """The table's columns, known without reading a row."""

    def measure(self, scope: Scope) -> Sequence[Measurements]:
        """Read the table, and return one result for each of `scope.parts`."""

    def with_references(self, scope: Scope, profiles: list[Profile]) -> list[Profile]:
        """Adds the orphans of each reference to the measured profiles. Only a database can count those."""
        return profiles
