"""Judges the columns of one period: more nulls than usual, or numbers of another size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...records.batch import Batch
from ...records.finding import Finding, Severity
from ...records.periods import Periods
from ...records.profile import ColumnProfile, Profile
from ...records.settings.policy import Policy
from ...records.wording import percent, times
from ..appended.sums import SIZE_SPREAD
from ..checks.distribution.column import MIN_EFFECTS, UNIT_CHANGE
from ..checks.nulls.check import Nulls
from ..checks.nulls.rate import MIN_EFFECT
from ..findings import adopted, failed, passed
from ..history import Past
from ..readings import named
from ..stats.expectation import Expectation, Tolerance
from ..stats.forecast import Mark, Series, expectations
from ..stats.rates import Rate, share_of
from ..stats.robust import Flags, Floats, median
from ..stats.schedule import Schedule
from .flagged import Flagged
from .recent import ROWS, Measure, Recent
from .rows import MIN_PERIODS
from .same_age import share_due, shortfall

MIN_ROWS = 10
"""The rows that a period needs before its nulls are judged. In fewer, one order or one device decides the rate."""
UNPROVEN_NULLS = 0.15
"""Until a batch shows how a young period looks, nulls may rise this much. Less would alarm on first builds."""
YOUTH = 1.5
"""A young period may be this many times further from its end than usual. More would hide new faults."""
MIN_RESCALE = math.log10(2.5)
"""The least change in the typical size of a period's numbers. A smaller one comes with a day's mix of orders."""
_MARKS: dict[int, dict[str, Any]] = {
    Mark.FLAGGED: {"status": "fail"},
    Mark.ADOPTED: {"status": "pass", "resolution": "adopted"},
}


def judge_nulls(recent: Recent, position: int, flagged: Flagged, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields a finding for each column that has nulls. Each period is judged as if it were a batch of its own."""
    rows, used = recent.rows, _earlier(recent, position)
    if used.sum() < MIN_PERIODS or not rows[position] >= MIN_ROWS:
        return
    nulls = {name: recent.series(("nulls", name)) for name in recent.periods.nulls}
    nulls = {name: counts for name, counts in nulls.items() if name in recent.profile.columns and (counts > 0).any()}
    shares = {name: counts / np.maximum(rows, 1) for name, counts in nulls.items()}
    risen = [name for name, share in shares.items() if share[position] > median(share[used]) + MIN_EFFECT / 2]
    span, found = recent.span(position, position), {}
    if recent.periods.nulls and not nulls:
        yield passed("nulls", "periods", f"{named(span)} has no nulls in the columns that were counted")
    if risen:
        marks = {name: flagged.marks((name, None)) for name in nulls}

        def batch(each: int) -> Batch:
            known = {name: int(counts[each]) for name, counts in nulls.items() if counts[each] >= 0}
            columns = {name: ColumnProfile(type="other", nulls=count) for name, count in known.items()}
            told = ((name, _MARKS[marks[name][each]]) for name in known if marks[name][each] in _MARKS)
            findings = tuple(Finding(check="nulls", rule="rate", column=name, **how) for name, how in told)
            profile = Profile(rows=int(rows[each]), columns=columns)
            return Batch(at=recent.start(each), profile=profile, findings=findings)

        past = Past([batch(each) for each in np.flatnonzero(used).tolist()], recent.start(position))
        now = {name: float(share[position]) for name, share in shares.items()}
        findings = Nulls(past, Policy()).by_column(now, int(rows[position]), tolerance)
        found = {f.column: f for f in findings if f.failed or f.resolution}
    for name, share in shares.items():
        finding = found.get(name) if name in risen else None
        if finding is None or (high := _most_nulls(recent, position, flagged, finding, share, used)) >= share[position]:
            yield passed("nulls", "rate", "", column=name, periods=span)
            continue
        norm = f"expected at most {percent(high)} from {recent.compared_with(used & (marks[name] != Mark.FLAGGED))}"
        seen = f"{name} is {percent(share[position])} null in {named(span)}"
        yield finding.replace(seen=seen, norm=norm, basis=None, high=high, periods=span, metric="period_null_rate")


