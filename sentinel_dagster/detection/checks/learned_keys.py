"""Judges the keys that nobody declared: columns that have been unique in every batch."""

from collections.abc import Iterator
from itertools import pairwise

from ...records.batch import Batch
from ...records.finding import Finding, Severity
from ...records.profile import Profile
from ...records.relations import Key, joined
from ...records.wording import counted
from ..findings import failed, passed, skipped
from ..history import Past
from ..stats.forecast import Mark

BATCHES_NEEDED = {"dbt": 1, "kept": 2, "replaced": 14}
"""The earlier batches in which a key must have held. Where each brings other rows, two say little of the next."""
KEPT = (0.98, 1.15)
"""A table keeps its rows if each batch has between these multiples of the last one's."""
STRAY = 0.01
"""Where each batch brings other rows, so small a share of repeats that ends by itself shows that there is no key."""
ACCEPTED_GROWTH = 2
"""Accepted repeats fail again at this multiple of their share."""


def judge_learned_keys(profile: Profile, past: Past) -> Iterator[Finding]:
    """Yields a finding for each key that has held for long enough. It alerts, but is too mild to block."""
    keys = {joined(key.columns): key for key in profile.keys or ()}
    for name, key in keys.items():
        if (allowed := _allowed_share(key, past)) is not None and not _is_second_day(key, profile, past):
            yield _finding(name, key, profile.rows or 1, *allowed, past)
    for finding in past.batches[-1].anomalies if past.batches and profile.keys is None else ():
        if finding.rule == "key" and finding.column:
            yield skipped("duplicates", f"The repeats of {finding.column} weren't counted.", column=finding.column)


def _allowed_share(key: Key, past: Past) -> tuple[float, int] | None:
    """Gives the share of repeats that was accepted and the batches that vouch for a key, or None if it is no key."""
    marks = past.marks("duplicates", joined(key.columns))
    shares = [(_share(key, batch), mark) for batch, mark in zip(past.batches, marks, strict=True)]
    counts = [(share, mark) for share, mark in shares if share is not None]
    sizes = [batch.profile.rows for batch in past.batches[-BATCHES_NEEDED["replaced"] :] if batch.profile.rows]
    steps = [KEPT[0] <= after / before <= KEPT[1] for before, after in pairwise(sizes)]
    is_kept = len({batch.partition for batch in past.batches[-2:]}) == 1 and sum(steps) >= 0.75 * len(steps)
    allowed, vouching, acceptances = 0.0, 0, 0
    for (share, mark), following in zip(counts, [*(share for share, _ in counts[1:]), None], strict=False):
        if mark == Mark.ACCEPTED:
            allowed, acceptances = ACCEPTED_GROWTH * share, acceptances + 1
        elif mark == Mark.FLAGGED:
            if not is_kept and share < STRAY and following == 0 and key.found_by != "dbt":
                return None
        elif share > allowed:  # It repeated before anyone took it for a key.
            if not is_kept:
                return None
            vouching = 0
        else:
            allowed, vouching = allowed if share else 0, vouching + 1
    needed = BATCHES_NEEDED["dbt" if key.found_by == "dbt" else "kept" if is_kept else "replaced"]
    is_guessed_pair = key.found_by == "data" and len(key.columns) > 1 and not is_kept
    is_failing = bool(counts) and counts[-1][1] == Mark.FLAGGED
    if acceptances > 1 or not (is_failing or (vouching >= needed and not is_guessed_pair)):
        return None
    return allowed, vouching


def _is_second_day(key: Key, profile: Profile, past: Past) -> bool:
    """Says whether a table that was only ever built on one day has gained a row for each key, as a daily copy does."""
    is_doubled = 3 * (key.repeats or 0) > (profile.rows or 0) and not profile.duplicates
    return key.found_by != "dbt" and is_doubled and len({batch.at.date() for batch in past.batches}) == 1


def _share(key: Key, batch: Batch) -> float | None:
    repeats = next((each.repeats for each in batch.profile.keys or () if each.columns == key.columns), None)
    return None if repeats is None else repeats / (batch.profile.rows or 1)


def _finding(name: str, key: Key, rows: int, allowed: float, batches: int, past: Past) -> Finding:
    if key.repeats is None:
        return skipped("duplicates", f"The repeats of {name} weren't counted.", column=name)
    if not key.repeats:
        return passed("duplicates", "key", f"No row repeats {key}", column=name)
    seen = f"{key.repeats:,} of {counted(rows, 'row')} {'repeat' if key.repeats > 1 else 'repeats'} the key {key}"
    if key.repeats <= allowed * rows:
        return passed("duplicates", "key", seen, norm="so many were accepted", column=name)
    norm = "fewer were accepted" if allowed else f"it was unique in {past.basis(batches)}" if batches else ""
    return failed(
        "duplicates", "key", Severity.MEDIUM, seen, norm=norm, column=name, value=key.repeats, query=key.query
    )
