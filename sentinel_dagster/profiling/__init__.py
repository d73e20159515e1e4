"""Table -> Profile. The engines are imported only when a table needs them."""

from typing import TYPE_CHECKING, Any

from ..records.policy import Policy
from ..records.profile import Profile
from .kinds import is_table

if TYPE_CHECKING:
    from .parts import Parts

__all__ = ["is_table", "profile", "profile_parts"]


def profile(table: Any, *, policy: Policy | None = None) -> Profile:
    """Measure a table: exact counts over every row, and summaries of a seeded sample. The table is not changed."""
    from .engines import measure

    return measure(table, policy or Policy(), None)[0]


def profile_parts(table: Any, column: str, parts: "Parts", *, policy: Policy | None = None) -> dict[str, Profile]:
    """One profile for each partition, by the value in `column`. A partition with no rows gets an empty one."""
    from .engines import measure
    from .parts import Split

    return dict(zip(parts, measure(table, policy or Policy(), Split(column, parts)), strict=True)) if parts else {}
