"""What a scan of a dbt project's tables found."""

from dataclasses import dataclass
from datetime import date, datetime

from .finding import Finding
from .spending import GIB
from .wording import counted, listed


@dataclass(frozen=True)
class BadDays:
    """Some days that are wrong in one table, and in none above it."""

    table: str
    days: tuple[date, date]
    findings: tuple[Finding, ...]
    """The findings, worst first."""
    symptoms: tuple[str, ...] = ()
    """The tables below in which the same days are wrong."""


@dataclass(frozen=True)
class Rule:
    """A key or a reference that holds, or nearly does."""

    table: str
    text: str
    exceptions: str = ""
    """The rows that break it, in words, or nothing if it holds."""
    query: str | None = None


@dataclass(frozen=True, kw_only=True)
class Scan:
    project: str
    at: datetime
    read: int
    """The number of tables whose rows were read."""
    bytes: int
    bad_days: tuple[BadDays, ...]
    rules: tuple[Rule, ...]
    """The keys and references, those that only nearly hold first."""
    gaps: dict[str, list[str]]
    """The tables that were not read, or not by day, by the reason."""

    @property
    def headline(self) -> str:
        if not self.read:
            return "No table could be read"
        found = counted(len(self.bad_days), "fault") if self.bad_days else "No bad day"
        return f"{found} in the past of {counted(self.read, 'table')}"

    @property
    def nearly(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.exceptions]

    @property
    def holding(self) -> list[Rule]:
        return [rule for rule in self.rules if not rule.exceptions]

    @property
    def caveats(self) -> list[str]:
        """One sentence for each reason why tables were left out."""
        return [f"{listed(tables, most=8)}: {reason}" for reason, tables in self.gaps.items()]


def in_bytes(size: int) -> str:
    """Writes a size, as in "3 MiB" or "1.5 GiB"."""
    return f"{size / GIB:,.1f} GiB" if size >= GIB else f"{max(round(size / 2**20), 1)} MiB"
