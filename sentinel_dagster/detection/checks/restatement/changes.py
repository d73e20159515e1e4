"""How each period changed between two batches, and which changes are more than the table's usual drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np

from ....records.periods import Periods, PeriodTable
from ...readings import Reading, aligned, is_retention
from ...stats.robust import Flags, Floats, Indices

AGES = (3, 7, 14, 35)
"""The days since a period's end at which it enters the next band. Each band learns its own drift."""
SETTLED_BAND = 3
"""Until batches show otherwise, younger bands are open. A lower one would take late rows for restatements."""
MIN_CHANGE = {"rows_lost": 0.01, "rows_added": 0.01, "sum_moved": 0.02, "emptied": 0.03}
"""The least change of one period that counts. Sums are stored with three digits, so they need more than rows."""
DRIFT_MARGIN = 3
"""A period has moved if it changed by this many times the usual drift. Less would alert on a busy day's drift."""
SCATTER_MARGIN = 8
"""It must also have changed by this many times the periods' median deviation from each other in this batch."""
DENSITY = 0.6
"""The share of a restated run's periods that are expected to move. It is under 1, since small ones may lose no row."""
LEAST_RATE = 0.002
"""However still a table has been, a period may move by chance this often. It makes three moved periods a run."""
RUN_CHANCE = 1e-5
"""The chance of a false run in one column. It is small because periods don't move independently."""
LARGER_ROWS = 4
"""Rows that come or go may be this many times the usual size. More would hide a restatement among late rows."""
MIN_ROWS = 5
"""Fewer rows than this are erased or arrive late in any table, at any age."""
NEIGHBOURS = 7
"""The periods on each side of a change that show whether it is routine. Fewer would often differ by chance."""

Rule = Literal["rows_lost", "rows_added", "sum_moved", "emptied"]


class Subject(NamedTuple):
    """A way in which periods can change, and the column in which they do."""

    rule: Rule
    column: str | None = None


@dataclass(frozen=True)
class Changes:
    """One measure of each period, before and after."""

    bounds: np.ndarray
    before: Floats
    after: Floats
    rows: Floats
    """The rows before."""
    sizes: Floats
    """The change as a logarithm of the ratio, or for nulls as a share of the rows. It is NaN where it can't be told."""
    bands: Indices

    @property
    def days(self) -> Floats:
        return np.asarray(np.diff(self.bounds).astype(float))


def changes_between(old: Reading, new: Periods, at: datetime) -> dict[Subject, Changes]:
    """Compares the periods that the older batch had, except those which retention has taken."""
    found: dict[Subject, Changes] = {}
    pairs = [(old.periods.table, new.table)]
    pairs += [(was, now)] if (was := old.periods.details.pooled) and (now := new.details.pooled) else []
    retained = is_retention(old, new, at)
    for index, (older, newer) in enumerate(pairs):
        before, after = aligned(older, newer)
        known = (before.starts < older.bounds[-1]) & (before.rows + after.rows > 0)
        # A rolling window cuts into its oldest period too.
        known &= before.starts > newer.bounds[0] if retained and _is_cut(before, after, newer) else True
        if newer.carried is not None or older.carried is not None:  # A big table is read a part at a time.
            known &= before.starts >= max(older.bounds[0], newer.bounds[0])
            known &= True if after.carried is None else ~after.carried
        ages = (np.datetime64(old.batch.at.date()) - before.bounds[1:]).astype(int)
        bands, rows = np.searchsorted(AGES, ages, "right"), before.rows.astype(float)
        growth = np.log((after.rows + 0.5) / (rows + 0.5))
        measures: dict[Subject, tuple[Floats, Floats, Floats]] = {}
        if not index:
            measures[Subject("rows_lost")] = rows, after.rows, np.minimum(growth, 0)
            measures[Subject("rows_added")] = rows, after.rows, np.maximum(growth, 0)
            for name in before.nulls.keys() & after.nulls.keys():
                gained = after.nulls[name] - before.nulls[name] - np.maximum(after.rows - rows, 0)
                share = np.maximum(gained, 0) / np.maximum(after.rows, 1)
                measures[Subject("emptied", name)] = before.nulls[name], after.nulls[name], share
        for name in before.sums.keys() & after.sums.keys():
            measures[Subject("sum_moved", name)] = before.sums[name], after.sums[name], _moved(before, after, name)
        for subject, (old_values, new_values, sizes) in measures.items():
            found[subject] = Changes(before.bounds, old_values, new_values, rows, np.where(known, sizes, np.nan), bands)
    return found


