"""Finds a load that came twice, from the second batch on, and keeps it failing while its copies stay."""

from collections.abc import Iterator

import numpy as np

from ...records.finding import Finding, Severity
from ...records.wording import counted, percent
from ..findings import adopted, failed
from ..readings import aligned, named
from ..stats.expectation import ADOPTED_AFTER
from .recent import Recent

RULE = "repeated_load"
MIN_SHARE = 0.3
"""The rise in the share of new rows that are copies. A load that came twice has a half, and less needs history."""
MIN_COPIES = 10
"""Fewer copies than this can come from one order that was entered twice."""


def judge_repeats(recent: Recent) -> Iterator[Finding]:
    """Yields a failure or an adoption, if the newest load or an unmended earlier one is largely copies."""
    now = recent.profile
    counted_before = [each for each in recent.earlier if each.batch.profile.duplicates is not None]
    if now.key or now.duplicates is None or not counted_before or counted_before[-1].batch.profile.key:
        return
    batch, periods = counted_before[-1]
    usual = (batch.profile.duplicates or 0) / (batch.profile.rows or 1)
    old, new = aligned(periods.table, recent.periods.table)
    gains, copies = np.maximum(new.rows - old.rows, 0), now.duplicates - (batch.profile.duplicates or 0)
    added = int(gains.sum())
    if added >= copies >= max(MIN_COPIES, (2 * usual + MIN_SHARE) * added):
        most = np.flatnonzero(gains >= gains.max() / 2)
        span = new.bounds[most[0]].item(), (new.bounds[most[-1] + 1] - 1).item()
        seen = f"{copies:,} of the {counted(added, 'row')} added in {named(span)} repeat another row"
        norm = f"{percent(usual)} of the earlier rows did, so a load may have come twice"
        numbers = {"metric": "duplicates", "value": now.duplicates, "expected": batch.profile.duplicates}
        yield failed("duplicates", RULE, Severity.HIGH, seen, norm=norm, periods=span, **numbers)
        return
    for finding in batch.anomalies:
        if finding.rule == RULE and 2 * now.duplicates > (finding.value or 0) + (finding.expected or 0):
            days = {each.batch.at.date() for each in recent.earlier if finding in each.batch.findings}
            yield adopted(finding, "lasted" if len(days) >= ADOPTED_AFTER[Severity.HIGH] else None)
