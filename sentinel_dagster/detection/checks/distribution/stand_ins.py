"""Finds more stand-ins for real values than usual: infinite numbers, and dates such as 1970-01-01 or 9999-12-31."""

from collections.abc import Iterator

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.wording import percent
from ...findings import adopted, failed
from ...history import Past, floats
from ...stats.expectation import LEARNING, Tolerance
from ...stats.forecast import expectations
from ...stats.rates import Rate, angle, share_of

MIN_RISE = 0.03
"""The least rise in their share that is reported. A smaller one would find less harm, and alarm on stray rows."""
HARMFUL = 0.25
"""From this rise on, a failure is HIGH. A lower one would block more runs, and a higher one let more bad rows pass."""
_PLACEHOLDER = "a placeholder, such as 1970-01-01 or 9999-12-31,"


def judge_stand_ins(profile: Profile, past: Past, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields the anomalies and adoptions of the columns that hold any."""
    for name, column in profile.columns.items():
        count, total = _counted(profile, name)
        if not count or not total:
            continue
        counts, totals = floats(n for batch in past.batches for n in _counted(batch.profile, name)).reshape(-1, 2).T
        rate, share = Rate(counts, totals, past.marks("distribution", name), MIN_RISE), count / total
        if not (expectation := expectations(past.schedule, {name: rate.series}).get(name)):
            continue
        band = rate.band(expectation, total, tolerance.part(1, among=len(profile.columns)))
        if expectation.count >= LEARNING and angle(share) not in band:
            rule, seen = "infinite", f"{name} is infinite in {percent(share)} of its rows"
            if column.times:
                rule, seen = "placeholder_dates", f"{name} is {_PLACEHOLDER} in {percent(share)} of its values"
            norm, basis = f"expected at most {percent(share_of(band.high))}", past.basis(expectation.count)
            severity = Severity.HIGH if share - share_of(band.expected) >= HARMFUL else Severity.MEDIUM
            anomaly = failed("distribution", rule, severity, seen, norm=norm, basis=basis, column=name)
            yield adopted(anomaly, expectation.adoption_reason(angle(share), band, severity))


def _counted(profile: Profile, name: str) -> tuple[int | None, int | None]:
    """Gives a column's stand-ins and the values that they are among, or None where they weren't counted."""
    column = profile.columns.get(name)
    if column and column.times and column.times.sampled:
        return column.times.placeholders, column.times.sampled
    return (column.infinite, profile.rows) if column and column.infinite is not None else (None, None)