def _is_cut(before: PeriodTable, after: PeriodTable, newer: PeriodTable) -> bool:
    oldest = before.starts <= newer.bounds[0]
    return bool(after.rows[oldest].sum() < before.rows[oldest].sum())


def _moved(before: PeriodTable, after: PeriodTable, name: str) -> Floats:
    """Gives the change in each period's sum, or 0 where rows that came, went or turned null explain it."""
    values = [np.maximum(each.rows - each.nulls.get(name, 0), 0) for each in (before, after)]
    tiny = 1e-4 * np.fmax(before.sums[name], after.sums[name]) + 1e-300
    total = np.log((after.sums[name] + tiny) / (before.sums[name] + tiny))
    growth = np.log(np.maximum(values[1], 1) / np.maximum(values[0], 1))
    moved = np.where(abs(total) <= LARGER_ROWS * abs(growth), 0, total)  # A withheld sum stays NaN.
    return np.where(values[0] * values[1] > 0, moved, np.nan)


def restated(
    subject: Subject, now: Changes, usual: Sequence[Changes], *, scale: float, stretch: float, is_summary: bool
) -> Flags:
    """Marks the periods that have changed by more than they usually do.

    Args:
        subject: The kind of change.
        now: The changes since the last batch, with NaN in periods that aren't to be judged.
        usual: The changes between earlier batches.
        scale: The policy's factor on the least change.
        stretch: How many times longer ago the last batch was than is usual.
        is_summary: Whether a row is a period's total, so that one row matters.
    """
    rule, is_loss = subject.rule, subject.rule == "rows_lost"
    least, largest, rates = np.full((3, len(now.sizes)), np.inf)
    past = np.concatenate([np.empty(0), *(abs(each.sizes) for each in usual)])
    past_bands = np.concatenate([np.empty(0), *(each.bands for each in usual)])
    tiny = 0.5 if subject.column is None else 1e-300
    both_ways = now.sizes if rule == "emptied" else np.log(now.after + tiny) - np.log(now.before + tiny)
    settled = both_ways[(now.bands >= SETTLED_BAND) & (now.sizes == now.sizes)]
    # Where the periods scatter in this very batch, the table is one whose rows are updated.
    has_shrunk = now.after.sum() < now.before.sum() and not (now.after > now.before)[now.bands >= SETTLED_BAND].any()
    is_plain = not len(settled) or (is_loss and (usual or has_shrunk))
    scatter = 0 if is_plain else SCATTER_MARGIN * _typical(abs(settled - _typical(settled)))
    drift, top = max(MIN_CHANGE[rule] * scale, scatter), 0.0
    for band in reversed(range(0 if is_loss else 1, len(AGES) + 1)):  # A period drifts no less than older ones do.
        seen = past[(past_bands == band) & (past == past)]
        if len(seen):
            drift = max(drift, DRIFT_MARGIN * (1 + 2 / len(usual)) * stretch * float(np.quantile(seen, 0.9)))
            top = max(top, DRIFT_MARGIN * float(seen.max()))
        if len(seen) or band >= SETTLED_BAND:
            rate = stretch * ((seen > drift).sum() + 0.3) / (len(seen) + 50)
            least[now.bands == band], largest[now.bands == band], rates[now.bands == band] = drift, top, rate

    found = np.zeros(len(now.sizes), bool)
    for sign in (1, -1):
        moved, judged = sign * now.sizes > least, np.isfinite(least) & (now.sizes == now.sizes)
        share = moved.sum() / max(judged.sum(), 1)
        is_widespread = share >= 0.5 or now.rows[judged & (now.sizes > 0)].sum() > now.rows[judged].sum() / 2
        is_open = moved.any() and moved[judged][-1] and share < 0.5
        if not usual and sign > 0 and (is_open or (is_widespread and rule == "rows_added")):
            continue  # Periods may stay open for longer than was assumed, and a snapshot adds rows to them all.
        # While there are few earlier comparisons, changes that lie apart in this one show how often periods move.
        apart = max((np.diff(moved[judged].astype(int), prepend=0) > 0).sum() - 1, 0) / max(judged.sum(), 1)
        is_young = len(usual) < (1 if is_loss else 3) and share < 0.5
        run = _run(moved, judged, np.clip(rates, max(LEAST_RATE, 2 * apart * is_young), DENSITY))
        if rule != "sum_moved" and not is_summary and abs(now.after - now.before)[run].sum() < MIN_ROWS:
            run[:] = False
        found |= run | (moved & (sign * now.sizes > largest) & _is_gross(rule, now, scale, is_summary))
    # No period, however young, loses all its rows in the ordinary way.
    if is_loss and not usual and not scatter:
        found |= (now.sizes < 0) & (now.after == 0) & (now.before >= 2 * MIN_ROWS)
    return found


