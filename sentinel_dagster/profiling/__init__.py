"""Turns a table into its profile. An engine is imported only when a table needs it."""

from collections.abc import Mapping
from typing import Any

from ..records.heavy_imports import collector_paused
from ..records.profile import Profile
from ..records.settings.policy import Policy
from .kinds import is_table

__all__ = ["is_table", "profile", "profile_partitions"]


def profile(table: Any, *, policy: Policy | None = None) -> Profile:
    """Measures a table: exact counts over every row, and summaries of a seeded sample. The table is not changed."""
    with collector_paused():
        from .dispatch import measure

    return measure(table, policy or Policy(), None)[0]


def profile_partitions(
    table: Any, column: str | tuple[str, ...], parts: Mapping[str, Any], *, policy: Policy | None = None
) -> dict[str, Profile]:
    """Measures each partition of a table, in one pass. A partition with no rows gets an empty one.

    `parts` gives each partition's window of time, or the text that `column` holds for it.
    """
    with collector_paused():
        from .dispatch import measure
        from .partitions import Split

    return dict(zip(parts, measure(table, policy or Policy(), Split.of(column, parts)), strict=True)) if parts else {}
