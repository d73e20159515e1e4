"""How much of an asset is measured."""

from typing import Literal, Self

from .profile import Profile
from .settings.policy import Policy
from .stored import Record

Extent = Literal["full", "counts", "schema", "none"]
"""Every row; the row count, and the schema if there is one; the schema alone; nothing."""


class Coverage(Record):
    """One asset's line in `sentinel coverage`."""

    asset: str
    measured: Extent
    """How much of its newest batch was measured."""
    reason: str = ""
    """Why it isn't measured in full."""
    advice: str | None = None
    """The one line that would improve it."""
    expected: Extent | None = None
    """For an asset with no batch yet, what its definition promises."""
    monitored: bool = True
    private: dict[str, str] = {}
    """The columns of which no value is stored, each with the reason."""

    def with_private(self, policy: Policy, profile: Profile | None) -> Self:
        """Adds the private columns of the newest profile or, where none is known, those that the definitions name."""
        found = profile.private if profile and profile.columns else policy.named_private
        return self.model_copy(update={"private": {name: why.reason for name, why in found.items()}})


def extent_of(profile: Profile) -> Extent:
    if profile.rows is None:
        return "schema" if profile.columns else "none"
    return "full" if any(column.nulls is not None for column in profile.columns.values()) else "counts"