def is_routine(subject: Subject, now: Changes, moved: Flags, days: int) -> bool:
    """Says whether the periods have only become like all those before them, at the pace of the `days` that passed.

    This is how a change at a fixed age looks, such as a column that is erased after 90 days.
    """
    first, last = np.flatnonzero(moved)[[0, -1]]
    weights = now.rows if subject.column else now.days
    change = (now.after - now.before)[moved].sum()
    levels = np.sign(change) * now.before / np.where(now.rows > 0, weights, np.nan)
    older, newer = (side[side == side][:NEIGHBOURS] for side in (levels[:first][::-1], levels[last + 1 :]))
    if last - first > days or min(len(older), len(newer)) < NEIGHBOURS / 2 or older.min() <= newer.max():
        return False
    a_day = (older.mean() - newer.mean()) * weights[moved].sum() / now.days[moved].sum()
    return bool(abs(change) <= DRIFT_MARGIN * days * a_day)


def _typical(values: Floats) -> float:
    return float(np.quantile(values, 0.5, method="lower"))


def _run(moved: Flags, judged: Flags, rates: Floats) -> Flags:
    """Marks the moved periods in each stretch where they are too many to be chance, by a cumulative sum of evidence."""
    weights = np.where(moved, np.log(DENSITY / rates), np.log((1 - DENSITY) / (1 - rates)))
    found, total, start = np.zeros(len(moved), bool), 0.0, 0
    for position in np.flatnonzero(judged).tolist():
        start = start if total > 0 else position
        total = max(total + weights[position], 0)
        if moved[position] and total > -math.log(RUN_CHANCE):
            found[start : position + 1] = moved[start : position + 1]
    return found


def _is_gross(rule: Rule, now: Changes, scale: float, is_summary: bool) -> Flags:
    """Marks the changes that need no run, since no single order or refund would explain them."""
    size, count = abs(now.sizes) / scale, abs(now.after - now.before)
    if rule == "sum_moved":
        return size > np.clip(10 / np.sqrt(np.maximum(now.rows, 1)), 0.05, 0.75 / np.sqrt(np.minimum(now.days, 100)))
    large = size > (0.08 if rule == "rows_lost" else 0.25) / np.sqrt(now.days)
    is_gone = (rule == "rows_lost") & (now.after == 0) & (is_summary | (count >= MIN_ROWS))
    return np.asarray((large & (count >= 2 * MIN_ROWS)) | is_gone)
