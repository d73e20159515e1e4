"""Judges a reference's orphans against their usual share, and says which of the two tables is at fault."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from ....records.finding import Finding, Severity
from ....records.relations import OrphanCount, Reference, joined
from ....records.wording import counted, listed, percent
from ...findings import failed, passed
from ...history import Past
from ...stats.forecast import Mark

NEEDED, NEEDED_APART = 2, 5
"""The earlier counts that are needed: of tables from one run, and of tables that are built at different times."""
SETTLED = 7
"""With fewer counts the orphans' usual swing is unknown, and they may double."""
SWINGS = 3
"""The orphans fail at this multiple of their largest earlier change. Less would fail a busy day's late parents."""
MIN_ROWS, MIN_VALUES, MIN_SHARE = 5, 3, 0.005
"""New orphans must fill so many rows, and have several values or that share of the table. One stray order has not."""
HARMFUL = 0.02
"""New orphans in this share of the rows are HIGH. Less would page someone for a few late parents."""
BROKEN = 0.5
"""A declared reference fails at this share of orphans with no history."""
SAME_LAG_SECONDS, SAME_LAG_SHARE = 3600, 0.25
"""Two counts compare if the time between the tables' builds differs by less. More would mix up their schedules."""
ERASED = 2e-5
"""A learned reference ignores this share of new orphans, which erasing a few customers leaves in a large table."""
MAX_WAIT = timedelta(hours=36)
"""How long new orphans may wait for a parent that is loaded at another hour."""

_RULES = ("orphans", "lost_keys")
_LEARNING = "Their usual share is still being learned."
_APART = "That isn't judged, since the two tables were not built together."


class Earlier(NamedTuple):
    """An earlier count, and whether it began a new level because it was accepted or adopted."""

    count_of: OrphanCount
    is_new_level: bool
    at: datetime


def judge_orphans(reference: Reference, past: Past) -> Finding:
    """Compares the orphans with those of the last sound batch that was built at the same distance from its parent."""
    name, count = joined(reference.columns), reference.count
    subject = f"{listed(reference.columns)} refers to {reference.target}"
    if count is None:
        if reference.found_by == "policy":
            problem = f"The orphans of {name} could not be counted. {reference.problem}."
            return Finding.unknown("references", problem).replace(column=name)
        return passed("references", "excused", subject, note=f"It wasn't counted: {reference.problem}.", column=name)
    share, earlier = count.orphan_rows / max(count.rows, 1), _earlier(reference, past)
    found = f"{count.orphan_rows:,} of {counted(count.rows, 'row')} ({percent(share)})"
    verb = "have" if count.orphan_rows > 1 else "has"
    lacking = f"{verb} a value of {listed(reference.columns)} that {reference.parent} lacks"
    fields: dict[str, Any] = {"column": name, "metric": f"{name} orphans", "value": count.orphan_rows}
    seen = f"{found} {lacking}" if count.orphan_rows else f"{subject}, with no orphans"
    if not count.orphan_rows:
        return passed("references", "orphans", seen, **fields)
    judged = (f for batch in reversed(past.batches) for f in batch.findings if f.rule in _RULES and f.column == name)
    failing = last if (last := next(judged, None)) and last.failed else None
    if len(earlier) < (NEEDED if reference.lag is None else NEEDED_APART):
        if reference.lag is not None:
            return passed("references", "excused", seen, note=_APART, **fields)
        if failing and count.orphan_rows > (failing.high or 0):  # The sound batches have left the history.
            return failing.replace(seen=seen, norm="they have not been mended", basis=None, **fields)
        if reference.found_by == "policy" and share > BROKEN and not earlier:
            return failed("references", "orphans", Severity.HIGH, seen, query=reference.query, **fields)
        return Finding(check="references", rule="history", status="learning", seen=seen, message=_LEARNING, **fields)

    before, most = earlier[-1].count_of, _most(earlier, count)
    usual, new_values = _expected(before, count), count.orphan_values - before.orphan_values
    fields |= {"expected": usual, "low": 0, "high": most}
    least_share = MIN_SHARE if new_values < MIN_VALUES else 0 if reference.found_by == "policy" else ERASED
    if count.orphan_rows <= most or count.orphan_rows - usual < least_share * count.rows:
        return passed("references", "orphans", seen, **fields)
    gains = [b.count_of.parent_keys - a.count_of.parent_keys for a, b in pairwise(earlier)]
    if not failing and past.at - earlier[-1].at < MAX_WAIT and _awaits_parent(count, before, gains):
        note = f"{reference.parent} has not been loaded since, and usually gains as many keys."
        return passed("references", "excused", seen, note=note, **fields)
    severity = Severity.HIGH if count.orphan_rows - usual >= HARMFUL * count.rows else Severity.MEDIUM
    norm = f"expected at most {math.floor(most):,}" if usual else "expected none"
    fields |= {"norm": norm, "basis": past.basis(len(earlier)), "query": reference.query}
    if failing.rule == "lost_keys" if failing else _parent_lost_keys(count, before, median(gains)):
        lost = counted(max(new_values, 1), "value")
        seen = f"{reference.parent} has lost {lost} of {listed(reference.parent_columns)}, which {found} refer to"
        return failed("references", "lost_keys", severity, seen, origin=reference.parent, **fields)
    return failed("references", "orphans", severity, seen, **fields)


