"""Counts the rejected rows of a batch, and chooses the sources that are stored. No row is ever kept."""

from collections import Counter
from collections.abc import Collection, Iterable
from math import sqrt

from ...records.profile import MAX_SEGMENTS
from ...records.stored import Record, Stored

MIN_SOURCE_ROWS = 10
"""A smaller source counts only toward the whole, and its name is not stored."""
_MAX_NAME = 200


class RowCounts(Record):
    """How many rows there were, and how many were rejected."""

    rows: int
    rejected: int = 0
    rules: dict[str, int] = {}
    """The rows that broke each rule, where any did. A row may break several."""

    @property
    def rate(self) -> float:
        return self.rejected / self.rows if self.rows else 0.0


CountsBySource = dict[str | None, RowCounts]
"""Rows that were not counted by source come under None."""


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


def total(parts: Collection[RowCounts]) -> RowCounts:
    rules = sum((Counter(part.rules) for part in parts), Counter[str]())
    rows, rejected = sum(part.rows for part in parts), sum(part.rejected for part in parts)
    return RowCounts(rows=rows, rejected=rejected, rules=dict(rules.most_common()))


def added(chunks: Iterable[CountsBySource]) -> CountsBySource:
    sums: CountsBySource = {}
    for chunk in chunks:
        sums |= {source: total([sums[source], own]) if source in sums else own for source, own in chunk.items()}
    return sums


def chained(first: CountsBySource, second: CountsBySource, *, same_sources: bool) -> CountsBySource:
    """The sum of two splits, where the second split the valid rows of the first, which were counted already."""
    if None in first and not same_sources:
        return added([second, {None: first[None].model_copy(update={"rows": first[None].rejected})}])
    again = second if same_sources else {None: total(second.values())}
    return added([first, {source: tally.model_copy(update={"rows": 0}) for source, tally in again.items()}])


def counts_of(tallies: CountsBySource, *, private: bool = False) -> QuarantineCounts:
    """The counts as they are stored: of the large sources only, and at most `MAX_SEGMENTS` of those."""
    named = {source: tally for source, tally in tallies.items() if source is not None}
    large = sorted(
        (source for source, tally in named.items() if tally.rows >= MIN_SOURCE_ROWS and len(source) <= _MAX_NAME),
        key=lambda source: (-named[source].rows, source),
    )
    # The worst are kept for the gate, and the largest for their trend.
    worst = sorted(large, key=lambda source: -_least_likely_rate(named[source]))[: MAX_SEGMENTS // 2]
    kept = set(list(dict.fromkeys([*worst, *large]))[:MAX_SEGMENTS])
    return QuarantineCounts(
        whole=total(tallies.values()),
        sources={f"#{rank}" if private else s: named[s] for rank, s in enumerate(large, 1) if s in kept},
        sources_left_out=len(named) - len(kept),
        private=private,
    )


def _least_likely_rate(tally: RowCounts) -> float:
    return (tally.rejected - 2 * sqrt(tally.rejected)) / tally.rows if tally.rejected else -1
