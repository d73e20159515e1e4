"""One rule's outcome."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, Self

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict  # Before Python 3.12, pydantic refuses the standard one.

from .profile import LogicalType
from .stored import Record

SliceValue = bool | int | str


class Severity(StrEnum):
    """Equal to its name, and ordered by harm."""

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


@with_config(ConfigDict(extra="allow"))
class Evidence(TypedDict, total=False):
    """What later judgements or the report need of a finding. A feature adds its own keys in a subclass."""

    also: list[list[str | None]]
    """The rule, column and segment of each other failure that this finding stands for."""
    was: dict[str, str | None]
    """The status and severity of an accepted finding, for an undo."""
    in_load: bool
    """Whether it is about an appended table's newest load, and not the whole table."""
    highs: dict[str, float]
    """Nulls: the highest expected rate of each column."""
    expected: dict[str, LogicalType | None]
    """Schema: the type that each changed column should have, or None where it shouldn't be there."""
    breach_at: str
    """Duration: when the trend passes the budget, in ISO format."""


class Finding(Record):
    """One rule's outcome, with its evidence."""

    check: str
    """The short name, such as "volume"."""
    rule: str
    """Which of the check's rules, such as "drop"."""
    status: Literal["pass", "fail", "learning", "unknown", "unchecked"]
    """"unknown" could not be judged: it fails as a MEDIUM warning, and never blocks.

    "unchecked" is a check in Dagster that had nothing to measure. It raises nothing, and is no pass.
    """
    message: str
    """One sentence of plain text."""
    severity: Severity | None = None
    """Set when the finding failed."""
    column: str | None = None
    segment: str | None = None
    metric: str | None = None
    """What `value` measures, such as "rows". Charts plot it between `low` and `high`."""
    value: float | None = None
    expected: float | None = None
    low: float | None = None
    high: float | None = None
    resolution: Literal["adopted", "accepted"] | None = None
    """Why a change passes."""
    evidence: Evidence = {}
    where: dict[str, SliceValue] = {}
    """The slice of the rows that explains an anomaly, as a value for each column. Empty where none does."""
    predicate: str | None = None
    """An SQL condition that selects the suspect rows."""
    query: str | None = None
    """For a table in a database, a whole query of the suspect rows."""

    @classmethod
    def unknown(cls, check: str, message: str) -> Self:
        return cls(check=check, rule="unmeasured", status="unknown", severity=Severity.MEDIUM, message=message)

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "unknown")


def anomalies_of(findings: Iterable[Finding]) -> list[Finding]:
    """The failed findings, worst first; equals keep their order."""
    return sorted((f for f in findings if f.failed), key=lambda f: f.severity or Severity.LOW, reverse=True)
