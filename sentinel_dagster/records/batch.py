"""One batch with what was found in it, and the stored records that hold or place batches."""

from datetime import datetime

from .finding import Finding, anomalies_of
from .profile import Profile
from .stored import Record, Stored

DETAILED_BATCHES = 100
"""Only the newest batches of a history hold their columns. Older ones keep their rows, run time and metrics."""


class Acceptance(Record):
    """Someone's word that a batch is the new normal."""

    by: str
    reason: str
    at: datetime


class Batch(Record):
    at: datetime
    """The partition's start, or else the event's time. Always with a zone, whose calendar sets the seasons."""
    profile: Profile
    findings: tuple[Finding, ...] = ()
    """Empty for a batch that was never judged: seeded, older than monitoring, or run without its checks."""
    acceptance: Acceptance | None = None
    partition: str | None = None
    run_id: str | None = None
    storage_id: int | None = None
    """Of the event that holds the profile."""

    @property
    def anomalies(self) -> list[Finding]:
        """The failed findings, worst first."""
        return anomalies_of(self.findings)

    def accepted(self, acceptance: Acceptance) -> "Batch":
        """This batch as the new normal, with its anomalies turned into passes."""
        note = f"Accepted by {acceptance.by}" + (f" ({acceptance.reason})" if acceptance.reason else "")
        passed = {"status": "pass", "severity": None, "resolution": "accepted"}
        findings = tuple(
            f.model_copy(update={**passed, "message": f"{note}: {f.message}"}) if f.failed else f for f in self.findings
        )
        return self.model_copy(update={"findings": findings, "acceptance": acceptance})


class Checkpoint(Stored):
    """A history in one record, so that a check needn't read an event for each old batch. Only a cache."""

    seen: int
    """It reflects the events of its batches up to this storage id."""
    batches: tuple[Batch, ...]
    """Abridged."""


class Seed(Stored):
    """Where a seeded batch belongs, as the user gave it: only the reader knows how the asset is partitioned."""

    at: datetime | None = None
    """May have no zone."""
    partition: str | None = None
