"""Decides how long a shift that began with a deploy goes on failing."""

from collections.abc import Sequence

from ..records.batch import Batch
from ..records.finding import Finding, Severity

MAX_FACTOR = 1.5
"""A count or a sum that has moved by less than this factor has shifted moderately, however severe its finding is."""

_SIZED = {"rows_lost", "rows_added", "sum_moved"}
_BROKEN = {"key", "orphans", "lost_keys"}


def is_moderate(finding: Finding) -> bool:
    """Says whether a shift is one that a team may well have meant, unlike a new unit or a broken key."""
    if finding.check == "restatement" and finding.rule in _SIZED and finding.expected and finding.value is not None:
        return 1 / MAX_FACTOR <= finding.value / finding.expected <= MAX_FACTOR
    return finding.rule not in _BROKEN and (finding.severity or Severity.LOW) <= Severity.MEDIUM


def course_of(finding: Finding, history: Sequence[Batch]) -> tuple[Batch | None, list[Finding]]:
    """Gives the last batch that was judged and didn't fail in this way, and the failures since, oldest first."""
    earlier: list[Finding] = []
    for batch in reversed(history):
        own = [each for each in batch.findings if each.check == finding.check]
        if same := next((each for each in own if each.status == "fail" and _continues(finding, each)), None):
            earlier.insert(0, same)
        elif any(each.status in ("pass", "fail", "learning") and each.rule != "skipped" for each in own):
            return batch, earlier
    return None, earlier


def _continues(finding: Finding, earlier: Finding) -> bool:
    if (finding.column, finding.segment) != (earlier.column, earlier.segment):
        return False
    if finding.check in ("restatement", "references", "schema") and finding.rule != earlier.rule:
        return False
    if finding.periods and earlier.periods:
        return finding.periods[0] <= earlier.periods[1] and earlier.periods[0] <= finding.periods[1]
    return True
