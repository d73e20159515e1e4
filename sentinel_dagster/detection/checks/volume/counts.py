"""Judges row counts on a logarithmic scale, with an offset so that tiny counts don't swing wildly."""

import math

import numpy as np

from ....records.finding import Finding, Severity
from ....records.wording import counted, percent, quoted, times
from ...findings import adopted, failed, passed
from ...history import Past
from ...stats.expectation import Band, Expectation, Tolerance
from ...stats.forecast import Series
from ...stats.robust import Floats, Indices

OFFSET = 3
"""These rows are added to each count, and a change of no more is never reported. More would blind tiny tables."""
MIN_LOSS, MIN_GAIN = -math.log(0.85), math.log(1.25)
"""The smallest reported changes of a count. Smaller ones would be caught, along with every busy or quiet day."""
MIN_LOSS_WHEN_CONSTANT = -math.log(0.95)
"""The same for a count that never moved. Less would report a list that drops one entry."""
SUB_DAILY_SCALE = 1.5
"""The factor on those for batches faster than daily. Less would report rows that only moved to the next hour."""


def count_series(rows: Floats, marks: Indices) -> Series:
    return Series(np.log(rows + OFFSET), (rows + OFFSET) ** -0.5, marks, MIN_GAIN, is_count=True)


def expected_count(expectation: Expectation) -> float:
    return _count(expectation.expected)


def count_range(expectation: Expectation, tolerance: Tolerance, scale: float = 1) -> tuple[Band, float, float]:
    """Gives the band of a count's logarithm, and the fewest and the most rows that are usual."""
    expected = expected_count(expectation)
    below, above = skewed(expectation.reach((expected + OFFSET) ** -0.5, tolerance.part(1, among=2)))
    loss, gain = MIN_LOSS_WHEN_CONSTANT if expectation.constant else scale * MIN_LOSS, scale * MIN_GAIN
    below, above = max(below, expectation.least(loss, tolerance)), max(above, expectation.least(gain, tolerance))
    band, slack = (
        expectation.around(below, above, tolerance),
        max(OFFSET, math.sqrt(expected)) * min(tolerance.effect_scale, 1),
    )
    return band, max(0, min(_count(band.low), expected - slack)), max(_count(band.high), expected + slack)


def skewed(reach: float) -> tuple[float, float]:
    """Gives how far a count's logarithm may fall and rise. As in a gamma curve, it falls further than it rises."""
    fall = -3 * math.log(max(1 - reach / 3, 1e-9))
    return min(fall, max(reach, math.log(3))), 0.9 * reach  # The skew alone never excuses losing two thirds.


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


def _count(logarithm: float) -> float:
    return max(0, math.exp(min(logarithm, 50)) - OFFSET)


def change_in(rows: int, expected: float) -> str:
    ratio = rows / max(expected, 1)
    if ratio >= 2:
        return f"{times(ratio)} the usual number"
    return f"{percent(abs(ratio - 1))} {'more' if ratio > 1 else 'fewer'} than usual"
