"""The duration check fails on a breached budget, a spike, or a trend that will breach the budget."""

import math
from dataclasses import replace
from datetime import datetime

import numpy as np

from ...records.finding import Finding, Severity
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.wording import lasting, times
from ..findings import adopted, failed, learning, on_ignored_date, passed, skipped
from ..history import FORECAST_RULE, Past, floats
from ..stats.expectation import LEARNING, Tolerance
from ..stats.forecast import Series, expectations
from ..stats.trend import crossing

MIN_EFFECT, MIN_SECONDS = math.log(2), 5
"""A run must be slower by this factor and these seconds. Less would report every busy machine."""
JITTER = 0.2
"""A run time varies this much until its history shows otherwise. Less would alarm in the first week."""
HARMFUL_FACTOR, HARMFUL_SECONDS = 10, 600
"""A run this much slower, and this long, is HIGH. Less would let a short delay block the assets below."""
METRIC = "seconds"


class Duration:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past, self._policy = past, policy
        self._seconds = floats(None if b.profile.rows == 0 else b.profile.seconds for b in past.batches)
        jitter = np.full(len(past.batches), JITTER)
        series = Series(np.log1p(self._seconds), jitter, past.marks("duration"), MIN_EFFECT)
        self._expectation = expectations(past.schedule, {METRIC: series}).get(METRIC)

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if (seconds := profile.seconds) is None:
            return [skipped("duration", "No run time was reported.")]
        finding, budget = self._by_history(seconds, tolerance), self._policy.max_seconds
        if budget is None:
            return [finding]
        took, allowed = f"The run took {lasting(seconds)}", lasting(budget)
        numbers = {"metric": METRIC, "value": seconds, "expected": finding.expected, "high": budget}
        if seconds > budget:
            norm = f"the policy allows at most {allowed}"
            return [failed("duration", "max_seconds", Severity.HIGH, took, norm=norm, **numbers)]
        if finding.rule == "range" and (breach := crossing(self._points(seconds), budget)):
            seen = f"{took}, and at this trend will pass its budget of {allowed} {breach.when}"
            evidence = {"breach_at": breach.at.isoformat()}
            return [failed("duration", FORECAST_RULE, Severity.MEDIUM, seen, evidence=evidence, **numbers)]
        return [finding]

    def _by_history(self, seconds: float, tolerance: Tolerance) -> Finding:
        expectation = self._expectation
        if self._past.on_ignored_date:
            return on_ignored_date("duration", metric=METRIC, value=seconds)
        if expectation is None or expectation.count < LEARNING:
            return learning("duration", expectation.count if expectation else 0, metric=METRIC, value=seconds)
        # Jitter is no sampling error: a busy machine gives it the tails of a Laplace curve, whatever the history shows.
        band = replace(expectation, usual_noise=0, kurtosis=3).band(0, MIN_EFFECT, tolerance)
        expected = max(math.expm1(band.expected), 0)
        high = max(math.expm1(min(band.high, 50)), expected + MIN_SECONDS * tolerance.effect_scale)
        took = f"The run took {lasting(seconds)}"
        norm = {"norm": f"expected at most {lasting(high)}", "basis": self._past.basis(expectation.count)}
        numbers = {"metric": METRIC, "value": seconds, "expected": expected, "low": 0, "high": high}
        if seconds <= high:
            return passed("duration", "range", took, **norm, **numbers)
        factor = seconds / max(expected, 0.001)
        severity = Severity.HIGH if factor >= HARMFUL_FACTOR and seconds >= HARMFUL_SECONDS else Severity.MEDIUM
        seen = f"{took}, {times(factor)} as long as usual"
        anomaly = failed("duration", "spike", severity, seen, **norm, **numbers)
        return adopted(anomaly, expectation.adoption_reason(math.log1p(seconds), band, severity))

    def _points(self, seconds: float) -> list[tuple[datetime, float]]:
        known = np.flatnonzero(self._seconds >= 0).tolist()
        return [*((self._past.batches[i].at, float(self._seconds[i])) for i in known), (self._past.at, seconds)]
