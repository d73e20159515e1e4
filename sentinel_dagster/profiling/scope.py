"""What is to be measured in a table, settled before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ..records.policy import Policy
from ..records.profile import LogicalType
from ..records.wording import listed, suggestion
from .kinds import NoPartitionColumn
from .partitions import Split

SEED = 0
SAMPLE_ROWS = 50_000
MIN_SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 4_000_000
LONGEST_SAMPLED_TEXT = 1_000


@dataclass(frozen=True, kw_only=True)
class Scope:
    policy: Policy
    split: Split | None
    measured: Sequence[str]
    compared: Sequence[str]
    """The columns in which a duplicate repeats an earlier row. Empty where duplicates aren't counted."""
    segment_by: str | None
    problems: dict[str, str]

    @classmethod
    def of(cls, names: Sequence[str], policy: Policy, split: Split | None) -> Self:
        for name in split.columns if split else ():
            if name not in names:
                raise NoPartitionColumn(_no_column("partition", name, names))
        measured = [name for name in names if name not in policy.ignore]
        compared, segment_by, problems = list(dict.fromkeys(policy.key)) or measured, policy.segment_by, {}
        if "duplicates" in policy.skip:
            compared = []
        elif absent := [name for name in policy.key if name not in names]:
            compared, problems["duplicates"] = [], _no_column("key", absent[0], names)
        if segment_by is not None and segment_by not in names:
            problems["volume"] = _no_column("segment", segment_by, names)
            segment_by = None
        return cls(
            policy=policy, split=split, measured=measured, compared=compared, segment_by=segment_by, problems=problems
        )

    @property
    def parts(self) -> int:
        return self.split.count if self.split else 1

    @property
    def needed(self) -> list[str]:
        """The key, the segments and the partitions may be in columns that are otherwise ignored."""
        segments = [] if self.segment_by is None else [self.segment_by]
        partitions = self.split.columns if self.split else []
        return list(dict.fromkeys([*self.measured, *self.compared, *segments, *partitions]))

    @property
    def counts_duplicates(self) -> bool:
        return "duplicates" not in (*self.policy.skip, *self.problems)

    @property
    def summarises(self) -> bool:
        return "distribution" not in self.policy.skip

    def samples(self, type: LogicalType) -> bool:
        return self.summarises and type in ("number", "text", "boolean")

    def sample_rows(self, held_at_once: int = 1) -> int:
        """Fewer rows where the samples of all columns, in that many parts, would be too large together."""
        return max(MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, held_at_once * len(self.measured))))

    def is_private(self, name: str) -> bool:
        # A warehouse that changes the letter case of a name must not expose the column.
        return any(name.casefold() == private.casefold() for private in self.policy.private)


def _no_column(role: str, name: str, names: Sequence[str]) -> str:
    there = f"Its columns are {listed(names, most=30)}." if names else "It has no columns."
    return f"The table has no {role} column {name!r}.{suggestion(name, names)} {there}"
