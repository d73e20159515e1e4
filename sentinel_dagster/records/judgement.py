"""The stored outcome of checking one batch."""

from datetime import datetime
from typing import Any, Self

from .batch import Acceptance, Batch, Window
from .code import Code
from .finding import Finding
from .old_findings import migrate_findings
from .stored import Stored


class Judgement(Stored):
    """What some checks found in one batch. It says nothing about a check that none of its findings names.

    It is recorded on the asset, where it is history, and in the outbox, where the alert sensor finds it.
    """

    FORMAT = 2

    asset: str
    at: datetime
    """The batch's time, as in `Batch.at`."""
    findings: tuple[Finding, ...]
    partition: str | None = None
    window: Window | None = None
    run_id: str | None = None
    """The id of the run that made the batch."""
    storage_id: int | None = None
    """The storage id of the event that made the batch, or None if that is the event which holds this judgement."""
    acceptance: Acceptance | None = None
    has_results: bool = True
    code: Code | None = None
    withdraws: bool = False
    """Whether it undoes the batch's latest acceptance, so that only `acceptance` is left."""

    @property
    def is_of_a_check(self) -> bool:
        """Whether a check made it, rather than a person who accepted the batch or took that back."""
        return not (self.acceptance or self.withdraws)

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        return migrate_findings(fields)

    @classmethod
    def of(cls, asset: str, batch: Batch) -> Self:
        return cls(asset=asset, **{name: value for name, value in batch if name != "profile"})
