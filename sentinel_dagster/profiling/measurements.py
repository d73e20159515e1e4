"""Holds what an engine counted and sampled in one table or partition, and makes a profile of it."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from ..records.errors import safe_cause
from ..records.profile import MAX_SEGMENTS, ColumnProfile, LogicalType, NotScanned, Profile, Segment
from ..records.relations import Key
from ..records.rounding import safe_number, spread_of
from ..records.summary import SEVERAL, Summary
from .added import with_added
from .periods.tally import Plan, Tally
from .periods.turns import Window
from .privacy import guess_from_sample
from .scope import Scope
from .summaries import summarise
from .times import times_of

MAX_SEGMENTS_COUNTED = 100_000
LONGEST_SEGMENT_NAME = 200


class CatalogCount(NamedTuple):
    """The rows of a table that wasn't scanned: exact, estimated, or neither."""

    rows: int | None = None
    estimate: int | None = None
    scanned_today: bool = False


@dataclass
class Measurements:
    """Exact counts and a sample, by the column names of the scope."""

    scope: Scope
    rows: int = 0
    duplicates: int | None = 0
    types: dict[str, LogicalType] = field(default_factory=dict)
    nulls: Counter[str] = field(default_factory=Counter)
    infinite: Counter[str] = field(default_factory=Counter)
    zeros: Counter[str] = field(default_factory=Counter)
    abs_sums: dict[str, float] = field(default_factory=dict)
    """The sum of each number column's finite absolute values, where the scope asks for it."""
    segment_rows: Counter[str] = field(default_factory=Counter)
    segment_nulls: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The count of nulls, by column and then by segment."""
    too_many_segments: bool = False
    sample: dict[str, pl.Series] = field(default_factory=dict)
    """The same sampled rows of each column, with their nulls. Numbers are Float64."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    metric_problems: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Sentences about how the table was measured."""
    problems: dict[str, str] = field(default_factory=dict)
    """Why a check has nothing to judge, by its name."""
    newest: dict[str, float] = field(default_factory=dict)
    """The exact newest time that isn't in the future, in seconds, of each date and timestamp column."""
    tallies: list[Tally] = field(default_factory=list)
    """The totals by period that were taken along with the counts."""
    group: Callable[[Plan], Tally] | None = None
    """Reads the table again for other totals by period, unless it is a stream."""
    count_repeats: Callable[[Sequence[Key]], list[int]] | None = None
    """Reads the table again for the repeats of some keys, where that is cheap."""
    repeats_query: Callable[[Key], str] | None = None
    sums: dict[str, float] = field(default_factory=dict)
    """The signed sum of each number column, where the hints ask for it."""
    recent: "Measurements | None" = None
    """The measurements of a big table's recent days, whose `window` says which those are."""
    window: Window | None = None
    catalog: CatalogCount | None = None
    """The catalog's row count, if no row was read. Then nothing else but `types` is known."""
    not_scanned: NotScanned | None = None

    def profile(self) -> Profile:
        scope, problems = self.scope, self.problems | self.scope.problems
        if self.catalog:
            return Profile(
                rows=self.catalog.rows,
                estimated_rows=self.catalog.estimate,
                scan="schema" if self.catalog.rows is self.catalog.estimate is None else "counts",
                scanned_today=self.catalog.scanned_today,
                columns={name: ColumnProfile(type=self.types[name]) for name in scope.measured},
                key=tuple(scope.policy.key),
                metric_problems=dict(scope.metric_problems),
                problems=problems,
                notes=tuple(self.notes),
                not_scanned=self.not_scanned,
            )
        if self.too_many_segments:
            problems["volume"] = (
                f"The segment column {scope.segment_by!r} has more than {MAX_SEGMENTS_COUNTED:,} values: "
                "choose one with fewer."
            )
        segmented = scope.segment_by is not None and not self.too_many_segments
        whole = Profile(
            rows=self.rows,
            columns={
                name: self._column(name, self.sample.get(name)).with_rounded_sum(self.rows) for name in scope.measured
            },
            duplicates=self.duplicates if scope.counts_duplicates else None,
            key=tuple(scope.policy.key),
            segment_by=scope.policy.segment_by if segmented else None,
            segments=self._largest_segments() if segmented else {},
            segments_left_out=max(0, len(self.segment_rows) - MAX_SEGMENTS) if segmented else 0,
            exact_sums=self.sums,
            metrics=self.metrics,
            metric_sql={name: scope.policy.metrics[name].sql for name in self.metrics},
            metric_problems={**scope.metric_problems, **self.metric_problems},
            problems=problems,
            notes=tuple(self.notes),
        )
        return with_added(whole, self.sample, scope)

    def _column(self, name: str, sample: pl.Series | None) -> ColumnProfile:
        nulls = self.nulls[name]
        # Engines invent different types for a column with no values, so it has none.
        type = self.types[name] if nulls < self.rows else "unknown"
        infinite = self.infinite[name] if type == "number" else None
        total = self.abs_sums.get(name, math.inf)
        zeros = self.zeros[name] if self.scope.sums(name, self.types.get(name)) and math.isfinite(total) else None
        abs_sum = None if zeros is None or 0 < self.rows - nulls - zeros < SEVERAL else total
        counted = ColumnProfile(type=type, nulls=nulls, infinite=infinite, zeros=zeros, abs_sum=abs_sum)
        if sample is None or type == "struct" or not self.scope.samples(type):
            return counted
        return column_profile(counted, sample, self.scope)

    def _largest_segments(self) -> dict[str, Segment]:
        largest = sorted(self.segment_rows.items(), key=lambda item: (-item[1], item[0]))[:MAX_SEGMENTS]
        return {
            _shortened(segment): Segment(
                rows=rows, nulls={name: n[segment] for name, n in self.segment_nulls.items() if n[segment]}
            )
            for segment, rows in largest
        }


def _shortened(segment: str) -> str:
    fits = len(segment) <= LONGEST_SEGMENT_NAME
    return segment if fits else f"{segment[: LONGEST_SEGMENT_NAME - 9]}…{zlib.crc32(segment.encode()):08x}"


def column_profile(counted: ColumnProfile, sample: pl.Series, scope: Scope) -> ColumnProfile:
    """Adds the summary of a column's sample to its counts. A failure becomes the column's `problem`."""
    try:
        values = sample.drop_nulls() if sample.null_count() else sample
        summary = summarise(values, counted.type)
        times = None if counted.type == "number" else times_of(values)
        found = {
            "summary": summary,
            "mean": _finite_mean(values.to_numpy(), summary) if counted.type == "number" and summary else None,
            "times": times,
            "private": None if times else guess_from_sample(values, summary),
        }
    except (Exception, pl.exceptions.PanicException) as error:
        return counted.model_copy(update={"problem": safe_cause(error, scope.policy)})
    return counted.model_copy(update=found)


def _finite_mean(numbers: np.ndarray, summary: Summary) -> float | None:
    if 0 < (filled := summary.sampled - summary.blanks) < SEVERAL:
        return None
    finite = numbers if summary.sampled == len(numbers) else numbers[np.isfinite(numbers)]
    # Scaling first keeps the sum of huge numbers finite.
    return safe_number(float((finite * (1 / len(finite))).sum()), filled, spread=spread_of(summary.quantiles))
