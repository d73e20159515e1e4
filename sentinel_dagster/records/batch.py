"""One batch with what was found in it, and the stored records that hold or place batches."""

from datetime import datetime
from typing import Any

from .columns import find_column
from .finding import Finding, anomalies_of
from .old_findings import migrate_findings
from .profile import Profile
from .settings.checks import accepted_as
from .stored import Record, Stored

DETAILED_BATCHES = 100
"""Only the newest batches of a history hold their columns. Older ones keep their rows, run time and metrics."""


class Acceptance(Record):
    """Someone's word that a batch, or one thing about it, is the new normal."""

    by: str
    reason: str
    at: datetime
    check: str | None = None
    column: str | None = None
    """Where set, only the findings of this check and column are accepted."""
    earlier: "Acceptance | None" = None
    """The acceptance of the same batch before this one, which still holds."""

    def covers(self, finding: Finding) -> bool:
        """Says whether a finding is one of those that this accepts."""
        name = accepted_as(finding)
        return self.check in (None, finding.check) and (
            self.column is None or (name is not None and find_column(self.column, [name]) is not None)
        )

    def applied(self, finding: Finding) -> Finding:
        """Gives the finding as a pass, if it failed and this covers it."""
        return finding.accept(self.by, self.reason) if finding.failed and self.covers(finding) else finding


class Window(Record):
    """How much time a time partition's batch covers."""

    elapsed: float = 1
    """The share of the partition's window that had passed when it was measured."""
    days: float | None = None
    """The usual length of the asset's windows at that time. Known once the batch was judged."""


class Batch(Record):
    at: datetime
    """The partition's start, or else the event's time. Always with a zone, whose calendar sets the seasons."""
    profile: Profile
    findings: tuple[Finding, ...] = ()
    """Empty for a batch that was never judged: seeded, older than monitoring, or run without its checks."""
    acceptance: Acceptance | None = None
    partition: str | None = None
    window: Window | None = None
    run_id: str | None = None
    storage_id: int | None = None
    """Of the event that holds the profile."""
    withdrawal_id: int | None = None
    """The storage id of the event that last withdrew an acceptance of it."""

    @property
    def anomalies(self) -> list[Finding]:
        """The failed findings, worst first."""
        return anomalies_of(self.findings)

    def accepted(self, acceptance: Acceptance) -> "Batch":
        """Gives this batch with the anomalies that an acceptance, or one before it, covers turned into passes."""
        findings = (self.accepted(acceptance.earlier) if acceptance.earlier else self).findings
        return self.model_copy(update={"findings": tuple(map(acceptance.applied, findings)), "acceptance": acceptance})

    def without_last_acceptance(self) -> "Batch":
        """Gives this batch with the findings of its latest acceptance failing again."""
        earlier = self.acceptance and self.acceptance.earlier
        bare = self.model_copy(update={"findings": tuple(f.unaccept() for f in self.findings), "acceptance": None})
        return bare.accepted(earlier) if earlier else bare


class Checkpoint(Stored):
    """A history in one record, so that a check needn't read an event for each old batch. Only a cache."""

    FORMAT = 2

    seen: int
    """It reflects the events of its batches up to this storage id."""
    batches: tuple[Batch, ...]
    """Abridged."""

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return fields | {"batches": [migrate_findings(batch) for batch in fields["batches"]]}


class Seed(Stored):
    """Where a seeded batch belongs, as the user gave it: only the reader knows how the asset is partitioned."""

    at: datetime | None = None
    """May have no zone."""
    partition: str | None = None
