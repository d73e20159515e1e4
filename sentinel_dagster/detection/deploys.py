"""Decides how long a shift that began with a deploy goes on failing."""

from collections.abc import Sequence
from typing import NamedTuple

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


class Course(NamedTuple):
    """How a failure has gone on until now."""

    before: Batch | None
    """The last batch that was judged and didn't fail in this way."""
    last: Finding | None = None
    """The same failure as it was last seen, or None if it is new."""
    batches: int = 0
    """How many earlier batches it has lasted."""


def course_of(finding: Finding, history: Sequence[Batch]) -> Course:
    """Follows a failure back to its start, past the batches in which it wasn't judged."""
    course, judged = Course(None), 0
    for batch in reversed(history):
        own = [f for f in batch.findings if f.check == finding.check and f.status in ("pass", "fail", "learning")]
        own = [each for each in own if each.rule != "skipped"]
        judged += bool(own)
        if same := next((each for each in own if each.failed and _continues(finding, each)), None):
            course = Course(None, course.last or same, judged)
        # Each total and reference has a finding of its own, in the batches in which it could be compared.
        elif any(f.check != "references" or (f.subject == finding.subject and f.rule != "excused") for f in own):
            return course._replace(before=batch)
    # A total has no finding while it is learned.
    earlier = history[: len(history) - course.batches] if finding.check == "references" else ()
    return course._replace(before=earlier[-1] if earlier else None)


def _continues(finding: Finding, earlier: Finding) -> bool:
    if finding.subject != earlier.subject:
        return False
    if finding.check in ("restatement", "references", "schema") and finding.rule != earlier.rule:
        return False
    if finding.periods and earlier.periods:
        return finding.periods[0] <= earlier.periods[1] and earlier.periods[0] <= finding.periods[1]
    return True
