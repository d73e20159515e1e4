"""Finds two columns that have changed places."""

import math
from collections.abc import Mapping

import numpy as np

from ....records.summary import Summary
from ...stats.distances import jensen_shannon, quantile_distance
from ...stats.expectation import SETTLED
from .column import Column

CLOSER = 0.4
"""How much nearer each column must be to the other's history than to its own. Nearer to 1, lookalikes would pair."""
MAX_SUSPECTS = 20
"""The columns that are tried. Each is compared with all others, so more would slow a wide table's bad day."""
MIN_MOVE = 0.12
"""The distance from which a passing column is a suspect. With less, two noisy columns would seem swapped."""


def swapped(flagged: list[str], now: Mapping[str, Summary], columns: Mapping[str, Column]) -> dict[str, str]:
    """Finds pairs of columns that each look like the other's history, even where neither failed on its own."""
    moved = [name for name in now if name not in flagged and _has_moved(now[name], columns[name])]
    pairs: dict[str, str] = {}
    for name in (flagged + moved)[:MAX_SUSPECTS]:
        if name in pairs.values():
            continue
        own = _distance_from_history(now[name], columns[name])
        taken = {name, *pairs, *pairs.values()}
        # Among many columns some look alike by chance, so an unflagged one needs a partner that moved as well.
        partners = (other for other in (now if name in flagged else moved) if other not in taken)
        others = {other: _distance_from_history(now[name], columns[other]) for other in partners}
        other = min(others, key=others.__getitem__, default=None)
        if other is None or not others[other] < CLOSER * own:
            continue
        if _distance_from_history(now[other], columns[name]) < CLOSER * _distance_from_history(
            now[other], columns[other]
        ):
            pairs[name] = other
    return pairs


def _has_moved(summary: Summary, column: Column) -> bool:
    """Says whether a column that is usually steady is clearly unlike its history."""
    if not summary.quantiles or not column.shape or len(column.good) < SETTLED:
        return False
    distance = column.shape.read(summary)[0]
    past = column.shape.past[0][column.shape.past[0] >= 0]
    return bool(distance > max(MIN_MOVE, 1.3 * past[-SETTLED:].max(initial=0)) and (past >= distance / 2).mean() < 0.1)


def _distance_from_history(summary: Summary, column: Column) -> float:
    usual = column.good[-1]
    if summary.quantiles and column.shape:
        return float(quantile_distance(np.array(summary.quantiles), column.shape.usual))
    if summary.length is None or usual.length is None:
        return math.inf
    form = abs(math.log1p(summary.length) - math.log1p(usual.length))
    form += abs(summary.upper - usual.upper) + abs(summary.digits - usual.digits)
    if not summary.buckets or not column.mix:
        return form + (bool(summary.buckets) != bool(column.mix))
    shares = np.array(summary.buckets) / summary.sampled
    return form + float(jensen_shannon(shares, column.mix.usual / column.mix.usual.sum()))