def _most_nulls(recent: Recent, position: int, flagged: Flagged, found: Finding, shares: Floats, used: Flags) -> float:
    """Gives the highest usual rate at this age, since a column may be filled in later, when an order ships, say."""
    name, high = found.column or "", found.high or 0

    def filled(periods: Periods) -> Floats:
        rows = recent.read(periods, ROWS)
        return -recent.read(periods, ("nulls", name)) / np.where(rows > 0, rows, np.nan)

    if (unfilled := shortfall(recent, position, flagged, (name, None), filled)) is not None:
        return high + YOUTH * unfilled
    if found.expected is None:
        return 0
    # A time is most often filled in later, and so is a column whose period before also has more nulls than older ones.
    *older, before = shares[used & (flagged.marks((name, None)) != Mark.FLAGGED)]
    fills_later = before > np.quantile(older, 0.9) + MIN_EFFECT
    if fills_later or recent.profile.columns[name].type in ("date", "timestamp"):
        return 1
    return min(max(high, found.expected + UNPROVEN_NULLS), max(high, 0.999))


def judge_numbers(recent: Recent, position: int, flagged: Flagged, tolerance: Tolerance) -> Iterator[Finding]:
    """Yields a finding for each measure, on its zeros and on the size of its numbers, which a new unit multiplies."""
    names = [name for name in recent.periods.table.sums if name in recent.profile.columns]
    if _earlier(recent, position).sum() < MIN_PERIODS or not recent.rows[position] > 0:
        return
    tolerance, span = tolerance.part(1, among=2 * len(names)), recent.span(position, position)
    for name in names:
        found = _zeros(recent, position, flagged, name, tolerance) or _size(recent, position, flagged, name, tolerance)
        yield (found or passed("distribution", "size", "")).replace(column=name, periods=span)


def shares_of_zeros(recent: Recent, name: str, periods: Periods | None = None) -> Floats:
    """Gives the share of a column's values that are 0 in each period, as this batch or an earlier one holds them."""
    return _read(recent, periods, ("zeros", name)) / _values(recent, name, periods)


def sizes_of(recent: Recent, name: str, periods: Periods | None = None) -> Floats:
    """Gives the logarithm of a column's typical size in each period. One huge order hardly moves a mean logarithm."""
    if _has_magnitudes(recent, name):
        return np.where(_read(recent, periods, ROWS) > 0, _read(recent, periods, ("magnitudes", name)), np.nan)
    sums = _read(recent, periods, ("sums", name))
    return np.log10(np.where(sums > 0, sums, np.nan) / _values(recent, name, periods))


def _has_magnitudes(recent: Recent, name: str) -> bool:
    known = recent.periods.details.magnitudes.get(name)
    return known is not None and not recent.periods.is_summary and bool(np.isfinite(known).mean() > 0.5)


def _read(recent: Recent, periods: Periods | None, measure: Measure) -> Floats:
    return recent.read(periods, measure) if periods else recent.series(measure)


def _values(recent: Recent, name: str, periods: Periods | None = None) -> Floats:
    values = _read(recent, periods, ROWS) - np.nan_to_num(_read(recent, periods, ("nulls", name)))
    return np.where(values > 0, values, np.nan)


def _expectation(recent: Recent, position: int, series: Series, known: Flags) -> Expectation:
    schedule = Schedule([*map(recent.start, np.flatnonzero(known).tolist()), recent.start(position)])
    return expectations(schedule, {0: series})[0]


