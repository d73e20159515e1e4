"""Finds more infinite numbers than usual, as a division by zero leaves."""

from collections.abc import Iterator

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.wording import percent
from ...findings import adopted, failed
from ...history import Past, floats
from ...stats.expectation import LEARNING, Tolerance
from ...stats.forecast import expectations
from ...stats.rates import Rate, angle, share_of

MIN_EFFECT = 0.01
HARMFUL = 0.25


def judge_infinities(profile: Profile, past: Past, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields the anomalies and adoptions of the columns that hold infinite numbers."""
    rows = profile.rows or 0
    shares = {name: column.infinite / rows for name, column in profile.columns.items() if rows and column.infinite}
    rates = {name: _rate(name, past) for name in shares}
    for name, expectation in expectations(past.schedule, {name: rate.series for name, rate in rates.items()}).items():
        share, band = shares[name], rates[name].band(expectation, rows, tolerance.part(1, among=len(profile.columns)))
        if expectation.count >= LEARNING and angle(share) not in band:
            seen = f"{name} is infinite in {percent(share)} of its rows"
            norm, basis = f"expected at most {percent(share_of(band.high))}", past.basis(expectation.count)
            severity = Severity.HIGH if share - share_of(band.expected) >= HARMFUL else Severity.MEDIUM
            anomaly = failed("distribution", "infinite", severity, seen, norm=norm, basis=basis, column=name)
            yield adopted(anomaly, expectation.adoption_reason(angle(share), band, severity))


def _rate(name: str, past: Past) -> Rate:
    columns = (batch.profile.columns.get(name) for batch in past.batches)
    counts = floats((column.infinite or 0) if column and column.nulls is not None else None for column in columns)
    return Rate(counts, past.rows, past.marks("distribution", name), MIN_EFFECT)
