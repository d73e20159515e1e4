"""An incident is a group of related anomalies, open until all have ended. Assets are named as "a/b"."""

from datetime import datetime

from pydantic import ConfigDict, Field

from ..batch import Acceptance
from ..finding import Finding, Severity
from ..stored import Record, Stored
from .notification import Ending


class FailedBatch(Record):
    """One check failing on one batch."""

    findings: tuple[Finding, ...]
    """The failed findings, worst first."""
    at: datetime
    """The partition's start, or else the time at which the batch was written."""
    seen_at: datetime
    """When the check ran."""
    partition: str | None = None
    run_id: str | None = None
    storage_id: int | None = None
    previous_id: int | None = None
    """The storage id of the batch of the same partition that the check judged before, if it is known."""

    @property
    def severity(self) -> Severity:
        return self.findings[0].severity or Severity.LOW

    @property
    def unmeasured(self) -> bool:
        return all(finding.status == "unknown" for finding in self.findings)

    @property
    def is_moderate_deploy(self) -> bool:
        """Whether all that failed is a moderate shift that began with a deploy, which people hear of only once."""
        return all(finding.deploy and finding.deploy.is_moderate for finding in self.findings)

    @property
    def cause(self) -> str | None:
        """The reason why the batch could not be measured, or None if it was. One cause always has the same text."""
        return self.findings[0].message if self.unmeasured else None


class Failure(Record):
    """One check failing on one batch after another."""

    asset: str
    """The asset whose check failed."""
    origin: str | None = None
    """The asset that its findings blame, if that is another."""
    check: str
    """The check's name in Dagster, such as "sentinel_volume"."""
    series: str = ""
    """The part of the partition key that its batches share: a static partition, or all dimensions but the time."""
    latest: FailedBatch
    peak: FailedBatch | None = None
    """An earlier failed batch that was worse than the latest."""
    storage_id: int | None = None
    """The storage id of its first failed batch."""
    flagged: dict[str, datetime] = Field(default_factory=dict)
    """The partitions that hold flagged data, and when each was judged."""
    ending: Ending | None = None
    ended_at: datetime | None = None
    cleared_at: datetime | None = None
    """When the check ran that ended it. `ended_at` is when the sensor learned of that."""
    cleared_id: int | None = None
    """The storage id of the batch that ended it, if that was a new one."""
    declared: bool = True
    """False for another tool's check that no definition declares, such as a dbt source test."""
    recalled: bool = False
    """Whether it had ended, and is active again only as the cause of a new symptom. Alone it is no news."""
    told: tuple[Finding, ...] | None = None
    """While its incident's messages are held back, the findings that it had before. Newer ones may yet move."""

    @property
    def blamed(self) -> str:
        return self.origin or self.asset

    @property
    def slot(self) -> tuple[str | None, ...]:
        """What tells it from the other failures of its incident."""
        return self.asset, self.check, self.series, self.origin

    @property
    def key(self) -> tuple[str, str, str]:
        return self.asset, self.check, self.series

    @property
    def worst(self) -> FailedBatch:
        return self.peak or self.latest


class Incident(Stored):
    """Related failures, of which people hear together. It is mutable, as copying it for each failure would be slow."""

    model_config = ConfigDict(frozen=False)

    id: str
    asset: str
    """The origin: the most upstream asset that failed, or that a failure blames."""
    opened_at: datetime
    failures: list[Failure] = []
    held_since: datetime | None = None
    """The time since which its messages are held back, because its run may report more."""
    awaited_runs: frozenset[str] = frozenset()
    announced: bool = False
    """Whether a message may have named its id, so that it can no longer be merged into another incident."""
    acceptance: Acceptance | None = None
    resolved_at: datetime | None = None
    closed: bool = False
    """Whether every channel knows of its end. It is then kept only so that rerunning a flagged partition is no news."""
    unheard: bool = False
    """Whether it was closed with no message at all, as under a silence. A rerun that fails is then news."""
    shared_cause: bool = False
    """Whether it gathers tables that could not be measured for one cause. They needn't lie below the origin."""
    lingering: tuple[str, ...] = ()
    """Once the origin no longer fails: the most upstream asset that still does, and then those below that one."""
    began_at: str | None = None
    """The origin that no longer fails, in the copy that `as_it_stands` gives."""

    @property
    def as_it_began(self) -> "Incident":
        return self.model_copy(update={"asset": self.began_at, "began_at": None}) if self.began_at else self

    @property
    def as_it_stands(self) -> "Incident":
        """The incident with the asset that it is now about as its origin."""
        return (
            self.model_copy(update={"asset": self.lingering[0], "began_at": self.began_at or self.asset})
            if self.lingering
            else self
        )

    @property
    def active(self) -> list[Failure]:
        """The failures that have not ended: the origin's first, then the worst."""
        failing = [failure for failure in self.failures if not failure.ending]
        return sorted(failing, key=lambda f: (f.blamed != self.asset, -f.latest.severity.rank, bool(f.origin)))

    @property
    def at_origin(self) -> list[Failure]:
        """The origin's own failures, and those that blame it."""
        return [failure for failure in self.failures if failure.blamed == self.asset]

    @property
    def symptoms(self) -> list[str]:
        """The other assets that still fail."""
        return list(dict.fromkeys(failure.asset for failure in self.active if failure.asset != self.asset))

    @property
    def severity(self) -> Severity:
        """The worst severity among the active failures or, once none is left, the worst that it reached."""
        return max({f.latest.severity for f in self.failures if not f.ending}, default=None) or self.peak

    @property
    def peak(self) -> Severity:
        return max(failure.worst.severity for failure in self.failures)

    @property
    def headline(self) -> str:
        """The sentence of what fails now, or else of what failed last."""
        first = (self.active or [max(self.at_origin, key=lambda f: f.ended_at or self.opened_at)])[0]
        return ("" if first.asset == self.asset else f"Seen in {first.asset}: ") + first.latest.findings[0].message

    @property
    def partitions(self) -> list[str]:
        """The origin's partitions that hold flagged data."""
        return sorted({partition for each in self.at_origin if not each.origin for partition in each.flagged})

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

    @property
    def sentence(self) -> str:
        until = f"{self.asset} is silenced until {self.until:%Y-%m-%d %H:%M} UTC, by {self.by}"
        return f"{until}: {self.reason}" if self.reason else f"{until}."
