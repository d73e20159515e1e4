"""Finds faults in the look of some of a column's values, which hardly move its averages.

Each rule compares a summary with the column's earlier good ones, oldest first, and rests on something that was
true in all of them.
"""

import math
from collections.abc import Sequence
from itertools import dropwhile

import numpy as np

from ....records.finding import Severity
from ....records.summary import BUCKETS, DECIMALS, QUANTILES, SEVERAL, Summary
from ....records.wording import counted, listed, number, percent, quoted
from ...stats.expectation import SETTLED, Tolerance
from ...stats.robust import Indices
from .categories import REGULAR
from .diagnosis import Diagnosis

MIN_BATCHES = 5
"""The batches that "always" must cover. Fewer would judge sooner, and take a coincidence for a rule."""
MIN_STRAYS = 0.02
"""The smallest share of values that is reported as new or replaced. Less would report single typing errors."""
STRAY_SHARES = 10
"""The metrics' shares of the false-alarm budget that strays get. More finds fewer rows, and fails on rare values."""
MIN_SHORTENING = 0.03
"""How much shorter than in every earlier batch cut text must be. With less, a batch of short codes would fail."""
MIN_JUMP = 4
"""How far some numbers must lie beyond all earlier ones, as a factor. With less, a few big orders would fail."""


def judge_appearance(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Gives the diagnosis of the first rule that finds a fault, or None."""
    rules = (
        (_decimals_lost, _partly_rescaled, _decimals_gained) if now.length is None else (_truncated, _strays, _replaced)
    )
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
    if not values or 3 * known > 2 * BUCKETS or rows < MIN_STRAYS * tolerance.effect_scale * now.sampled:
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
    clause += f"; it had only ever held {usual}"
    return Diagnosis("stray_values", Severity.MEDIUM, clause, share=rows / now.sampled)


def _new_values_expected(counts: Indices, sampled: int, rows_each: float) -> float:
    """Estimates how many new values of `rows_each` rows a batch brings by chance, after Good and Turing.

    `counts` has a row for each earlier batch and a column for each known value. A batch should bring about as many
    new values as earlier ones had values of their own, times the chance that a rare value fills as many rows.
    """
    batches, growth = (counts > 0).sum(0), max(1, sampled / counts.sum(1).mean())
    rare = batches < REGULAR * len(counts)
    usual_rows = growth * (counts[:, rare].sum() + 0.5) / batches[rare].sum() if rare.any() else math.inf
    as_many = (1 + (rows_each - 1) / (usual_rows - 1) / 3) ** -3  # Big clusters are rare, but not exponentially so.
    return float(growth * as_many * (1 / batches**3).sum() / len(counts))


def _replaced(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds that some values were replaced, in a list of labels that had never changed."""
    last = good[-1]
    if len(good) < SETTLED or now.sampled != last.sampled or 2 * last.distinct < last.sampled:
        return None
    changed = sum(max(new - old, 0) for new, old in zip(now.buckets, last.buckets, strict=False))
    if changed < MIN_STRAYS * now.sampled or any(past.buckets != last.buckets for past in good):
        return None
    seen = f"had never changed, and now differs in at least {changed:,} of its {now.sampled:,} values"
    return Diagnosis("replaced", Severity.LOW, seen)


def _truncated(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds text that was cut off: none is as long as in earlier batches, and values pile up at the new limit."""
    longest = [past.longest for past in good if past.longest is not None]
    if not (now.piled and now.longest and now.length) or len(longest) < MIN_BATCHES or now.longest >= min(longest):
        return None
    # Codes of one length pile up too, in any batch that lacks the few longer values.
    if now.length >= (1 - MIN_SHORTENING * tolerance.effect_scale) * min(past.length or 0 for past in good):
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
    # Smaller batches say less about how many different numbers there should be, and which share has decimals.
    alike = [past for past in dropwhile(lambda past: not past.decimals, good) if 2 * past.sampled >= now.sampled]
    if len(alike) < MIN_BATCHES:
        return None
    shares = [(*past.decimals[level:], 0)[0] / 100 for past in alike]
    numbers = max(now.distinct, min(now.sampled, *(past.distinct for past in alike)))
    if (1 - min(*shares, 0.99)) ** min(numbers, 100) > tolerance.chance:
        return None
    has = f"more than {counted(DECIMALS[level], 'decimal place')}" if level else "any"
    clause = f"has lost decimals: none of its values has {has}, and usually {percent(np.median(shares))} do"
    return Diagnosis("decimals_lost", Severity.MEDIUM, clause)


def _decimals_gained(now: Summary, good: Sequence[Summary], tolerance: Tolerance) -> Diagnosis | None:
    """Finds fractions in a column that only ever held whole numbers, as when cents become euros."""
    # By the quantiles, which a profile of an earlier release has too.
    sizes = [value for value in now.quantiles if value]
    if 2 * sum(value % 1 > 0 for value in sizes) <= len(sizes) or now.distinct < SEVERAL:
        return None
    if any(past.decimals or any(value % 1 for value in past.quantiles) for past in good):
        return None
    if sum(bool(past.quantiles) and past.distinct >= SEVERAL for past in good) < MIN_BATCHES:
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
    low, high = good[-1].quantiles[0], good[-1].quantiles[-1]
    if not low <= now.quantiles[QUANTILES // 2] <= high and (high - low) / 2 < np.ptp(now.quantiles) < 2 * (high - low):
        return None  # All the numbers have moved together, and are judged by their spread.
    for sign, word in ((1, "above"), (-1, "below")):
        size, last = (_size(summary, rank, sign) for summary in (now, good[-1]))
        if not size - last > math.log(MIN_JUMP):
            continue
        sizes = np.array([_size(past, rank, sign) for past in good if past.quantiles])
        # The further the most extreme batch was from the usual one, the further the next may go.
        margin = math.log(MIN_JUMP) * tolerance.effect_scale * max(1, SETTLED / len(sizes)) ** 0.5
        # Where earlier batches had a few numbers of this size, there are only more of them.
        reached = any(_size(past, rank - 1, sign) >= size - math.log(2) for past in good if past.quantiles)
        # One cluster of rows, such as a wholesale order, can fill the tail of a small batch.
        is_cluster = sign > 0 and now.sampled <= 500 and size - np.median(sizes) < 2.5 * math.log(MIN_JUMP)
        if size > sizes.max() + max(margin, sizes.max() - np.median(sizes)) and not (reached or is_cluster):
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
