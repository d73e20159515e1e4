"""Fails a column that breaches its budget of nulls, has gone wholly null, or has more nulls than usual."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ....records.columns import find_column
from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ....records.wording import counted, percent, suggestion
from ...findings import adopted, capped, failed, learning, on_ignored_date, skipped
from ...history import Past, floats
from ...stats.expectation import LEARNING, Band, Expectation, Tolerance
from ...stats.forecast import Mark, expectations
from ...stats.rates import STRAYS, Rate, angle, share_of
from .null_together import companions
from .rate import METRIC, MIN_EFFECT, judge_null_rate, judge_segments

MIN_SWINGING_EFFECT = 0.1
"""The smallest reported rise in a null rate that swings with another column's. Less would report every storm."""
MAX_CHARTED = 20
"""The columns whose bounds are stored for the charts. More would grow every result."""


class Nulls:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past, self._policy = past.detailed, policy
        tables = [batch.profile.columns for batch in self._past.batches]
        self._ever_null = {name for table in tables for name, column in table.items() if column.nulls}
        names = dict.fromkeys(name for table in tables for name in table)
        self._rates = {name: self._rate(name) for name in names if name in self._ever_null}
        self._companions = companions(self._rates)
        series = {("rate", name): rate.series for name, rate in self._rates.items()}
        series |= {("gap", name): companion.gap for name, companion in self._companions.items()}
        self._expectations = expectations(self._past.schedule, series)

    def _rate(self, name: str) -> Rate:
        columns = (batch.profile.columns.get(name) for batch in self._past.batches)
        counts = floats(column.nulls if column else None for column in columns)
        return Rate(
            counts, self._past.rows, self._past.marks("nulls", name), MIN_EFFECT, cluster_size=self._past.cluster_size
        )

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if not (self._policy.segment_by and profile.segments) or self._past.on_ignored_date:
            return self._whole(profile, tolerance)
        half, segmented = tolerance.part(0.5), self._past.segmented_by(self._policy.segment_by)
        return self._whole(profile, half) + capped(judge_segments(profile, segmented, half))

    def _whole(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.rows == 0:
            return [skipped("nulls", "Nulls aren't judged in an empty table.")]
        rows = profile.rows
        shares = {name: c.nulls / rows for name, c in profile.columns.items() if rows and c.nulls is not None}
        if not rows or not shares:
            return [skipped("nulls", "No counts of nulls were reported.")]
        findings = self.by_column(shares, rows, tolerance)
        notable = capped(findings) + self._unknown_columns(profile)
        if not any(finding.failed for finding in notable):
            notable.append(_pass_for_all(findings, len(shares)))
        return [_with_bounds(notable[0], findings), *notable[1:]]

    def by_column(self, shares: Mapping[str, float], rows: int, tolerance: Tolerance) -> list[Finding]:
        """Judges the null rate of each column that has ever had nulls, or else of the first."""
        noisy_series = sum(expectation.shares_alarm_budget for expectation in self._expectations.values())
        tolerance = tolerance.part(1, among=noisy_series)
        ever_null = [name for name, share in shares.items() if share or name in self._ever_null]
        return [self._column(name, shares, rows, tolerance) for name in ever_null or list(shares)[:1]]

    def _column(self, name: str, shares: Mapping[str, float], rows: int, tolerance: Tolerance) -> Finding:
        share, budget = shares[name], self._budget(name, shares)
        finding = self._by_history(name, shares, rows, tolerance)
        if budget is None or share <= budget or (finding.failed and finding.rule == "all_null"):
            return finding
        seen, norm = f"{name} is {percent(share)} null", f"the policy allows at most {percent(budget)}"
        numbers = {"metric": METRIC, "value": share, "expected": finding.expected, "low": 0, "high": budget}
        severity = Severity.CRITICAL if share == 1 else Severity.HIGH
        return failed("nulls", "max_null_rate", severity, seen, norm=norm, column=name, **numbers)

    def _by_history(self, name: str, shares: Mapping[str, float], rows: int, tolerance: Tolerance) -> Finding:
        if name not in self._rates:  # Most columns never have a null, and so are never learned.
            self._rates[name] = self._rate(name)
            self._expectations |= expectations(self._past.schedule, {("rate", name): self._rates[name].series})
        share, expectation = shares[name], self._expectations.get(("rate", name))
        if self._past.on_ignored_date:
            return on_ignored_date("nulls", column=name, metric=METRIC, value=share)
        if share == 1 and self._still_all_null(name):
            seen = f"{name} is still 100% null"
            return failed("nulls", "all_null", Severity.CRITICAL, seen, column=name, metric=METRIC, value=1)
        if expectation is None or expectation.count < LEARNING:
            return learning("nulls", expectation.count if expectation else 0, column=name, metric=METRIC, value=share)
        rate = self._rates[name]
        if name in self._companions and expectation.variance > 1.5 * expectation.usual_noise**2:
            rate = replace(rate, effect=MIN_SWINGING_EFFECT)
        band = rate.band(expectation, rows, tolerance)
        if self._cannot_be_all_null(name, expectation, rows, tolerance):
            band = Band(band.low, band.expected, min(band.high, angle(1 - 0.5 / rows)))
        finding = judge_null_rate(name, share, band, expectation, self._past)
        if finding.failed or finding.resolution:
            return finding
        return self._by_companion(name, shares, rows, tolerance) or finding

    def _by_companion(self, name: str, shares: Mapping[str, float], rows: int, tolerance: Tolerance) -> Finding | None:
        companion, expectation = self._companions.get(name), self._expectations.get(("gap", name))
        if not companion or not expectation or companion.name not in shares:
            return None
        share, other = shares[name], shares[companion.name]
        band = expectation.band(math.sqrt(companion.apart * rows + 1) / rows, MIN_EFFECT, tolerance)
        high = max(
            other + max(band.high, band.expected + STRAYS / rows),
            share_of(self._expectations["rate", name].expected) + MIN_EFFECT / 2,
        )
        if share <= high:
            return None
        seen = f"{name} is {percent(share)} null"
        norm = (
            f"expected at most {percent(high)}, because it usually goes null "
            f"with {companion.name}, which is {percent(other)} null"
        )
        numbers = {"metric": METRIC, "value": share, "expected": max(other + band.expected, 0), "low": 0, "high": high}
        anomaly = failed("nulls", "companion", Severity.MEDIUM, seen, norm=norm, column=name, **numbers)
        return adopted(anomaly, expectation.adoption_reason(share - other, band, Severity.MEDIUM))

    def _still_all_null(self, name: str) -> bool:
        """Says whether the column last failed as wholly null. That outlasts the good batches in the history."""
        measured = np.flatnonzero(self._rates[name].counts >= 0)
        judged = (i for i in reversed(measured) if self._past.batches[i].findings)
        return self._past.failed_rule(next(judged, -1), "nulls", name) == "all_null"

    def _cannot_be_all_null(self, name: str, expectation: Expectation, rows: int, tolerance: Tolerance) -> bool:
        """Says whether a column was never wholly null in a good batch, and is too unlikely to be so by chance."""
        rate = self._rates[name]
        ever = (rate.counts == rate.totals)[rate.marks != Mark.FLAGGED].any()
        likeliest = share_of(expectation.expected + expectation.spread(rows**-0.5))
        # Rows that go null in clusters are fewer draws than they seem: a quiet hour may hold one order.
        draws = rows / max(rate.cluster_size, expectation.variance / expectation.usual_noise**2)
        return not ever and math.pow(likeliest, draws) < tolerance.chance / 10

    def _budget(self, name: str, columns: Collection[str]) -> float | None:
        budget = self._policy.max_null_rate
        if not isinstance(budget, Mapping):
            return budget
        return min((most for named, most in budget.items() if find_column(named, columns) == name), default=None)

    def _unknown_columns(self, profile: Profile) -> list[Finding]:
        budget = self._policy.max_null_rate
        return [
            Finding.unknown(
                "nulls", f"max_null_rate names {name!r}, which is no column.{suggestion(name, profile.columns)}"
            )
            for name in (budget if isinstance(budget, Mapping) else ())
            if find_column(name, profile.columns) is None and find_column(name, self._policy.ignore) is None
        ]


def _with_bounds(carrier: Finding, findings: list[Finding]) -> Finding:
    """Adds each column's highest expected rate to one finding, for the charts. Passing columns keep no finding."""
    highs = {f.column: round(f.high, 4) for f in findings[:MAX_CHARTED] if f.high is not None}
    return carrier.model_copy(update={"evidence": {**carrier.evidence, "highs": highs}}) if highs else carrier


def _pass_for_all(findings: list[Finding], columns: int) -> Finding:
    """Makes one pass for all columns. It plots the column that usually has most nulls, so its chart is unbroken."""
    plotted = max(
        findings, key=lambda f: (f.status == "pass", not f.resolution, (f.expected or 0) < 1, f.expected or 0)
    )
    if plotted.rule != "rate" or plotted.resolution:
        return plotted
    seen = f"Nulls are as usual in {counted(columns, 'column')}"
    return (
        plotted.replace(seen=f"{seen}: {plotted.seen}")
        if plotted.value
        else plotted.replace(seen=seen, norm="", basis=None)
    )
