"""Settles what is to be measured in a table, before any row is read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ..records.columns import find_column, find_columns, no_column, private_columns
from ..records.errors import Unmeasurable
from ..records.profile import LogicalType
from ..records.settings.policy import Policy
from .partitions import Split

if TYPE_CHECKING:
    from .aggregates import Aggregate

SEED = 0
SAMPLE_ROWS = 50_000
MIN_SAMPLE_ROWS = 2_000
SAMPLE_CELLS = 4_000_000
SAMPLE_TEXT_BYTES = 32 << 20
LONGEST_SAMPLED_TEXT = 1_000


@dataclass(frozen=True, kw_only=True)
class Scope:
    """A policy applied to a table's columns. Every name in it is spelt as the table spells it."""

    policy: Policy
    split: Split | None
    measured: Sequence[str]
    compared: Sequence[str]
    """The columns in which a duplicate repeats an earlier row. Empty where duplicates aren't counted."""
    segment_by: str | None
    private: Collection[str]
    problems: dict[str, str]
    metrics: Mapping[str, "Aggregate"]
    metric_problems: Mapping[str, str]

    @classmethod
    def of(cls, names: Sequence[str], policy: Policy, split: Split | None) -> Self:
        ignored = find_columns(policy.ignore, names)
        measured = [name for name in names if name not in ignored]
        compared, problems = find_columns(policy.key, names) or measured, {}
        if "duplicates" in policy.skip:
            compared = []
        elif absent := [name for name in policy.key if find_column(name, names) is None]:
            compared, problems["duplicates"] = [], no_column("key", absent[0], names)
        segment_by = None if policy.segment_by is None else find_column(policy.segment_by, names)
        if policy.segment_by is not None and segment_by is None:
            problems["volume"] = no_column("segment", policy.segment_by, names)
        private, unmatched = private_columns(policy.private_names(names), names)
        if unmatched and names:
            problems |= _private_warning(unmatched, names, policy)
        metrics, metric_problems = _metrics(names, policy, private)
        return cls(
            policy=policy,
            split=split and split.matched_to(names),
            measured=measured,
            compared=compared,
            segment_by=None if segment_by in private else segment_by,
            private=private,
            problems=problems,
            metrics=metrics,
            metric_problems=metric_problems,
        )

    @property
    def parts(self) -> int:
        return self.split.count if self.split else 1

    @property
    def needed(self) -> list[str]:
        """The columns to read. The key, segments, partitions and metrics may use ones that are otherwise ignored."""
        segments = [] if self.segment_by is None else [self.segment_by]
        partitions = self.split.columns if self.split else []
        return list(dict.fromkeys([*self.measured, *self.compared, *segments, *partitions, *self.metric_columns]))

    @property
    def metric_columns(self) -> list[str]:
        return list(dict.fromkeys(name for metric in self.metrics.values() for name in metric.columns))

    @property
    def counts_duplicates(self) -> bool:
        return "duplicates" not in self.policy.skip and (bool(self.compared) or not self.policy.key)

    @property
    def summarises(self) -> bool:
        return "distribution" not in self.policy.skip

    def samples(self, type: LogicalType) -> bool:
        return self.summarises and type in ("number", "text", "boolean", "date", "timestamp", "struct")

    def sums(self, name: str, type: LogicalType | None) -> bool:
        """Says whether to count a column's zeros and add it up. Only a whole table is appended to, and needs that."""
        return type == "number" and self.summarises and self.split is None and name not in self.private

    def sample_rows(self, held_at_once: int = 1) -> int:
        """Gives the size of the sample, which is smaller for a wide table or for many samples at once."""
        return max(MIN_SAMPLE_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // max(1, held_at_once * len(self.measured))))


def _private_warning(unmatched: list[str], names: Sequence[str], policy: Policy) -> dict[str, str]:
    """Words the warning about private names that match no column, and picks a check that will show it."""
    checks = [
        check for check in ("schema", "distribution", "nulls", "volume", "duplicates") if check not in policy.skip
    ]
    others = "".join(f" Nor has it {name!r}." for name in unmatched[1:])
    warning = (
        f"{no_column('private', unmatched[0], names)}{others} Until that is mended, every column counts as private."
    )
    return dict.fromkeys(checks[:1] or ["metrics"], warning)


def _metrics(names: Sequence[str], policy: Policy, private: set[str]) -> tuple[dict[str, "Aggregate"], dict[str, str]]:
    """Parses the policy's metrics. Gives those that can be run, and why the others can't."""
    metrics, problems = {}, {}
    for name, metric in () if "metrics" in policy.skip else policy.metrics.items():
        from .aggregates import Aggregate

        try:
            metrics[name] = Aggregate.of(metric.sql, names, private)
        except Unmeasurable as error:
            problems[name] = str(error)
    return metrics, problems
