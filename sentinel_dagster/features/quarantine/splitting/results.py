"""What each engine gives once it has run the rules on a table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ....profiling.partitions import Split
from ....profiling.spelling import label
from ..counts import RowCounts
from .rules import Rule

MAX_SOURCES = 100_000

CountsByGroup = dict[tuple[int, str | None], RowCounts]
"""By a partition's position in the range, and the source. They are 0 and None where either was not asked for."""


@dataclass(frozen=True)
class RuleResults:
    """A table whose rules have been run, once."""

    valid: Any
    rejected: Any
    columns: Sequence[str]
    rules: Sequence[Rule]
    by: str | None
    count: Callable[[str | None, Split | None], Iterable[Sequence[Any]] | None]
    """Groups by a column and by partition, giving the part, the source, all rows, the rejected and those by rule."""

    def groups(self, *, by_source: bool, partitions: Split | None = None) -> CountsByGroup | None:
        """Counts the rows of each group, or gives None if there are more than `MAX_SOURCES`."""
        by = self.by if by_source else None
        if (counted := self.count(by, partitions and partitions.matched_to(self.columns))) is None:
            return None
        return {
            (part, label(source) if by else None): RowCounts(
                rows=rows, rejected=rejected, rules={r.name: n for r, n in zip(self.rules, broke, strict=True) if n}
            )
            for part, source, rows, rejected, *broke in counted
        }
