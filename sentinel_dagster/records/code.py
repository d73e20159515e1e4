"""The code that built a batch, and the deploy with which a failure began."""

from .stored import Record


class CodeChange(Record):
    """A change to an asset's code."""

    storage_id: int | None = None
    """The id of the first batch that was built with it, or None in that batch itself."""
    columns: tuple[str, ...] | None = None
    """The columns that are now made differently, or None if any may be, or the rows."""
    included: str | None = None
    """The unique id of the included model that changed, if the asset's own code didn't."""


class Code(Record):
    """Hashes of the code that built a batch. The code itself isn't stored."""

    fingerprint: str
    included: dict[str, str] = {}
    """The fingerprint of each dbt model above it that has no batches of its own, such as an ephemeral one."""
    outline: str = ""
    """Hashes of how the SQL makes the rows and each column, which tell what a later change touches."""
    change: CodeChange | None = None
    """The latest change, if one was seen."""

    def is_same(self, other: "Code") -> bool:
        """Says whether two batches were built alike. A model that only one of them includes isn't compared."""
        return self.fingerprint == other.fingerprint and not self.changed_models(other)

    def changed_models(self, other: "Code") -> list[str]:
        return [
            node for node, fingerprint in self.included.items() if other.included.get(node, fingerprint) != fingerprint
        ]


class Deploy(Record):
    """The change of code with which a failure began."""

    model: str
    """The name of the asset, or of the ephemeral model, whose code changed."""
    is_moderate: bool = False
    """Whether the shift is small enough to be announced once, and adopted soon."""