def _zeros(recent: Recent, position: int, flagged: Flagged, name: str, tolerance: Tolerance) -> Finding | None:
    shares, values, marks = shares_of_zeros(recent, name), _values(recent, name), flagged.marks((name, None))
    known = _earlier(recent, position) & (shares == shares)
    good, share = known & (marks != Mark.FLAGGED), float(shares[position])
    if good.sum() < MIN_PERIODS or not (values[position] >= MIN_ROWS and share > shares[good].max()):
        return None
    rate = Rate((shares * values)[known], values[known], marks[known], MIN_EFFECTS["blanks"], fewest=3)
    expectation = _expectation(recent, position, rate.series, known)
    band = rate.band(expectation, int(values[position]), tolerance)
    unfilled = shortfall(recent, position, flagged, (name, None), lambda each: -shares_of_zeros(recent, name, each))
    usual, high = share_of(band.expected), share_of(band.high)
    high = max(high, usual + UNPROVEN_NULLS) if unfilled is None else high + YOUTH * unfilled
    if share <= high:
        return None
    seen = f"{name} is 0 in {percent(share)} of its values in {named(recent.span(position, position))}"
    norm = f"expected at most {percent(high)} from {recent.compared_with(good)}"
    numbers = {"metric": "period_zero_rate", "value": share, "expected": usual, "low": 0, "high": high}
    return failed("distribution", "placeholder", Severity.MEDIUM, seen, norm=norm, **numbers)


def _size(recent: Recent, position: int, flagged: Flagged, name: str, tolerance: Tolerance) -> Finding | None:
    sizes, values, marks = sizes_of(recent, name), _values(recent, name), flagged.marks((name, None))
    known = _earlier(recent, position) & (sizes == sizes)
    good, size = known & (marks != Mark.FLAGGED), float(sizes[position])
    least = MIN_RESCALE if _has_magnitudes(recent, name) else UNIT_CHANGE
    if good.sum() < MIN_PERIODS or not abs(size - median(sizes[good])) > least / 2:
        return None
    noise = SIZE_SPREAD / np.sqrt(values)
    series = Series(sizes[known], noise[known], marks[known], least, values[known])
    expectation = _expectation(recent, position, series, known)
    band = expectation.band(noise[position], least, tolerance)
    # Totals such as a customer's lifetime spending are smallest in the newest period, and counts of idle days too.
    growth = shortfall(recent, position, flagged, (name, None), lambda each: sizes_of(recent, name, each))
    if growth is None:
        is_open = recent.periods.is_summary and share_due(recent, position) < 1
        growth = math.inf if is_open else UNIT_CHANGE / 5
    lowest, highest = np.quantile(sizes[good], [0.03, 0.97])
    low, high = min(band.low, lowest - least / 2) - YOUTH * growth, max(band.high, highest + least / 2)
    if low <= size <= high or (size < low and _is_running_total(recent, sizes, good, position, least)):
        return None
    # The numbers are multiples of the usual size, so that they tell nothing of a small period's values.
    factor, fewest, most = (10 ** min(max(each - band.expected, -300), 300) for each in (size, low, high))
    seen = f"{name} is {times(factor)} its usual size in {named(recent.span(position, position))}"
    numbers = {"metric": "period_size", "value": factor, "expected": 1, "low": fewest, "high": most}
    severity = Severity.HIGH if abs(size - band.expected) >= UNIT_CHANGE else Severity.MEDIUM
    norm = f"compared with {recent.compared_with(good)}"
    anomaly = failed("distribution", "rescaled", severity, seen, norm=norm, **numbers)
    return adopted(anomaly, replace(expectation, failing=()).adoption_reason(size, band, severity))


def _is_running_total(recent: Recent, sizes: Floats, good: Flags, position: int, least: float) -> bool:
    """Says whether a column counts up and only restarts with the calendar, as the year to date does."""
    positions = np.append(np.flatnonzero(good), position)
    steps, grain = np.diff(sizes[positions]), recent.periods.grain
    restarts = [recent.days[each] for each in positions[1:][steps < -least / 2]]
    # A year's first week may begin in December, and its first working day may be some days in.
    on_time = all(day.month == 1 if grain == "month" else not 7 < day.day < 29 for day in restarts)
    return on_time and bool((steps > 0).sum() > 5 * ((steps < 0).sum() - len(restarts)))


def _earlier(recent: Recent, position: int) -> Flags:
    return (recent.rows > 0) & ~recent.ignored & (np.arange(len(recent.rows)) < position)
