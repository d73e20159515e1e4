"""Two summaries of a column compared directly, where there is no history to say what is usual."""

import numpy as np

from ..records.summary import Summary
from ..records.wording import percent
from . import phrases
from .categories import beyond_hiding, most_unnamed
from .distances import divergence_by_chance, jensen_shannon, quantile_distance, quantile_noise

LEAST_FACTOR = 2.0
LEAST_DISTANCE = 0.25


def rescale_factor(before: Summary, after: Summary) -> float | None:
    """The factor by which the numbers were multiplied, if taking it out restores their shape."""
    if before.magnitude is None or after.magnitude is None:
        return None
    factor = float(10 ** min(after.magnitude - before.magnitude, 300))
    if 1 / LEAST_FACTOR < factor < LEAST_FACTOR or not factor:
        return None
    wide, narrow = sorted((before.magnitude_spread, after.magnitude_spread), reverse=True)
    if wide > 1.5 * narrow + 0.02:
        return None
    if not before.quantiles or not after.quantiles:
        return factor
    # The factor is an estimate, so whole numbers don't line up exactly: compare sizes, and not ranks.
    old, new = np.array(before.quantiles), np.array(after.quantiles) / factor
    return factor if np.median(np.abs(new - old)) <= 0.25 * np.abs(old).mean() else None


def drift(before: Summary, after: Summary) -> str | None:
    """What changed, as the rest of a sentence that starts with the column, if it is large and beyond chance."""
    sampled = np.array(1 / (1 / before.sampled + 1 / after.sampled))
    if before.quantiles and after.quantiles:
        distance = quantile_distance(np.array(before.quantiles), np.array(after.quantiles))
        return shifted(before, after) if distance > max(LEAST_DISTANCE, 7 * quantile_noise(sampled)) else None
    if before.buckets and after.buckets:
        old, new = np.array(before.buckets) / before.sampled, np.array(after.buckets) / after.sampled
        chance = divergence_by_chance((old + new > 0).sum() + 3.0, sampled)
        return remixed(before, after) if jensen_shannon(old, new) > LEAST_DISTANCE**2 + 2 * chance else None
    return None


def new_categories(before: Summary, after: Summary) -> list[str]:
    """The commonest first. A value that `before` may have held without naming it must have become far commoner."""
    if not before.categories:
        return []
    hidden = np.array(most_unnamed(before) / before.sampled * after.sampled)
    unseen = {value: count for value, count in after.categories.items() if value not in before.categories}
    return [value for value, count in unseen.items() if beyond_hiding(np.array(count), hidden)]


def shifted(before: Summary, after: Summary) -> str:
    """Names the quartile that moved most, or else the tail."""
    old, new = np.array(before.quantiles), np.array(after.quantiles)
    last = len(old) - 1
    places = {"median": last // 2, "lower quartile": last // 4, "upper quartile": 3 * last // 4}
    moves = {name: abs(new[i] - old[i]) * (2 if name == "median" else 1) for name, i in places.items()}
    name = max(moves, key=moves.__getitem__)
    if not moves[name]:
        return "has shifted in its tails"
    now, was = new[places[name]], old[places[name]]
    return f"has shifted: its {name} is {phrases.number(now)}, and was {phrases.number(was)}"


def remixed(before: Summary, after: Summary) -> str:
    """Names the category whose share moved most."""
    old, new = ({value: n / s.sampled for value, n in s.categories.items()} for s in (before, after))
    moves = {value: abs(new.get(value, 0) - old.get(value, 0)) for value in old | new}
    if not moves or max(moves.values()) < 0.02:
        return "holds a different mix of values"
    value = max(moves, key=moves.__getitem__)
    now, was = (percent(shares[value]) if value in shares else "rare or absent" for shares in (new, old))
    return f"has a different mix: {phrases.quoted(value)} is {now}, and was {was}"
