"""Tells a table's usual pauses between loads from a load that is missing, by when earlier batches brought new rows."""

from itertools import pairwise
from statistics import median_low

import numpy as np

from ...records.profile import Profile
from ..stats.schedule import DAY
from .recent import Recent
from .same_age import JITTER

WEEKS = 4
"""The earlier weeks that are looked at. With four, one outage teaches nothing and a new habit is learned in two."""


def is_usual_pause(recent: Recent) -> bool:
    """Says whether the table has never been seen to grow, or usually goes as long as this without new rows."""
    seen = [(batch.at.timestamp(), batch.profile) for batch in recent.history if batch.profile.rows]
    seen.append((now := recent.at.timestamp(), recent.profile))
    if len({profile.rows for _, profile in seen}) == 1:  # A rolling summary moves on with the same number of rows.
        seen = [(at, profile) for at, profile in seen if profile.periods]
    loads = [at for (_, old), (at, new) in pairwise(seen) if _has_moved_on(old, new)]
    if not loads or loads[-1] == now:
        return not loads
    if now - loads[-1] < median_low(np.diff([seen[0][0], *loads])[-3:].tolist()) - DAY / 2:
        return True
    # The same stretch of each earlier week counts if some batch looked at the table in it.
    stretches = np.array([loads[-1], now]) + JITTER - 7 * DAY * np.arange(1, WEEKS + 1)[:, None]
    watched, loaded = (np.diff(np.searchsorted(times, stretches)) > 0 for times in ([at for at, _ in seen[1:]], loads))
    return bool(watched.any() and 2 * loaded.sum() <= watched.sum())


def _has_moved_on(old: Profile, new: Profile) -> bool:
    """Compares the newest times, or else the row counts, which even the oldest batches keep."""
    # Rows that were dated ahead move the newest time on as their days come, with no load.
    if old.periods and new.periods and not old.periods.future_rows:
        return old.periods.newest != new.periods.newest
    return old.rows != new.rows
