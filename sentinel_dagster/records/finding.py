"""A finding is one rule's outcome. It holds fields, and its message is made from them here."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, SerializeAsAny, with_config
from typing_extensions import TypedDict  # Before Python 3.12, pydantic refuses the standard one.

from .code import Deploy
from .profile import LogicalType
from .stored import Record
from .wording import counted

SliceValue = bool | int | str


class Severity(StrEnum):
    """How harmful a failure is. A severity equals its name, and compares by harm."""

    LOW = "LOW"
    MEDIUM = "MEDIUM"
    HIGH = "HIGH"
    CRITICAL = "CRITICAL"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return cls.__members__.get(str(value).upper())

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def is_error(self) -> bool:
        """Whether Dagster shows it as an ERROR, which a blocking check stops on."""
        return self >= Severity.HIGH

    def __lt__(self, other: str) -> bool:
        return self.rank < Severity(other).rank

    def __le__(self, other: str) -> bool:
        return self.rank <= Severity(other).rank

    def __gt__(self, other: str) -> bool:
        return self.rank > Severity(other).rank

    def __ge__(self, other: str) -> bool:
        return self.rank >= Severity(other).rank


_RANKS = {severity: rank for rank, severity in enumerate(Severity)}


class RecentPeriods(TypedDict):
    """The periods up to a failed one, for a picture. The finding's `low` and `high` are on the same scale."""

    first: str
    grain: str
    values: list[float | None]


class RestatedPeriods(TypedDict):
    """The restated periods and their neighbours, for a picture."""

    bounds: list[str]
    """The first day of each period, and then the day after the last."""
    before: list[float]
    after: list[float]


@with_config(ConfigDict(extra="allow"))
class Evidence(TypedDict, total=False):
    """Extra facts that later judgements or the report need. A feature adds its own keys in a subclass."""

    also: list[list[str | None]]
    """The rule, column and segment of each other failure that this finding stands for."""
    named: list[str]
    """For distribution, the lost or shifted categories that the message names."""
    share: float
    """For distribution, the share of the rows that a common, new or lost value fills."""
    highs: dict[str, float]
    """For nulls, the highest expected rate of each column."""
    expected: dict[str, LogicalType | None]
    """For schema, the type that each changed column should have, or None if it shouldn't be there."""
    flagged: list[str]
    """For a finding on the newest periods, the first day of each period that it is about, in ISO format."""
    recent: RecentPeriods
    restated: RestatedPeriods
    breach_at: str
    """For duration, the time at which the trend passes the budget, in ISO format."""


class Basis(NamedTuple):
    """The history that an expectation was learned from, such as 35 days."""

    batches: int
    unit: str
    """The time between batches, such as "day", or "batch" where it has no name."""

    def __str__(self) -> str:
        return counted(self.batches, f"earlier {self.unit}", "earlier batches" if self.unit == "batch" else None)


class Accepted(Record):
    """Who accepted a failed finding and why, and how it failed, so that the acceptance can be undone."""

    by: str
    reason: str = ""
    status: Literal["fail", "unknown"] = "fail"
    severity: Severity | None = None
    watched: Severity | None = None


