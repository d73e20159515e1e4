"""The metrics check judges each of the policy's own metrics against its limits and its history."""

import math

import numpy as np

from ...records.finding import Finding, Severity
from ...records.profile import Profile
from ...records.settings.policy import Metric, Policy
from ...records.wording import number
from ..findings import adopted, failed, learning, on_ignored_date, passed, skipped
from ..history import Past, digest, floats
from ..stats.expectation import LEARNING, Tolerance
from ..stats.forecast import Mark, Series, expectations
from ..stats.robust import Floats
from .volume.counts import MIN_GAIN, MIN_LOSS, MIN_LOSS_WHEN_CONSTANT

HARMFUL = math.log(2.5)
"""A change by this factor is HIGH. Less would block more runs, and more would adopt a gross change sooner."""


class Metrics:
    """Judges each metric on the scale asinh(value / unit), which is like a logarithm but allows zero and negatives."""

    def __init__(self, past: Past, policy: Policy) -> None:
        self._past, self._metrics = past, policy.metrics
        self._values = {name: _values(past, name, metric.sql) for name, metric in policy.metrics.items()}
        self._marks = {name: past.marks("metrics", name) for name in policy.metrics}
        self._units, series = {}, {}
        for name, values in self._values.items():
            self._units[name] = _unit(values[self._marks[name] != Mark.FLAGGED])
            scaled = np.arcsinh(np.where(np.isfinite(values), values, np.nan) / self._units[name])
            series[name] = Series(scaled, _noise(past.rows), self._marks[name], MIN_GAIN)
        self._expectations = expectations(past.schedule, series)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if "metrics" in profile.problems:
            return []
        tolerance = tolerance.part(1, among=len(self._metrics))
        return [self._metric(name, metric, profile, tolerance) for name, metric in self._metrics.items()]

    def _metric(self, name: str, metric: Metric, profile: Profile, tolerance: Tolerance) -> Finding:
        may_wait = profile.scanned_today or metric.min is metric.max is None
        if profile.scan != "full" and name not in profile.metric_problems and may_wait:
            return skipped("metrics", f"{name} wasn't measured, since the table wasn't scanned.", metric=name)
        if name not in profile.metrics:
            problem = profile.metric_problems.get(name, "This batch was measured without it").rstrip(".")
            unknown = Finding.unknown("metrics", f"The metric {name} could not be measured. {problem}.")
            return unknown.replace(metric=name)
        value = profile.metrics[name]
        if value is not None and (breach := _breach(name, value, metric)):
            return breach
        if profile.rows == 0:
            return skipped("metrics", f"{name} isn't compared with history in an empty table.", metric=name)
        if self._past.on_ignored_date:
            return on_ignored_date("metrics", metric=name, value=value)
        count = self._expectations[name].count if name in self._expectations else 0
        if value is None or not math.isfinite(value):
            if count < LEARNING or np.isinf(self._values[name][self._marks[name] != Mark.FLAGGED]).any():
                return skipped("metrics", f"{name} has no value in this batch.", metric=name)
            seen = f"{name} has no value, though it had one in {self._past.basis(count)}"
            return failed("metrics", "no_value", Severity.HIGH, seen, metric=name)
        if count < LEARNING:
            return learning("metrics", count, f"{name} is {number(value)}. Still", metric=name, value=value)
        return self._by_history(name, value, metric.direction, float(_noise(floats([profile.rows]))[0]), tolerance)

    def _by_history(
        self, name: str, value: float, direction: str | None, noise: float, tolerance: Tolerance
    ) -> Finding:
        expectation, unit = self._expectations[name], self._units[name]
        tolerance = tolerance.part(1, among=1 if direction else 2)
        falls, rises = (MIN_LOSS, MIN_GAIN) if expectation.expected >= 0 else (MIN_GAIN, MIN_LOSS)
        if expectation.constant:
            falls, rises, noise = MIN_LOSS_WHEN_CONSTANT, MIN_LOSS_WHEN_CONSTANT, expectation.usual_noise
        band = expectation.band(noise, rises, tolerance)
        bounds = expectation.band(noise, falls, tolerance).low, band.expected, band.high
        least, expected, most = (unit * math.sinh(min(max(bound, -200), 200)) for bound in bounds)
        slack = _counting_noise(self._values[name], expected) * min(tolerance.effect_scale, 1)
        low = None if direction == "up" else min(least, expected - slack)
        high = None if direction == "down" else max(most, expected + slack)
        ends = [number(end) for end in (low, high) if end is not None]
        within = {"up": "at most ", "down": "at least "}.get(direction or "", "") + " to ".join(ends)
        seen = f"{name} is {number(value)}"
        norm = {"norm": f"expected {within}", "basis": self._past.basis(expectation.count)}
        numbers = {"metric": name, "value": value, "expected": expected, "low": low, "high": high}
        if (low is None or value >= low) and (high is None or value <= high):
            return passed("metrics", "range", seen, **norm, **numbers)
        scaled = math.asinh(value / unit)
        severity = Severity.HIGH if abs(scaled - band.expected) >= HARMFUL else Severity.MEDIUM
        anomaly = failed("metrics", "spike" if value > expected else "drop", severity, seen, **norm, **numbers)
        return adopted(anomaly, expectation.adoption_reason(scaled, band, severity))


def _breach(name: str, value: float, metric: Metric) -> Finding | None:
    if metric.min is not None and value < metric.min:
        rule, limit = "min", f"requires at least {metric.min:,.12g}"
    elif metric.max is not None and value > metric.max:
        rule, limit = "max", f"allows at most {metric.max:,.12g}"
    else:
        return None
    shown = f"{value:,.12g}" if number(value) == number(getattr(metric, rule)) else number(value)
    numbers = {"metric": name, "value": value, "low": metric.min, "high": metric.max}
    return failed("metrics", rule, Severity.HIGH, f"{name} is {shown}", norm=f"the policy {limit}", **numbers)


def _values(past: Past, name: str, sql: str) -> Floats:
    """Gives a metric's earlier values: NaN where this SQL wasn't run on any rows, and infinity where it gave null."""
    wanted, values = digest(sql), np.full(len(past.batches), np.nan)
    for position, profile in enumerate(batch.profile for batch in past.batches):
        if name in profile.metrics and profile.rows != 0 and digest(profile.metric_sql.get(name, sql)) == wanted:
            value = profile.metrics[name]
            values[position] = math.inf if value is None or math.isnan(value) else value
    return values


def _unit(values: Floats) -> float:
    """Picks a metric's unit. It is small if the values keep one sign, so that their changes count in proportion."""
    values = values[np.isfinite(values)]
    size = float(np.median(np.abs(values[values != 0]))) if values.any() else 1e-9
    return size / 20 if (values > 0).all() or (values < 0).all() else 2 * size


def _noise(rows: Floats) -> Floats:
    """Gives the relative error of a total or a mean, which is at least that of the count of its rows."""
    return np.asarray(np.nan_to_num((rows + 3) ** -0.5, nan=0.01))


def _counting_noise(values: Floats, expected: float) -> float:
    """Gives how far a metric that counts rare rows moves by chance, or zero if it doesn't behave like such a count."""
    values = values[np.isfinite(values)]
    counts = (values % 1 == 0).all() and (values >= 0).all() and (np.diff(values) > 0).sum() > 1
    return 2 + 2 * math.sqrt(max(expected, 0)) if counts else 0
