"""Counts the rejected rows of a batch, and chooses the sources that are stored. No row is ever kept."""

from collections import Counter
from collections.abc import Collection, Iterable
from math import sqrt

from ...records.profile import MAX_SEGMENTS
from ...records.stored import Record, Stored

MIN_SOURCE_ROWS = 10
"""The fewest rows with which a source's name is stored. A smaller one counts only toward the whole."""
_MAX_NAME = 200


class RowCounts(Record):
    """How many rows there were, and how many were rejected."""

    rows: int
    rejected: int = 0
    rules: dict[str, int] = {}
    """The number of rows that broke each rule, where any did. A row may break several."""

    @property
    def rate(self) -> float:
        return self.rejected / self.rows if self.rows else 0.0


CountsBySource = dict[str | None, RowCounts]
"""The counts of each source. Rows that were not counted by source come under None."""


class QuarantineCounts(Stored):
    whole: RowCounts
    sources: dict[str, RowCounts] = {}
    sources_left_out: int = 0
    """The number of sources that were too small, or beyond the most that are stored."""
    private: bool = False
    """Whether the sources are numbered by size instead of named, because their column is private."""
    partitions: int = 1
    """The number of partitions that the counts cover, which is more than one in a range run."""
    problem: str | None = None
    """Why the counts can't be trusted, or lack their sources."""


def total(parts: Collection[RowCounts]) -> RowCounts:
    rules = sum((Counter(part.rules) for part in parts), Counter[str]())
    rows, rejected = sum(part.rows for part in parts), sum(part.rejected for part in parts)
    return RowCounts(rows=rows, rejected=rejected, rules=dict(rules.most_common()))


def total_by_source(chunks: Iterable[CountsBySource]) -> CountsBySource:
    sums: CountsBySource = {}
    for chunk in chunks:
        sums |= {source: total([sums[source], own]) if source in sums else own for source, own in chunk.items()}
    return sums


def nested_total(first: CountsBySource, second: CountsBySource, *, same_sources: bool) -> CountsBySource:
    """Adds up two splits of which the second split the first one's valid rows, and counts no row twice."""
    if None in first and not same_sources:
        return total_by_source([second, {None: first[None].model_copy(update={"rows": first[None].rejected})}])
    again = second if same_sources else {None: total(second.values())}
    return total_by_source([first, {source: tally.model_copy(update={"rows": 0}) for source, tally in again.items()}])


def counts_of(tallies: CountsBySource, *, private: bool = False) -> QuarantineCounts:
    """Reduces the counts to what is stored: the whole, and at most `MAX_SEGMENTS` of the large sources."""
    named = {source: tally for source, tally in tallies.items() if source is not None}
    large = sorted(
        (source for source, tally in named.items() if tally.rows >= MIN_SOURCE_ROWS and len(source) <= _MAX_NAME),
        key=lambda source: (-named[source].rows, source),
    )
    # The worst are kept for the gate, and the largest for their trend.
    worst = sorted(large, key=lambda source: -_rate_lower_bound(named[source]))[: MAX_SEGMENTS // 2]
    kept = set(list(dict.fromkeys([*worst, *large]))[:MAX_SEGMENTS])
    return QuarantineCounts(
        whole=total(tallies.values()),
        sources={f"#{rank}" if private else s: named[s] for rank, s in enumerate(large, 1) if s in kept},
        sources_left_out=len(named) - len(kept),
        private=private,
    )


def _rate_lower_bound(tally: RowCounts) -> float:
    return (tally.rejected - 2 * sqrt(tally.rejected)) / tally.rows if tally.rejected else -1