def _earlier(reference: Reference, past: Past) -> list[Earlier]:
    """Lists the counts of the earlier batches that didn't fail, and whose parent was about as old."""

    def is_comparable(other: Reference) -> bool:
        if other.lag is None or reference.lag is None:
            return other.lag is reference.lag
        return abs(other.lag - reference.lag) <= max(SAME_LAG_SECONDS, SAME_LAG_SHARE * abs(reference.lag))

    name, found = joined(reference.columns), []
    for batch, mark in zip(past.batches, past.marks("references", name), strict=True):
        was_excused = reference.lag is None and any(f.rule == "excused" and f.column == name for f in batch.findings)
        for other in () if mark == Mark.FLAGGED or was_excused else batch.profile.references or ():
            if other.identity == reference.identity and other.count and other.count.rows and is_comparable(other):
                found.append(Earlier(other.count, mark in (Mark.ACCEPTED, Mark.ADOPTED), batch.at))
    return found


def _expected(before: OrphanCount, now: OrphanCount) -> float:
    return before.orphan_rows * now.rows / before.rows


def _most(earlier: Sequence[Earlier], now: OrphanCount) -> float:
    """Gives the most orphans that pass. It goes by their change, so that old orphans don't hide new ones."""
    last, usual = earlier[-1].count_of, _expected(earlier[-1].count_of, now)
    swings = [
        abs(after.count_of.orphan_rows - _expected(before.count_of, after.count_of)) * now.rows / after.count_of.rows
        for before, after in pairwise(earlier)
        if not after.is_new_level
    ]
    # The rows of one value come and go together.
    by_chance = 4 * math.sqrt(usual * last.orphan_rows / max(last.orphan_values, 1))
    unsure = usual if len(earlier) < SETTLED else 0
    return usual + max(MIN_ROWS - 1, SWINGS * max(swings, default=0), by_chance, unsure)


def _awaits_parent(now: OrphanCount, last: OrphanCount, gains: Sequence[int]) -> bool:
    """Says whether a parent that usually grows has not, and its next load would explain the new orphans."""
    loads, values = [gain for gain in gains if gain > 0], now.orphan_values - last.orphan_values
    if now.parent_keys != last.parent_keys or 3 * len(loads) < len(gains):
        return False
    usual_rows = values * now.rows / now.values
    return 0 < values <= SWINGS * median(loads) and now.orphan_rows - last.orphan_rows <= SWINGS * usual_rows


def _parent_lost_keys(now: OrphanCount, last: OrphanCount, usual_gain: float) -> bool:
    """Says whether the parent has fewer keys, or fewer that match, and is short of about as many as are now orphans."""
    has_fewer = now.parent_keys < last.parent_keys or now.values - now.orphan_values < last.values - last.orphan_values
    short_of = last.parent_keys + max(usual_gain, 0) - now.parent_keys
    return has_fewer and short_of >= max((now.orphan_values - last.orphan_values) / 2, 1)
