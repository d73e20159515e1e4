"""The row count of a table that wasn't scanned, and of which the database has only an estimate."""

from dataclasses import replace
from typing import Any

from ....records.finding import Finding, Severity
from ....records.settings.policy import Policy
from ...findings import failed, learning, on_ignored_date
from ...history import Past, floats
from ...stats.expectation import LEARNING, Tolerance
from ...stats.forecast import expectations
from .counts import count_series, judge_count

ERROR = 0.1
"""How far an estimate may be from the true count."""
EFFECT_SCALE = 2.5
"""Only large changes are reported, since an estimate jumps whenever the table is analysed."""


def judge_estimate(estimate: int, past: Past, policy: Policy, tolerance: Tolerance) -> Finding:
    """Against earlier counts, exact or estimated. Exact counts are never judged against estimates."""
    numbers: dict[str, Any] = {"metric": "rows", "value": estimate}
    if policy.min_rows and estimate * (1 + ERROR) < policy.min_rows:
        seen, norm = f"An estimated {estimate:,} rows", f"the policy requires at least {policy.min_rows:,}"
        return failed("volume", "min_rows", Severity.HIGH, seen, norm=norm, low=policy.min_rows, **numbers)
    if past.on_ignored_date:
        return on_ignored_date("volume", **numbers)
    counts = floats(batch.profile.rows or batch.profile.estimated_rows for batch in past.batches)
    expectation = expectations(past.schedule, {"rows": count_series(counts, past.marks("volume"))}).get("rows")
    if expectation is None or expectation.count < LEARNING:
        return learning("volume", expectation.count if expectation else 0, **numbers)
    wide = replace(tolerance, effect_scale=EFFECT_SCALE * max(tolerance.effect_scale, 1))
    finding = judge_count(estimate, expectation, wide, past)
    return finding.replace(note="The count is the database's estimate.")
