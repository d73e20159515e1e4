"""Adds tallies up, and chooses the sources that are stored."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from math import sqrt

from ....records.profile import MAX_SEGMENTS
from ..counts import MIN_SOURCE_ROWS, QuarantineCounts, RowCounts

CountsBySource = dict[str | None, RowCounts]
"""By source. Rows that were not counted by source come under None."""

_MAX_NAME = 200


def total(tallies: Iterable[RowCounts]) -> RowCounts:
    rows = rejected = 0
    rules: Counter[str] = Counter()
    for tally in tallies:
        rows += tally.rows
        rejected += tally.rejected
        rules.update(tally.rules)
    return RowCounts(rows=rows, rejected=rejected, rules=dict(rules.most_common()))


def added(chunks: Iterable[CountsBySource]) -> CountsBySource:
    by_source: dict[str | None, list[RowCounts]] = defaultdict(list)
    for chunk in chunks:
        for source, tally in chunk.items():
            by_source[source].append(tally)
    return {source: total(tallies) for source, tallies in by_source.items()}


def chained(first: CountsBySource, second: CountsBySource, *, same_sources: bool) -> CountsBySource:
    """Where the second split the valid rows of the first, so that its rows were counted already."""
    if None in first and not same_sources:
        return added([second, {None: first[None].model_copy(update={"rows": first[None].rejected})}])
    again = second if same_sources else {None: total(second.values())}
    return added([first, {source: tally.model_copy(update={"rows": 0}) for source, tally in again.items()}])


def counts_of(tallies: CountsBySource, *, private: bool = False) -> QuarantineCounts:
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
