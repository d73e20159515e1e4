"""How much of an asset is measured."""

from typing import Literal

from .profile import Profile
from .stored import Record

Extent = Literal["full", "counts", "schema", "none"]
"""Every row; the row count, and the schema if there is one; the schema alone; nothing."""


class Coverage(Record):
    asset: str
    measured: Extent
    """In its newest batch."""
    reason: str = ""
    """Why it isn't measured in full."""
    advice: str | None = None
    """The one line that would improve it."""
    expected: Extent | None = None
    """For an asset with no batch yet, what its definition promises."""
    monitored: bool = True


def extent_of(profile: Profile) -> Extent:
    if profile.rows is None:
        return "schema" if profile.columns else "none"
    return "full" if any(column.nulls is not None for column in profile.columns.values()) else "counts"
