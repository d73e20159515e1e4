"""One rule's outcome."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal, Self

from .stored import Record
from .wording import cause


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
        return list(Severity).index(self)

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


class Finding(Record):
    """One rule's outcome, with its evidence."""

    check: str
    """The short name, such as "volume"."""
    rule: str
    """Which of the check's rules, such as "drop"."""
    status: Literal["pass", "fail", "learning", "unknown"]
    """"unknown" could not be judged: it fails as a MEDIUM warning, and never blocks."""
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
    evidence: dict[str, Any] = {}
    """JSON values that later judgements or the report need."""

    @classmethod
    def unknown(cls, check: str, message: str) -> Self:
        return cls(check=check, rule="unmeasured", status="unknown", severity=Severity.MEDIUM, message=message)

    @classmethod
    def broken(cls, check: str, error: BaseException) -> Self:
        return cls.unknown(check, f"The check could not run. {cause(error)}.")

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "unknown")


def anomalies_of(findings: Iterable[Finding]) -> list[Finding]:
    """The failed findings, worst first; equals keep their order."""
    return sorted((f for f in findings if f.failed), key=lambda f: f.severity or Severity.LOW, reverse=True)