class Finding(Record):
    """One rule's outcome, with its evidence.

    A plain finding needs only its text: `Finding(check=…, rule=…, status=…, message="It has arrived.")`.
    """

    model_config = ConfigDict(populate_by_name=True)

    check: str
    """The check's short name, such as "volume"."""
    rule: str
    """The rule of that check which decided, such as "drop"."""
    status: Literal["pass", "fail", "learning", "unknown", "unchecked"]
    """"unknown" could not be judged: it fails as a MEDIUM warning, and never blocks.

    "unchecked" is a check in Dagster that had nothing to measure. It raises nothing, and is no pass.
    """
    seen: str = ""
    """What was seen, as a clause: "dep_time is 51% null"."""
    norm: str = ""
    """What should have been seen, as a clause: "expected at most 6%", or "the policy allows at most 5%"."""
    basis: Basis | None = None
    """The history that the norm was learned from."""
    note: str = Field(default="", alias="message")
    """Whole sentences that end the message. They are all that a plain finding says."""
    severity: Severity | None = None
    """How harmful the failure is, or None if the finding didn't fail."""
    watched: Severity | None = None
    """The severity at which it will fail once it is confirmed, if it passes only because a large project doubts it."""
    column: str | None = None
    segment: str | None = None
    metric: str | None = None
    """What `value` measures, such as "rows". Charts plot it between `low` and `high`."""
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    periods: tuple[date, date] | None = None
    """The first and the last day that the finding is about, or None if it is about the whole batch."""
    origin: str | None = None
    """The asset at fault, if that is not the one that was judged: a table that lost keys, or a view that changed."""
    deploy: Deploy | None = None
    """The change of code with which it began."""
    load_rows: int | None = None
    """The rows in an appended table's newest load, if the finding is about that load alone."""
    resolution: Literal["adopted", "accepted"] | None = None
    """How a change came to pass: it was adopted by time, or accepted by a person."""
    adopted_because: str = ""
    """The reason for an adoption, as a clause: "it lasted 4 batches"."""
    accepted: Accepted | None = None
    evidence: SerializeAsAny[Evidence] = Field(default_factory=Evidence)  # Pydantic before 2.12 drops unlisted keys.
    where: dict[str, SliceValue] = Field(default_factory=dict)
    """The slice of the rows that explains an anomaly, as a value for each column. It is empty if none does."""
    slice: str = ""
    """That slice as a clause: "all of it where shop = 'north' (120 rows)"."""
    predicate: str | None = None
    """An SQL condition that selects the suspect rows."""
    query: str | None = None
    """A whole query of the suspect rows, for a table in a database."""

    @classmethod
    def unknown(cls, check: str, message: str) -> Self:
        """Makes the warning that a check could not be judged."""
        return cls(check=check, rule="unmeasured", status="unknown", severity=Severity.MEDIUM, message=message)

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "unknown")

    @property
    def subject(self) -> tuple[str | None, str | None]:
        """What it is about within its check: a column or a custom metric, and a segment."""
        return self.column or (self.metric if self.check == "metrics" else None), self.segment

    @property
    def message(self) -> str:
        """The finding in plain text, for people. Code reads the fields, and never this."""
        text = "" if self.load_rows is None else f"In the {counted(self.load_rows, 'row')} added: "
        if self.adopted_because:
            text += f"The change is adopted as the new normal, because {self.adopted_because}: "
        if self.seen:
            text += self.seen
            if self.slice:
                text += f"{',' if ': ' in text else ':'} {self.slice}"  # A second colon would read badly.
            if self.norm:
                text += f"; {self.norm}"
            if self.basis:
                text += f" from {self.basis}"
            text += ". " if self.note else "."
        if accepted := self.accepted:
            reason = f" ({accepted.reason})" if accepted.reason else ""
            text = f"Accepted by {accepted.by}{reason}: {text}"
        if self.watched:
            text = f"Unusual, watching. {text}"
        if self.deploy:
            return f"{(text + self.note).rstrip()} It began when the code of {self.deploy.model} changed."
        return text + self.note

    def watch(self) -> Self:
        """Turns a doubtful failure into a pass that awaits confirmation."""
        return self.replace(status="pass", severity=None, watched=self.severity)

    def unwatch(self) -> Self:
        """Gives the finding as it was before `watch`."""
        return self.replace(status="fail", severity=self.watched, watched=None) if self.watched else self

    def accept(self, by: str, reason: str) -> Self:
        """Turns a failed finding into a pass that remembers how it failed."""
        status: Literal["fail", "unknown"] = "unknown" if self.status == "unknown" else "fail"
        accepted = Accepted(by=by, reason=reason, status=status, severity=self.severity, watched=self.watched)
        return self.replace(status="pass", severity=None, watched=None, resolution="accepted", accepted=accepted)

    def unaccept(self) -> Self:
        """Gives the finding as it was before `accept`."""
        if (was := self.accepted) is None:
            return self
        status = "pass" if was.watched else was.status
        return self.replace(status=status, severity=was.severity, watched=was.watched, resolution=None, accepted=None)

    def without_values(self) -> Self:
        """Removes what may quote a column's values: the slice, and what the distribution check saw."""
        bare = self.replace(where={}, slice="", predicate=None, query=None)
        if self.seen and self.check != "distribution":
            return bare
        evidence = {name: value for name, value in self.evidence.items() if name != "named"}
        seen = f"{self.column or 'The table'} was judged on values that are now private"
        return bare.replace(seen=seen, norm="", basis=None, note="", evidence=evidence)

    def replace(self, **fields: object) -> Self:
        """Copies the finding with some fields changed."""
        return self.model_copy(update=fields)


def anomalies_of(findings: Iterable[Finding]) -> list[Finding]:
    """Lists the failed findings, worst first. Those of equal severity keep their order."""
    return sorted((f for f in findings if f.failed), key=lambda f: f.severity or Severity.LOW, reverse=True)
