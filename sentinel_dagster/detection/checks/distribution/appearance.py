"""Finds faults in the look of some of a column's values, which hardly move its averages.

Each rule compares a summary with the column's earlier good ones, oldest first, and rests on something that was
true in all of them.
"""

import math
from collections.abc import Sequence
from itertools import dropwhile

import numpy as np

from ....records.finding import Severity
from ....records.summary import BUCKETS, DECIMALS, QUANTILES, Summary
from ....records.wording import counted, listed, number, percent, quoted
from ...stats.expectation import SETTLED, Tolerance
from ...stats.robust import Indices
from .categories import REGULAR
from .diagnosis import Diagnosis

MIN_BATCHES = 5
MIN_STRAYS = 0.02
"""The smallest share of a column's values that is reported as never seen before."""
MAX_CLOSED_SET = 2 * BUCKETS // 3
MIN_ROWS_PER_VALUE = 10
STRAY_SHARES = 10
"""How many metrics' shares of the false-alarm budget the rule for stray values gets. Few columns are open to it."""
MIN_SHORTENING = 0.03
"""The share by which truncated text must be shorter, on average, than that of every earlier batch."""
FAR_SHORTER = 0.8
MIN_DIFFERENT_NUMBERS = 5
MIN_JUMP = 4
"""The factor by which some numbers must lie beyond those of all earlier batches, to suggest another unit."""


