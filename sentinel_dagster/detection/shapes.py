"""Recognises a short list and one row of totals, in which other counts and other values are ordinary."""

import numpy as np

from ..records.finding import Finding, Severity
from ..records.profile import Profile
from ..records.wording import counted
from .findings import passed
from .history import Past
from .stats.expectation import SETTLED
from .stats.forecast import Mark

SHORT_LIST = 25
"""The most rows that a short list usually has. More would excuse tables whose count and mix of values say something."""
LOOSE, LOOSE_WHILE_YOUNG = 0.2, 0.08
"""The least spread of a list's length, over its mean. Less would excuse a table with a row for each of some things."""
FEW = 6
"""A list that has been this short may be empty by chance. More would hide an outage, and less fail on a quiet day."""
FLOOD = 5
"""A list fails at this many times its greatest length. Less would fail on a busy day, and more miss a broken filter."""
RESET_DAYS = 5
"""A row of totals may restart in the first so many days of a month. Each more is a day blind to a new unit."""


def for_shape(check: str, findings: list[Finding], profile: Profile, past: Past) -> list[Finding]:
    """Takes out the failures that are ordinary for a table of this shape."""
    counts = past.rows[(past.marks("volume") != Mark.FLAGGED) & (past.rows >= 0)]
    if not any(finding.status == "fail" for finding in findings) or not counts.any() or profile.rows is None:
        return findings
    if (counts == 1).all() and len(counts) > 1:
        shape, is_ordinary = "one row of totals", _is_ordinary_in_totals
    elif _is_short_list(counts):
        shape, is_ordinary = "a short list", _is_ordinary_in_list
    else:
        return findings
    kept = []
    for finding in findings:
        gives_way = finding.status == "fail" and finding.periods is None and is_ordinary(finding, profile, counts, past)
        kept += only_counted(finding) if gives_way else [finding]
    return kept or [passed(check, "shape", f"The table is {shape}, so its values may change from batch to batch")]


def only_counted(finding: Finding) -> list[Finding]:
    """Gives what is left of a finding that gives way: the table's row count, which is still charted, or nothing."""
    if finding.metric != "rows" or finding.segment is not None or finding.value is None:
        return []
    return [passed("volume", "count", counted(int(finding.value), "row"), metric="rows", value=finding.value)]


def _is_short_list(counts: np.ndarray) -> bool:
    if np.quantile(counts, 0.9) > 2 * SHORT_LIST or np.median(counts[counts > 0]) > SHORT_LIST:
        return False
    if len(counts) < 3 and 1 < counts.max() <= FEW:
        return True
    return bool(counts.std() >= (LOOSE if len(counts) >= SETTLED else LOOSE_WHILE_YOUNG) * counts.mean())


def _is_ordinary_in_list(finding: Finding, profile: Profile, counts: np.ndarray, past: Past) -> bool:
    rows = profile.rows or 0
    match finding.check, finding.rule:
        case "volume", "empty":
            # An empty list passes only until it has been empty for longer than chance explains.
            empty_for = len(past.rows) - 1 - int(np.flatnonzero(past.rows > 0)[-1])
            return bool(np.quantile(counts, 0.1) <= FEW) and empty_for < SETTLED // 2
        case "volume", "drop" | "spike":
            return finding.segment is not None or rows <= FLOOD * max(counts.max(), FEW)
        case "nulls", "rate" | "companion" | "all_null":
            return rows <= FEW or (finding.severity or Severity.LOW) < Severity.HIGH
    return (
        finding.check == "distribution"
        and finding.rule not in ("time_zone", "respelt", "infinite", "placeholder_dates")
        and not (finding.rule == "rescaled" and finding.severity == Severity.HIGH and rows > FEW)
    )


def _is_ordinary_in_totals(finding: Finding, profile: Profile, counts: np.ndarray, past: Past) -> bool:
    if finding.check != "distribution" or finding.rule in ("time_zone", "infinite", "stale"):
        return False
    return finding.severity != Severity.HIGH or past.at.day <= RESET_DAYS
