"""Compares a column's null rate with its expected range, in the whole table and in each segment."""

from collections.abc import Iterator

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.wording import percent, quoted
from ...findings import adopted, failed, passed
from ...history import Past, floats
from ...stats.expectation import LEARNING, Band, Expectation, Tolerance
from ...stats.forecast import expectations
from ...stats.rates import Rate, angle, share_of

METRIC = "null_rate"
MIN_EFFECT = 0.03
"""The smallest reported rise in a null rate. Less would report every change in the mix of customers."""
HARMFUL = 0.25
"""A rise of this share is HIGH. Less would block more runs, and more would adopt a broken join sooner."""


def judge_null_rate(
    name: str, share: float, band: Band, expectation: Expectation, past: Past, segment: str | None = None
) -> Finding:
    expected, high = share_of(band.expected), share_of(band.high)
    where = "" if segment is None else f" in segment {quoted(segment)}"
    seen, norm = f"{name} is {percent(share)} null{where}", f"expected at most {percent(high)}"
    fields = {
        "column": name,
        "segment": segment,
        "metric": METRIC,
        "norm": norm,
        "basis": past.basis(expectation.count),
    }
    numbers = {"value": share, "expected": expected, "low": 0, "high": high}
    if angle(share) in band:
        return passed("nulls", "rate", seen, **fields, **numbers)
    if share == 1:
        return failed("nulls", "all_null", Severity.CRITICAL, seen, **fields, **numbers)
    severity = Severity.HIGH if share - expected >= HARMFUL else Severity.MEDIUM
    anomaly = failed("nulls", "rate", severity, seen, **fields, **numbers)
    return adopted(anomaly, expectation.adoption_reason(angle(share), band, severity))


def judge_segments(profile: Profile, past: Past, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields a finding for each column that has more than a few nulls in a segment that the history knows."""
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
            seen = f"{column} is still 100% null in segment {quoted(name)}"
            yield failed("nulls", "all_null", Severity.CRITICAL, seen, column=column, segment=name)
        elif expectation and expectation.count >= LEARNING:
            band = rate.band(expectation, segment.rows, tolerance.part(1, among=len(rates)))
            yield judge_null_rate(column, share, band, expectation, past, name)


def _null_rate(past: Past, name: str, column: str) -> Rate:
    segments = [b.profile.segments.get(name) if column in b.profile.columns else None for b in past.batches]
    counts = floats(segment.nulls.get(column, 0) if segment else None for segment in segments)
    totals = floats((segment.rows or None) if segment else None for segment in segments)
    return Rate(counts, totals, past.marks("nulls", column, name), MIN_EFFECT, cluster_size=past.cluster_size)
