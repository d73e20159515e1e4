"""The null rates within each value of the policy's `segment_by`."""

from collections.abc import Iterator

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.wording import quoted
from ...findings import failed
from ...history import Past, floats
from ...stats.expectation import LEARNING, Tolerance
from ...stats.forecast import expectations
from ...stats.rates import Rate
from .rate import MIN_EFFECT, judge_null_rate


def judge_segments(profile: Profile, past: Past, tolerance: Tolerance) -> Iterator[Finding]:
    """A finding for each column that has more than a few nulls in a segment that `past` knows."""
    known = {name for batch in past.batches for name in batch.profile.segments}
    rates = {
        (name, column): _null_rate(past, name, column)
        for name, segment in profile.segments.items()
        for column, nulls in segment.nulls.items()
        if name in known and column in profile.columns and nulls > MIN_EFFECT / 4 * segment.rows
    }
    found = expectations(past.schedule, {key: rate.series for key, rate in rates.items()})
    for (name, column), rate in rates.items():
        segment, expectation = profile.segments[name], found.get((name, column))
        share = segment.nulls[column] / segment.rows
        if share == 1 and past.failed_rule(len(past.batches) - 1, "nulls", column, name) == "all_null":
            message = f"{column} is still 100% null in segment {quoted(name)}."
            yield failed("nulls", "all_null", Severity.CRITICAL, message, column=column, segment=name)
        elif expectation and expectation.count >= LEARNING:
            band = rate.band(expectation, segment.rows, tolerance.part(1, among=len(rates)))
            yield judge_null_rate(column, share, band, expectation, past, name)


def _null_rate(past: Past, name: str, column: str) -> Rate:
    segments = [b.profile.segments.get(name) if column in b.profile.columns else None for b in past.batches]
    counts = floats(segment.nulls.get(column, 0) if segment else None for segment in segments)
    totals = floats((segment.rows or None) if segment else None for segment in segments)
    return Rate(counts, totals, past.marks("nulls", column, name), MIN_EFFECT)
