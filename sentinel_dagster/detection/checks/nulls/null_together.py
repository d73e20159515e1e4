"""Finds columns that go null together, such as the times of a cancelled flight.

Their null rates may swing widely while the gap between them stays still, so a fault in one shows in the gap.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...stats import robust
from ...stats.expectation import SETTLED
from ...stats.forecast import Mark, Series
from ...stats.rates import Rate

STEADIER = 0.3
"""The gap's variance must be under this share of the column's own. More would pair columns by chance."""


@dataclass(frozen=True)
class Companion:
    name: str
    gap: Series
    """The column's null rate less the companion's."""
    apart: float
    """A lower bound on the usual share of rows in which only one of the two is null."""


def companions(rates: Mapping[str, Rate]) -> dict[str, Companion]:
    """Finds, for each column that has one, the column whose null rate follows its own most closely."""
    names = [name for name, rate in rates.items() if (rate.counts > 0).sum() >= SETTLED]
    if len(names) < 2:
        return {}
    shares = np.array([rates[name].counts / rates[name].totals for name in names])
    flagged = np.array([rates[name].marks == Mark.FLAGGED for name in names])
    good = np.where(flagged, np.nan, shares)
    deviations = np.nan_to_num(good - robust.mean(good)[:, None])
    products = deviations @ deviations.T
    own = np.diag(products)
    gaps = own[:, None] + own - 2 * products + np.diag(np.full(len(names), np.inf))
    found = {}
    for i, j in enumerate(gaps.argmin(1)):
        if gaps[i, j] < STEADIER * own[i]:
            rate, gap = rates[names[i]], shares[i] - shares[j]
            apart = float(robust.mean(np.abs(good[i] - good[j])))
            marks = np.where(flagged[j], Mark.FLAGGED, rate.marks)
            series = Series(gap, np.sqrt(apart * rate.totals + 1) / rate.totals, marks, rate.effect)
            found[names[i]] = Companion(names[j], series, apart)
    return found
