"""How many rows of a batch were rejected. Counts only: no row is ever kept."""

from ...records.stored import Record, Stored

MIN_SOURCE_ROWS = 10
"""A smaller source counts only toward the whole, and its name is not stored."""


class RowCounts(Record):
    rows: int
    rejected: int = 0
    rules: dict[str, int] = {}
    """The rows that broke each rule, where any did. A row may break several."""

    @property
    def rate(self) -> float:
        return self.rejected / self.rows if self.rows else 0.0


class QuarantineCounts(Stored):
    whole: RowCounts
    sources: dict[str, RowCounts] = {}
    sources_left_out: int = 0
    """Too small, or beyond the most that are stored."""
    private: bool = False
    """The sources are numbered by size, because their column is private."""
    partitions: int = 1
    """More than one where the counts are those of a whole range of partitions."""
    problem: str | None = None
    """Why the counts can't be trusted, or lack their sources."""
