"""What a policy asks of a table's columns, settled before any row is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..records.policy import Policy
from ..records.wording import listed, suggestion

SEED = 0
SAMPLE_ROWS = 50_000
LEAST_SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Scope:
    policy: Policy
    measured: Sequence[str]
    compared: Sequence[str]
    """The columns in which a duplicate repeats an earlier row. Empty where duplicates can't be counted."""
    segment_by: str | None
    problems: dict[str, str]

    @classmethod
    def of(cls, names: Sequence[str], policy: Policy) -> "Scope":
        measured = [name for name in names if name not in policy.ignore]
        compared, segment_by, problems = list(dict.fromkeys(policy.key)) or measured, policy.segment_by, {}
        if absent := [name for name in policy.key if name not in names]:
            compared, problems["duplicates"] = [], no_column("key", absent[0], names)
        if segment_by is not None and segment_by not in names:
            segment_by, problems["volume"] = None, no_column("segment", segment_by, names)
        return cls(policy=policy, measured=measured, compared=compared, segment_by=segment_by, problems=problems)

    @property
    def needed(self) -> list[str]:
        """The key and the segments may be in columns that are otherwise ignored."""
        return list(dict.fromkeys([*self.measured, *self.compared, *filter(None, [self.segment_by])]))

    def is_private(self, name: str) -> bool:
        # A warehouse that changes the letter case of a name must not expose the column.
        return any(name.casefold() == private.casefold() for private in self.policy.private)

    def sample_rows(self, parts: int = 1) -> int:
        """Fewer rows where the samples of all columns and parts would be too large together."""
        return max(LEAST_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, parts * len(self.measured))))


def no_column(role: str, name: str, names: Sequence[str]) -> str:
    there = f"Its columns are {listed(names, most=30)}." if names else "It has no columns."
    return f"The table has no {role} column {name!r}.{suggestion(name, names)} {there}"
