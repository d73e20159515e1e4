"""Related anomalies, open until resolved. Assets are named as "a/b"."""

from datetime import datetime

from .batch import Acceptance
from .finding import Finding, Severity
from .notification import Ending
from .stored import Record, Stored


class FailedBatch(Record):
    """One check failing on one batch."""

    findings: tuple[Finding, ...]
    """The failed ones, worst first."""
    at: datetime
    """As `Batch.at`."""
    seen_at: datetime
    """When the check ran."""
    partition: str | None = None
    run_id: str | None = None

    @property
    def severity(self) -> Severity:
        return self.findings[0].severity or Severity.LOW


class Failure(Record):
    """One check failing on one batch after another."""

    asset: str
    check: str
    """As Dagster names it, such as "sentinel_volume"."""
    series: str = ""
    """What its batches share: a static partition, or the dimensions beside the time."""
    latest: FailedBatch
    peak: FailedBatch | None = None
    """An earlier one that was worse."""
    storage_id: int | None = None
    """Of the event of its first batch."""
    flagged: dict[str, datetime] = {}
    """The partitions that hold flagged data, and when each was judged."""
    ending: Ending | None = None
    ended_at: datetime | None = None

    @property
    def key(self) -> tuple[str, str, str]:
        return self.asset, self.check, self.series

    @property
    def worst(self) -> FailedBatch:
        return self.peak or self.latest


class Incident(Stored):
    id: str
    asset: str
    """The origin: the most upstream asset that failed."""
    opened_at: datetime
    failures: tuple[Failure, ...] = ()
    held_since: datetime | None = None
    """While set, nobody is told of it: more news is on its way."""
    awaited_runs: frozenset[str] = frozenset()
    announced: bool = False
    """Somebody may know its id, so it can no longer vanish into another."""
    acceptance: Acceptance | None = None
    resolved_at: datetime | None = None

    @property
    def active(self) -> list[Failure]:
        """What still fails: the origin first, then the worst."""
        failing = [failure for failure in self.failures if not failure.ending]
        return sorted(failing, key=lambda f: (f.asset != self.asset, -f.latest.severity.rank))

    @property
    def at_origin(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.asset == self.asset]

    @property
    def symptoms(self) -> list[str]:
        """The assets below the origin that still fail."""
        return list(dict.fromkeys(failure.asset for failure in self.active if failure.asset != self.asset))

    @property
    def severity(self) -> Severity:
        """As it stands, or at its worst once nothing fails."""
        return max((failure.latest.severity for failure in self.active), default=self.peak)

    @property
    def peak(self) -> Severity:
        return max(failure.worst.severity for failure in self.failures)

    @property
    def headline(self) -> str:
        first = (self.active or self.at_origin)[0]
        return ("" if first.asset == self.asset else f"{first.asset}: ") + first.latest.findings[0].message

    @property
    def partitions(self) -> list[str]:
        """The origin's that hold flagged data."""
        return sorted({partition for failure in self.at_origin for partition in failure.flagged})

    @property
    def ending(self) -> Ending:
        """How the origin's failures ended. It has recovered only if nothing of it was accepted or adopted."""
        endings = {failure.ending for failure in self.at_origin}
        ranked: tuple[Ending, ...] = ("accepted", "adopted", "recovered")
        return next((ending for ending in ranked if ending in endings), "removed")


class Silence(Stored):
    """An expiring mute. A later one on the same asset replaces it."""

    asset: str
    until: datetime
    reason: str
    by: str
    at: datetime
