"""Decides which batches are comparable. A holiday is unlike a working day, and half a day is unlike a whole one."""

from collections.abc import Sequence
from statistics import median

from ..records.batch import Batch, Window
from ..records.settings.policy import Policy
from .history import Past
from .stats.expectation import LEARNING
from .stats.schedule import WEEKLY

MAX_ELAPSED_GAP = 0.06
"""Batches whose windows had passed alike, to within this share, are compared. Less would leave a late run no peers."""
ALIKE = 1.6
"""Windows, or partitions' row counts, within this factor are alike. More would compare large customers with small."""
MIN_SIBLINGS, MIN_ALIKE_SIBLINGS = 7, 0.8
"""So many partitions, of which this share is alike, are one feed's. Fewer could be alike by chance."""

_WHOLE = Window()


def comparable_past(past: Past, policy: Policy, window: Window) -> tuple[Past, str | None]:
    """Leaves out holidays and batches that cover more or less time, and says why this batch is excused, if it is."""
    alike = [batch for batch in past.unfiltered if _covers_as_much(batch.window or _WHOLE, window)]
    # A week or a month that starts on a holiday is an ordinary one.
    days = {at.date() for at in past.schedule.times} if policy.holidays and past.schedule.gap < WEEKLY else ()
    ignored, excuse = set(filter(policy.is_holiday, days)), None
    if past.at.date() in ignored:
        excuse = "it is a public holiday"
    elif 1 - window.elapsed > MAX_ELAPSED_GAP and len(alike) < LEARNING:
        ignored.add(past.at.date())
        excuse = f"only {window.elapsed:.0%} of the partition's window has passed"
    if not ignored and len(alike) == len(past.unfiltered):
        return past, None
    return Past(alike, past.at, {*ignored, *policy.ignore_dates}), excuse


def same_grain(one: Window, other: Window) -> bool:
    """Says whether two partitions' windows are about equally long, or of unknown length."""
    return not (one.days and other.days) or 1 / ALIKE < one.days / other.days < ALIKE


def resemble_each_other(siblings: Sequence[Batch]) -> bool:
    """Says whether partitions are alike in size and columns, as one feed's deliveries are and customers aren't."""
    profiles = [batch.profile for batch in siblings if batch.profile.rows]
    if len(profiles) < MIN_SIBLINGS:
        return False
    usual, schemas = median(p.rows or 0 for p in profiles), [p.columns.keys() for p in profiles]
    similar = sum(1 / ALIKE <= (p.rows or 0) / usual <= ALIKE for p in profiles)
    return min(similar, max(map(schemas.count, schemas))) >= MIN_ALIKE_SIBLINGS * len(profiles)


def _covers_as_much(past: Window, now: Window) -> bool:
    return abs(past.elapsed - now.elapsed) <= MAX_ELAPSED_GAP and same_grain(past, now)
