"""One batch with what was found in it, and the stored records that hold or place batches."""

from collections.abc import Container, Mapping
from datetime import datetime
from typing import Any

from .code import Code
from .columns import find_column
from .finding import Finding, anomalies_of
from .old_findings import migrate_findings
from .private import Private
from .profile import Profile
from .settings.checks import accepted_as
from .stored import Record, Stored

DETAILED_BATCHES = 100
"""Only this many of a history's newest batches hold their columns. Older ones keep their rows, run time and metrics."""
MAX_DETAILED_COLUMNS = 28_000
"""The most columns that those batches hold together, so a wide table has fewer of them."""
MIN_DETAILED_BATCHES = 28
"""Four of each weekday, and enough that a failure is adopted before the good batches are forgotten."""


def detailed_batches(columns: int) -> int:
    """Says how many batches of a table this wide keep their columns in its history."""
    return max(MIN_DETAILED_BATCHES, min(DETAILED_BATCHES, MAX_DETAILED_COLUMNS // max(columns, 1)))


class Acceptance(Record):
    """A person's decision that a batch, or one check or column of it, is the new normal."""

    by: str
    reason: str
    at: datetime
    check: str | None = None
    column: str | None = None
    """Where set, only the findings of this check and column are accepted."""
    origin: str | None = None
    """The asset that was named, if this batch was accepted along with it."""
    subjects: tuple[tuple[str, str | None, str | None], ...] = ()
    """Where set, only the findings with one of these checks and `Finding.subject`s are accepted."""
    earlier: "Acceptance | None" = None
    """The acceptance of the same batch before this one, which still holds."""

    def covers(self, finding: Finding) -> bool:
        """Says whether a finding is one of those that this accepts."""
        if self.subjects:
            return (finding.check, *finding.subject) in self.subjects
        name = accepted_as(finding)
        return self.check in (None, finding.check) and (
            self.column is None or (name is not None and find_column(self.column, [name]) is not None)
        )

    def applied(self, finding: Finding) -> Finding:
        """Gives the finding as a pass, if it failed or is watched, and this covers it."""
        return finding.accept(self.by, self.reason) if finding.unwatch().failed and self.covers(finding) else finding


class Window(Record):
    """How much time a time partition's batch covers."""

    elapsed: float = 1
    """The share of the partition's window that had passed when it was measured."""
    days: float | None = None
    """The usual length of the asset's windows at that time. It is known once the batch was judged."""


class Batch(Record):
    """One materialization or observation of an asset or a partition, with its profile and its findings."""

    at: datetime
    """The partition's start, or else the event's time. It always has a zone, whose calendar sets the seasons."""
    profile: Profile
    findings: tuple[Finding, ...] = ()
    """The findings. There are none if the batch was seeded, is older than monitoring, or ran without its checks."""
    acceptance: Acceptance | None = None
    partition: str | None = None
    window: Window | None = None
    run_id: str | None = None
    storage_id: int | None = None
    """The storage id of the event that made the batch, which identifies it."""
    has_results: bool = True
    """False for a batch of a dbt source that has no checks in Dagster."""
    code: Code | None = None
    """The code that built it, where the asset is a dbt model or has a code version."""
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

    def unwatched(self, checks: Container[str] | None = None) -> "Batch":
        """Gives this batch with the watched findings of some checks, or of all, turned into failures."""
        if not any(finding.watched for finding in self.findings):
            return self
        findings = tuple(f.unwatch() if checks is None or f.check in checks else f for f in self.findings)
        return self.model_copy(update={"findings": findings})

    def hiding(self, named: Mapping[str, Private]) -> "Batch":
        """Removes the values of columns that were still public when this batch was measured and judged."""
        if (profile := self.profile.hiding(named)) is self.profile:
            return self
        hidden = profile.private.keys() - self.profile.private.keys()
        findings = tuple(f.without_values() if hidden & {f.column, *f.where} else f for f in self.findings)
        return self.model_copy(update={"profile": profile, "findings": findings})

    @property
    def acceptances(self) -> list[Acceptance]:
        """The acceptances that hold, the earliest first."""
        chain = [self.acceptance] if self.acceptance else []
        while chain and chain[0].earlier:
            chain.insert(0, chain[0].earlier)
        return chain

    def without(self, accepted_at: datetime) -> "Batch":
        """Gives this batch with the findings of one of its acceptances failing again."""
        batch = self.model_copy(update={"findings": tuple(f.unaccept() for f in self.findings), "acceptance": None})
        for each in (each for each in self.acceptances if each.at != accepted_at):
            batch = batch.accepted(each.model_copy(update={"earlier": batch.acceptance}))
        return batch


class Backup(Stored):
    """A copy of a batch that is stored outside any run, so that deleting runs loses no history.

    Like `Checkpoint` it holds profiles and findings, so it needs a new format when `Profile` or `Judgement` gets one.
    """

    batch: Batch


class Checkpoint(Stored):
    """A cache of a whole history, so that a check needn't read an event for each old batch."""

    FORMAT = 2

    seen: int
    """It reflects the events of its batches up to this storage id."""
    batches: tuple[Batch, ...]
    """The batches. Only a large table's daily scans keep their columns."""

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return fields | {"batches": [migrate_findings(batch) for batch in fields["batches"]]}


class Seed(Stored):
    """Where a seeded batch belongs, as the user gave it: only the reader knows how the asset is partitioned."""

    at: datetime | None = None
    """The batch's time, which may have no zone."""
    partition: str | None = None