def judge_appearance(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Gives the diagnosis of the first rule that finds a fault, or None."""
    rules = (_decimals_lost, _partly_rescaled, _decimals_gained) if now.length is None else (_truncated, _strays)
    found = (rule(now, good, tolerance) for rule in rules if len(good) >= MIN_BATCHES)
    return next(filter(None, found), None)


def _strays(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds new values in a column that has a fixed set of them. Rare values aren't stored, so it goes by hashes."""
    if any(not past.buckets or past.distinct > BUCKETS // 2 for past in good):
        return None
    counts = np.array([past.buckets for past in good])
    seen = counts.sum(0) > 0
    known = max(int(seen.sum()), *(past.distinct for past in good))
    unseen = [count for count, was_seen in zip(now.buckets, seen, strict=False) if count and not was_seen]
    # A new value that shares a known one's hash shows only in the count of values, and is taken to fill one row.
    values = max(len(unseen), now.distinct - known)
    rows = sum(unseen) + values - len(unseen)
    if not values or rows < MIN_STRAYS * tolerance.effect_scale * now.sampled:
        return None
    if known > MAX_CLOSED_SET or counts.sum() < MIN_ROWS_PER_VALUE * known:
        return None
    # One row may be of a value that is only rare, unless the column has no rare values at all.
    if rows == 1 and (counts[:, seen] > 0).mean(0).min() < REGULAR:
        return None
    expected = _new_values_expected(counts[:, seen], now.sampled, rows / values) / (1 - known / BUCKETS)
    if values * math.log(expected) - math.lgamma(values + 1) > math.log(STRAY_SHARES * tolerance.chance):
        return None
    names = {value for past in good for value in past.categories}
    usual = listed(map(quoted, sorted(names)), most=4) if len(names) == known else counted(known, "value")
    clause = f"has values never seen before in at least {counted(rows, 'row')} of {now.sampled:,}"
    return Diagnosis("stray_values", Severity.MEDIUM, f"{clause}; it had only ever held {usual}")


def _new_values_expected(counts: Indices, sampled: int, rows_each: float) -> float:
    """Estimates how many new values of `rows_each` rows a batch brings by chance, after Good and Turing.

    `counts` has a row for each earlier batch and a column for each known value. A batch should bring about as many
    new values as earlier ones had values of their own, each weighed by its chance of filling as many rows.
    """
    batches, growth = (counts > 0).sum(0), max(1, sampled / counts.sum(1).mean())
    usual_rows = growth * (counts.sum(0) + 0.5) / batches
    as_many = (1 - 1 / usual_rows) ** min(rows_each - 1, 100)
    return float(growth * (as_many / batches**3).sum() / len(counts))


def _truncated(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds text that was cut off: none is as long as in earlier batches, and values pile up at the new limit."""
    longest = [past.longest for past in good if past.longest is not None]
    if not (now.piled and now.longest and now.length) or len(longest) < MIN_BATCHES or now.longest >= min(longest):
        return None
    # Codes of one length pile up too, in any batch that lacks the few longer values.
    shorter = now.length < (1 - MIN_SHORTENING * tolerance.effect_scale) * min(past.length or 0 for past in good)
    tail_cut = len(longest) >= SETTLED and now.length < FAR_SHORTER * now.longest < FAR_SHORTER**2 * min(longest)
    if not (shorter or tail_cut):
        return None
    clause = (
        f"seems to be cut off at {counted(now.longest, 'character')}: many of its values are just that long, "
        f"and every earlier batch reached {min(longest):,} or more"
    )
    return Diagnosis("truncated", Severity.MEDIUM, clause)


def _decimals_lost(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds rounded numbers: none has the decimal places that many had in every earlier batch."""
    level = len(now.decimals)
    # A profile of an earlier release has no decimals, whatever its numbers are. Its quantiles may show that.
    if level == len(DECIMALS) or not now.quantiles or (not level and any(value % 1 for value in now.quantiles)):
        return None
    shares = [(*past.decimals[level:], 0)[0] / 100 for past in dropwhile(lambda past: not past.decimals, good)]
    if len(shares) < MIN_BATCHES or (1 - min(*shares, 0.9)) ** min(now.distinct, 100) > tolerance.chance:
        return None
    has = f"more than {counted(DECIMALS[level], 'decimal place')}" if level else "any"
    clause = f"has lost decimals: none of its values has {has}, and usually {percent(np.median(shares))} do"
    return Diagnosis("decimals_lost", Severity.MEDIUM, clause)


def _decimals_gained(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds fractions in a column that only ever held whole numbers, as when cents become euros."""
    # By the quantiles, which a profile of an earlier release has too.
    sizes = [value for value in now.quantiles if value]
    if 2 * sum(value % 1 > 0 for value in sizes) <= len(sizes) or now.distinct < MIN_DIFFERENT_NUMBERS:
        return None
    if any(past.decimals or any(value % 1 for value in past.quantiles) for past in good):
        return None
    if sum(bool(past.quantiles) and past.distinct >= MIN_DIFFERENT_NUMBERS for past in good) < MIN_BATCHES:
        return None
    clause = "has decimals in most of its values, and had only ever held whole numbers"
    return Diagnosis("decimals_gained", Severity.MEDIUM, clause)


def _partly_rescaled(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds that some numbers are far larger or smaller than ever before, as when one source changes its unit."""
    if not now.quantiles:
        return _sizes_spread_out(now, good, tolerance)
    # The second quantile from each end, or else the first that has three rows beyond it, so that no outlier counts.
    rank = max(1, math.ceil(2.5 * QUANTILES / now.sampled - 0.5))
    if rank > QUANTILES // 4 or not good[-1].quantiles:
        return None
    for sign, word in ((1, "above"), (-1, "below")):
        size, last = (_size(summary, rank, sign) for summary in (now, good[-1]))
        if not size - last > math.log(MIN_JUMP):
            continue
        sizes = np.array([_size(past, rank, sign) for past in good if past.quantiles])
        # The further the most extreme batch was from the usual one, the further the next may go.
        margin = math.log(MIN_JUMP) * tolerance.effect_scale * max(1, SETTLED / len(sizes)) ** 0.5
        # Where earlier batches had a few numbers of this size, there are only more of them.
        reached = any(_size(past, rank - 1, sign) >= size - math.log(2) for past in good if past.quantiles)
        if size > sizes.max() + max(margin, sizes.max() - np.median(sizes)) and not reached:
            limit = sizes.max() + math.log(2)
            share = sum(_size(now, n, sign) > limit for n in range(QUANTILES)) / QUANTILES
            clause = (
                f"is {word} {number(math.exp(sign * limit))} in size in about {percent(share)} of its values, far "
                "beyond any earlier batch: some rows may have another unit"
            )
            return Diagnosis("partly_rescaled", Severity.MEDIUM, clause)
    return None


def _sizes_spread_out(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds the same in a private column, which has no quantiles, by the spread of its orders of magnitude."""
    widest = max(past.magnitude_spread for past in good)
    # One row that is a million times off adds 36 to the sum of squares. The spread may come from only 1,250 rows.
    by_outlier = 40 / min(max(now.sampled - now.blanks, 1), 1250)
    if now.magnitude_spread**2 <= (2 * widest) ** 2 + by_outlier * tolerance.effect_scale:
        return None
    clause = "differs far more in size from row to row than in any earlier batch: some rows may have another unit"
    return Diagnosis("partly_rescaled", Severity.MEDIUM, clause)


def _size(summary: Summary, rank: int, sign: int) -> float:
    """Gives the logarithm of the quantile that is `rank` from the largest, or minus that of one from the smallest."""
    if sign < 0 and (summary.negatives or summary.blanks):
        return math.nan  # Numbers that reach zero have no smallest size.
    size = sorted(map(abs, summary.quantiles), reverse=sign > 0)[rank]
    return sign * math.log(size) if size else math.nan
