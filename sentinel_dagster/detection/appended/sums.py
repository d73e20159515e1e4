"""Judges a load's numbers by their sums, for tables with no time column and loads too small for the sample."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...records.finding import Finding, Severity
from ...records.profile import ColumnProfile, Profile
from ...records.wording import percent, times
from ..checks.distribution.column import MIN_EFFECTS, UNIT_CHANGE
from ..findings import adopted, failed
from ..history import Past, floats
from ..stats.expectation import LEARNING, Tolerance
from ..stats.forecast import Series, expectations
from ..stats.rates import Rate, angle, share_of

SIZE_SPREAD = 0.5
"""A number's logarithm varies this much until history shows more. Less would alarm on a load of few rows."""


def judge_sums(load: Profile, past: Past, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields the anomalies and adoptions of the columns that can't be judged by their summaries."""
    summarised = Counter(name for batch in past.batches for name, c in batch.profile.columns.items() if c.summary)
    left = (name for name, column in load.columns.items() if not column.summary or summarised[name] < LEARNING)
    names = [name for name in left if load.columns[name].abs_sum is not None]
    profiles, tolerance = [*(batch.profile for batch in past.batches), load], tolerance.part(1, among=2 * len(names))
    for name in names:
        values, zeros, total = np.array([_sums(each.columns.get(name), each.rows or 0) for each in profiles]).T
        filled, marks = np.where(values > zeros, values - zeros, np.nan), past.marks("distribution", name)
        sizes, noise = np.log10(np.where(total > 0, total, np.nan) / filled), SIZE_SPREAD / np.sqrt(filled)
        rate = Rate(zeros[:-1], values[:-1], marks, MIN_EFFECTS["blanks"], fewest=3)
        series = {"zeros": rate.series, "size": Series(sizes[:-1], noise[:-1], marks, UNIT_CHANGE, filled[:-1])}
        known = {key: found for key, found in expectations(past.schedule, series).items() if found.count >= LEARNING}
        if "zeros" in known and (share := zeros[-1] / values[-1]) > 0:
            band = rate.band(known["zeros"], int(values[-1]), tolerance)
            if angle(share) not in band:
                seen = f"{name} is 0 in {percent(share)} of its values"
                norm = f"usually in {percent(share_of(band.expected))}"
                anomaly = failed("distribution", "placeholder", Severity.MEDIUM, seen, norm=norm, column=name)
                yield adopted(anomaly, known["zeros"].adoption_reason(angle(share), band, Severity.MEDIUM))
                continue
        if "size" in known and math.isfinite(size := sizes[-1]):
            band = known["size"].band(noise[-1], UNIT_CHANGE, tolerance)
            if size not in band:
                seen = f"{name} is {times(10 ** min(size - band.expected, 300))} its usual size"
                anomaly = failed("distribution", "rescaled", Severity.HIGH, seen, column=name)
                yield adopted(anomaly, known["size"].adoption_reason(size, band, Severity.HIGH))


def _sums(column: ColumnProfile | None, rows: int) -> np.ndarray:
    """Gives a column's count of values, its count of zeros, and the sum of its absolute values."""
    if column is None or column.nulls is None or column.zeros is None or column.nulls == rows:
        return floats([None] * 3)
    return floats([rows - column.nulls, column.zeros, column.abs_sum])
