"""Judges a total that has equalled its parent's."""

from itertools import pairwise

from ....records.finding import Finding, Severity
from ....records.relations import MATCHING, Total
from ....records.wording import percent, times
from ...findings import failed, passed
from ...history import Past
from ...stats.forecast import Mark

NEEDED = 2
"""Two totals must have matched in so many batches. One could be chance, and more would leave days unjudged."""
MIN_GAP = 0.01
"""The least gap that fails. Less would fail an incremental table that keeps the rows which its source has erased."""
MAX_DRIFT = 0.05
"""Two totals that have crept this far apart, by steps too small to fail, no longer match."""
SWINGS = 4
"""The ratio fails at this multiple of its earlier swing. Less would fail totals that always differ a little."""
HARMFUL = 2
"""A total that is off by this factor is HIGH. Less would page someone for a filter that was meant."""


def judge_total(total: Total, past: Past) -> Finding | None:
    """Fails a total that has parted from its parent's. Gives None unless the two have matched in the last batches."""
    name, (own, other) = total.column or "rows", total.sides
    ratios, is_failing = list[float](), False
    for batch, mark in zip(past.batches, past.marks("references", name, total.parent), strict=True):
        ratio = next((each.ratio for each in batch.profile.totals if each.identity == total.identity), None)
        if ratio is not None and not (is_failing := mark == Mark.FLAGGED):
            may_drift = len(ratios) >= NEEDED and mark not in (Mark.ACCEPTED, Mark.ADOPTED)
            ratios = [*ratios, ratio] if abs(ratio - 1) <= (MAX_DRIFT if may_drift else MATCHING) else []
    if len(ratios) < NEEDED and not is_failing:
        return None
    fields = {"column": name, "segment": total.parent}
    days = " in the periods that both hold" if total.by_period else ""
    if total.ratio is None:
        return passed("references", "excused", f"{own} wasn't compared with {other}", note=_APART, **fields)
    swing = max((abs(after - before) for before, after in pairwise(ratios)), default=0)
    if abs(total.ratio - (ratios or [1])[-1]) <= max(MIN_GAP, SWINGS * swing):
        return passed("references", "total", f"{own} matches {other}{days}", **fields)
    is_gross = not 1 / HARMFUL < total.ratio < HARMFUL
    gap = f"{percent(abs(total.ratio - 1))} {'below' if total.ratio < 1 else 'above'}"
    size = times(total.ratio) if is_gross and total.ratio > 0 else gap
    seen = f"{own} is {size} {other}{days}, a ratio of {total.ratio:.3g}"
    norm = f"they matched in {past.basis(len(ratios))}" if ratios else ""
    severity = Severity.HIGH if is_gross else Severity.MEDIUM
    return failed("references", "total", severity, seen, norm=norm, value=total.ratio, expected=1, **fields)


_APART = "The two tables were not built together."
