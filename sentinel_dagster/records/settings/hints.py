"""What is known of a table before it is read, apart from the user's settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..profile import Profile
from ..relations import Key, Reference

Candidates = Callable[[Profile], Sequence[tuple[Reference, Any]]]
"""A function that proposes a measured table's references, each with its parent as a `ParentTable`, or with None."""


@dataclass(frozen=True, kw_only=True)
class Hints:
    """What dbt, the table's last batch and the other tables can tell the engine that measures it."""

    previous: Profile | None = None
    now: datetime | None = None
    """The time as of which the table is measured, in a replay of its past."""
    time_column: str | None = None
    """The column that dbt names as the time of a row. The policy's own comes first."""
    keys: Sequence[Key] = ()
    references: Candidates | None = None
    exact_sums: bool = False
    """Whether to give `Profile.exact_sums`, with which totals are matched."""
    in_depth: bool = False
    """Whether the profile will not be stored, and so may hold every day, and a query for each key that repeats."""
