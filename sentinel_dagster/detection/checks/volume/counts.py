"""Judges row counts on a logarithmic scale, with an offset so that tiny counts don't swing wildly."""

import math
from dataclasses import replace

import numpy as np

from ....records.finding import Finding, Severity
from ....records.wording import counted, percent, quoted, times
from ...findings import adopted, failed, passed
from ...history import Past
from ...stats.expectation import Band, Expectation, Tolerance
from ...stats.forecast import Series
from ...stats.robust import Floats, Indices

OFFSET = 3
MIN_LOSS, MIN_GAIN = -math.log(0.85), math.log(1.25)
MIN_LOSS_WHEN_CONSTANT = -math.log(0.95)
SUB_DAILY_SCALE = 1.5
"""The factor on the smallest reported change for batches faster than daily, whose rows move between hours."""
MIN_ROWS = 3
WIDE = math.log(3)


def count_series(rows: Floats, marks: Indices) -> Series:
    return Series(np.log(rows + OFFSET), (rows + OFFSET) ** -0.5, marks, MIN_GAIN)


def expected_count(expectation: Expectation) -> float:
    return _count(expectation.expected)


def count_range(expectation: Expectation, tolerance: Tolerance, scale: float = 1) -> tuple[Band, float, float]:
    """Gives the band of a count's logarithm, and the fewest and the most rows that are usual."""
    expected = expected_count(expectation)
    noise, either_way = (expected + OFFSET) ** -0.5, tolerance.part(1, among=2)
    loss, gain = MIN_LOSS_WHEN_CONSTANT if expectation.constant else scale * MIN_LOSS, scale * MIN_GAIN
    band = replace(expectation.band(noise, gain, either_way), low=expectation.band(noise, loss, either_way).low)
    band = replace(band, low=_skewed(band))
    slack = max(MIN_ROWS, math.sqrt(expected)) * min(tolerance.effect_scale, 1)
    return band, max(0, min(_count(band.low), expected - slack)), max(_count(band.high), expected + slack)


def judge_count(
    rows: int, expectation: Expectation, tolerance: Tolerance, past: Past, segment: str | None = None
) -> Finding:
    band, fewest, most = count_range(expectation, tolerance, SUB_DAILY_SCALE if past.schedule.per_day > 1 else 1)
    expected, low, high = expected_count(expectation), math.ceil(fewest), math.floor(most)

    size = counted(rows, "row") if segment is None else f"Segment {quoted(segment)} has {counted(rows, 'row')}"
    fields = {"segment": segment, "norm": f"expected {low:,} to {high:,}", "basis": past.basis(expectation.count)}
    numbers = {"metric": "rows", "value": rows, "expected": round(expected), "low": low, "high": high}
    if low <= rows <= high:
        return passed("volume", "range", size, **fields, **numbers)
    severity = harm(rows, expected)
    seen = f"{size}, {change_in(rows, expected)}"
    anomaly = failed("volume", "drop" if rows < low else "spike", severity, seen, **fields, **numbers)
    return adopted(anomaly, expectation.adoption_reason(math.log(rows + OFFSET), band, severity))


def harm(rows: float, expected: float) -> Severity:
    """Gives the severity of a row count, by how far it is from the expected one."""
    if rows <= 0.05 * expected:
        return Severity.CRITICAL
    return Severity.HIGH if rows <= 0.4 * expected or rows >= 3 * expected else Severity.MEDIUM


def _skewed(band: Band) -> float:
    """Lowers a wide range's low end to that of a gamma curve, since a count of a few clusters can fall far."""
    reach = band.expected - band.low
    return band.low if reach < WIDE else band.expected + 3 * math.log(max(1 - reach / 3, 1e-9))


def _count(logarithm: float) -> float:
    return max(0, math.exp(min(logarithm, 50)) - OFFSET)


def change_in(rows: int, expected: float) -> str:
    ratio = rows / max(expected, 1)
    if ratio >= 2:
        return f"{times(ratio)} the usual number"
    return f"{percent(abs(ratio - 1))} {'more' if ratio > 1 else 'fewer'} than usual"
