"""The stored outcome of checking one batch."""

from datetime import datetime
from typing import Any, Self

from .batch import Acceptance, Batch, Window
from .finding import Finding
from .old_findings import migrate_findings
from .stored import Stored


class Judgement(Stored):
    """Recorded on the asset, where it is history, and in the outbox, where the sensor finds it.

    It speaks only of the checks that its findings name, and each of those has at least one finding.
    """

    FORMAT = 2

    asset: str
    at: datetime
    """As `Batch.at`."""
    findings: tuple[Finding, ...]
    partition: str | None = None
    window: Window | None = None
    run_id: str | None = None
    """Of the run that made the batch."""
    storage_id: int | None = None
    """Of the event that holds the batch's profile."""
    acceptance: Acceptance | None = None
    withdraws: bool = False
    """Whether it undoes the batch's latest acceptance, so that only `acceptance` is left."""

    @property
    def is_of_a_check(self) -> bool:
        """False where it only tells that someone accepted the batch, or took that back."""
        return not (self.acceptance or self.withdraws)

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return migrate_findings(fields)

    @classmethod
    def of(cls, asset: str, batch: Batch) -> Self:
        return cls(asset=asset, **{name: value for name, value in batch if name != "profile"})
