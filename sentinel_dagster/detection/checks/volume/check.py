"""Fails a table that is empty, has fewer rows than its budget, or has a count that its history makes unlikely."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ....records.finding import Finding, Severity
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ....records.wording import counted
from ...findings import failed, learning, on_ignored_date, passed, skipped
from ...history import Past, floats
from ...stats.empty_batches import is_usual_lull, may_be_empty, usually_empty
from ...stats.expectation import LEARNING, Tolerance
from ...stats.forecast import expectations
from .counts import count_series, expected_count, judge_count
from .growth import Growth
from .segments import SegmentVolume
from .stretches import with_stretch

ESTIMATE_ERROR = 0.1
"""The share by which an estimate may miss the true count. More would let a real breach of `min_rows` pass."""
ESTIMATE_EFFECT_SCALE = 2.5
"""The factor on an estimate's smallest reported change. Less would report the jump when a table is analysed."""


class Volume:
    def __init__(self, past: Past, policy: Policy) -> None:
        self._past, self._policy = past, policy
        self._marks = past.marks("volume")
        filled = np.where(past.rows > 0, past.rows, np.nan)
        self._expectation = expectations(past.schedule, {"rows": count_series(filled, self._marks)}).get("rows")
        self._growth = Growth.of(past)
        self._segments = SegmentVolume(past, policy) if policy.segment_by and not past.on_ignored_date else None

    def judge(self, profile: Profile, tolerance: Tolerance) -> list[Finding]:
        if profile.estimated_rows:
            return [_judge_estimate(profile.estimated_rows, self._past, self._policy, tolerance)]
        if self._segments and profile.segments:
            half = tolerance.part(0.5)
            return [self._whole(profile.rows, half), *self._segments.judge(profile, half)]
        return [self._whole(profile.rows, tolerance)]

    def _whole(self, rows: int | None, tolerance: Tolerance) -> Finding:
        if rows is None:
            return skipped("volume", "No row count was reported.")
        finding = self._by_history(rows, tolerance) if rows else self._empty(tolerance)
        least = self._policy.min_rows
        if least is None or rows >= least or finding.rule == "allowed" or (finding.failed and not rows):
            return finding
        severity = max(Severity.HIGH, finding.severity or Severity.LOW)
        norm = f"the policy requires at least {least:,}"
        numbers = {"metric": "rows", "value": rows, "expected": finding.expected, "low": least}
        return failed("volume", "min_rows", severity, counted(rows, "row"), norm=norm, **numbers)

    def _by_history(self, rows: int, tolerance: Tolerance) -> Finding:
        past, expectation = self._past, self._expectation
        if past.on_ignored_date:
            return on_ignored_date("volume", metric="rows", value=rows)
        if expectation is None or expectation.count < LEARNING:
            return learning("volume", expectation.count if expectation else 0, metric="rows", value=rows)
        if self._growth:
            return self._growth.judge(rows, tolerance)
        is_sub_daily = past.schedule.per_day > 1
        tolerance = tolerance.part(1, among=1 + is_sub_daily)
        finding = judge_count(rows, expectation, tolerance, past)
        if finding.rule == "drop" and usually_empty(past.schedule, past.rows):
            seen = f"{counted(rows, 'row')}, at a time when there are usually none"
            return passed("volume", "range", seen, metric="rows", value=rows)
        return with_stretch(finding, expectation, past, tolerance) if is_sub_daily else finding

    def _empty(self, tolerance: Tolerance) -> Finding:
        past = self._past
        if self._policy.allow_empty:
            return passed("volume", "allowed", "The table is empty, which the policy allows", metric="rows", value=0)
        if past.on_ignored_date:
            return on_ignored_date("volume", metric="rows", value=0)
        expected = round(expected_count(self._expectation)) if self._expectation else None
        # An hour at the edge of the night expects so few clusters of rows that it may get none.
        is_quiet_hour = (
            expected
            and past.schedule.per_day > 1
            and math.exp(-expected / past.detailed.cluster_size) > tolerance.chance
        )
        if (is_quiet_hour and is_usual_lull(past.rows, self._marks)) or may_be_empty(
            past.schedule, past.rows, self._marks, expected
        ):
            return passed("volume", "empty", "The table is empty, as is usual at this time", metric="rows", value=0)
        norm = f"expected about {counted(expected, 'row')}" if expected else ""
        numbers = {"metric": "rows", "value": 0, "expected": expected, "low": 1}
        return failed("volume", "empty", Severity.CRITICAL, "The table is empty", norm=norm, **numbers)


def _judge_estimate(estimate: int, past: Past, policy: Policy, tolerance: Tolerance) -> Finding:
    """Judges a database's estimate of an unscanned table's rows against earlier counts, exact or estimated."""
    numbers: dict[str, Any] = {"metric": "rows", "value": estimate}
    if policy.min_rows and estimate * (1 + ESTIMATE_ERROR) < policy.min_rows:
        seen, norm = f"An estimated {estimate:,} rows", f"the policy requires at least {policy.min_rows:,}"
        return failed("volume", "min_rows", Severity.HIGH, seen, norm=norm, low=policy.min_rows, **numbers)
    if past.on_ignored_date:
        return on_ignored_date("volume", **numbers)
    counts = floats(batch.profile.rows or batch.profile.estimated_rows for batch in past.batches)
    expectation = expectations(past.schedule, {"rows": count_series(counts, past.marks("volume"))}).get("rows")
    if expectation is None or expectation.count < LEARNING:
        return learning("volume", expectation.count if expectation else 0, **numbers)
    wide = replace(tolerance, effect_scale=ESTIMATE_EFFECT_SCALE * max(tolerance.effect_scale, 1))
    finding = judge_count(estimate, expectation, wide, past)
    return finding.replace(note="The count is the database's estimate.")
