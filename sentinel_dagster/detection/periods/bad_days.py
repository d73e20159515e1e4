"""Finds the bad days anywhere in a table's past, by comparing each with the days on both sides of it."""

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import median_abs_deviation

from ...records.finding import Finding, RecentPeriods, Severity
from ...records.periods import PeriodTable
from ...records.settings.policy import Policy
from ...records.wording import counted, percent, times
from ..findings import failed
from ..readings import named
from ..stats.robust import Flags, Floats

SIDE = 14
"""A day is compared with so many on each side. More would lag behind a change of level."""
SPREADS = 4.5
"""The spreads from its neighbours at which a day is bad. A scan judges hundreds of days, so chance must be far off."""
MIN_ROWS = 20
"""The rows that a day usually needs. In fewer, one order decides its count, its nulls and its size."""
MIN_VOLUME, MIN_SIZE, MIN_SHARE = math.log(1.8), math.log(5), 0.15
"""The least change of a day's rows, of its numbers' size and of a share. A day's own mix of orders gives less."""
DRAWN = 21
"""The days on each side that a finding's picture shows."""


def bad_days(table: PeriodTable, policy: Policy, counts: Mapping[tuple[str, str], Mapping[date, int]]) -> list[Finding]:
    """Gives a finding for each run of bad days, but for those at either end, where a table is young or still open.

    `counts` has the rows of each day that break a rule, by the rule's check and the words for what such rows do.
    """
    table = table.on(table.bounds[np.flatnonzero(table.days > 1).max(initial=-1) + 1 :])
    return list(_Days(table, policy).findings(counts)) if len(table.rows) > SIDE else []


class _Days:
    def __init__(self, table: PeriodTable, policy: Policy) -> None:
        self._table, self._days = table, table.starts.tolist()
        self._judged = ~np.array([day in policy.ignore_dates or policy.is_holiday(day) for day in self._days])
        self._rows = np.where(table.rows >= MIN_ROWS, table.rows, np.nan)

    def findings(self, counts: Mapping[tuple[str, str], Mapping[date, int]]) -> Iterator[Finding]:
        table = self._table
        yield from self._volume()
        for name, nulls in table.nulls.items():
            yield from self._share("nulls", nulls, lambda share, n=name: f"{n} is {share} null", name)  # type: ignore[misc]
        for (check, what), by_day in counts.items():
            broken = np.array([by_day.get(day, 0) for day in self._days])
            yield from self._share(check, broken, lambda share, w=what: f"{share} of the rows {w}", None)  # type: ignore[misc]
        for name, sums in table.sums.items():
            yield from self._size(name, sums)

    def _volume(self) -> Iterator[Finding]:
        rows = self._table.rows
        logs = np.log(np.where(rows > 0, rows, np.nan))
        usual = _usual(logs)
        is_open = np.array([2 * np.count_nonzero(rows[n % 7 :: 7]) > 1.5 * len(rows[n % 7 :: 7]) for n in range(7)])
        expected = np.where(np.resize(is_open, len(rows)), np.exp(usual), np.nan)
        spread = np.maximum(_spread(logs - usual), expected**-0.5)
        gaps = np.log((rows + 0.5) / expected)
        bad = (expected >= MIN_ROWS) & (np.abs(gaps) > np.maximum(SPREADS * spread, MIN_VOLUME))
        for worst, fields in self._runs(bad, np.abs(gaps), rows, "period_rows"):
            seen = f"{self._days[worst]} has {counted(int(rows[worst]), 'row') if rows[worst] else 'no rows'}"
            norm = f"expected about {expected[worst]:,.0f} from the days around it"
            severity = Severity.HIGH if abs(gaps[worst]) > 2 * MIN_VOLUME and rows[worst] else Severity.MEDIUM
            note = fields.pop("note") or ("" if rows[worst] else "It may have been a holiday.")
            yield failed("volume", "bad_day", severity, seen, norm=norm, note=note, **fields)

    def _share(self, check: str, counts: Floats, words: Callable[[str], str], column: str | None) -> Iterator[Finding]:
        shares = counts / self._rows
        usual = np.maximum(_usual(shares), 0) if counts.any() else shares
        bad = shares - usual > np.maximum(SPREADS * _spread(shares - usual), MIN_SHARE)
        # A day of one large order can be like that, which the table's other days then show too.
        bad &= shares - usual > 2 * _quantile(shares - usual, 0.95)
        if np.isfinite(shares).sum() < 3 * SIDE:  # So few days may hold no such order.
            bad &= usual < MIN_SHARE / 10
        for worst, fields in self._runs(bad, shares - usual, shares, "period_null_rate"):
            seen = f"{words(percent(shares[worst]))} in {self._days[worst]}"
            norm = f"the days around it have {percent(usual[worst]) if usual[worst] >= 0.001 else 'next to none'}"
            yield failed(check, "bad_day", Severity.HIGH, seen, norm=norm, column=column, **fields)

    def _size(self, name: str, sums: Floats) -> Iterator[Finding]:
        values = self._rows - self._table.nulls.get(name, 0)
        logs = np.log(np.where(sums > 0, sums, np.nan) / np.where(values > 0, values, np.nan))
        gaps = logs - _usual(logs)
        bad = np.abs(gaps) > max(SPREADS * _spread(gaps), MIN_SIZE)
        for worst, fields in self._runs(bad, np.abs(gaps), np.exp(gaps), "period_size"):
            seen = f"{name} is {times(math.exp(gaps[worst]))} its usual size in {self._days[worst]}"
            severity = Severity.HIGH if abs(gaps[worst]) > 1.4 * MIN_SIZE else Severity.MEDIUM
            yield failed("distribution", "bad_day", severity, seen, column=name, **fields)

    def _runs(self, bad: Flags, harm: Floats, values: Floats, metric: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yields the worst day of each run of bad days, with the fields of its finding. Closed days end no run."""
        known = np.flatnonzero(self._judged & np.isfinite(harm))
        for run in np.split(known, np.flatnonzero(np.diff(bad[known])) + 1) if len(known) else ():
            if bad[run[0]] and run[0] != known[0] and run[-1] != known[-1]:
                span, first = (self._days[run[0]], self._days[run[-1]]), max(run[0] - DRAWN, 0)
                shown = [float(f"{v:.6g}") if v == v else None for v in values[first : run[-1] + DRAWN].tolist()]
                picture = RecentPeriods(first=str(self._days[first]), grain="day", values=shown)
                yield (
                    int(run[np.argmax(harm[run])]),
                    {
                        "periods": span,
                        "metric": metric,
                        "evidence": {"recent": picture, "flagged": [str(self._days[each]) for each in run]},
                        "note": f"This holds for {len(run)} days in {named(span)}." if len(run) > 1 else "",
                    },
                )


def _usual(values: Floats) -> Floats:
    """Gives what each day's neighbours and its weekday lead one to expect."""
    level = _rolling_median(values)
    by_weekday = [(values - level)[n::7] for n in range(7)]
    effects = np.resize(
        [_quantile(each, 0.5) if np.isfinite(each).sum() >= 4 else 0 for each in by_weekday], len(values)
    )
    return np.asarray(_rolling_median(values - effects) + effects)


def _rolling_median(values: Floats) -> Floats:
    windows = np.ma.masked_invalid(sliding_window_view(np.pad(values, SIDE, constant_values=np.nan), 2 * SIDE + 1))
    return np.asarray(np.ma.median(windows, axis=1).filled(np.nan))  # type: ignore[no-untyped-call]


def _spread(gaps: Floats) -> float:
    known = gaps[np.isfinite(gaps)]
    return float(median_abs_deviation(known, scale="normal")) if len(known) else math.inf


def _quantile(values: Floats, share: float) -> float:
    known = values[np.isfinite(values)]
    return float(np.quantile(known, share, method="lower" if share > 0.5 else "linear")) if len(known) else math.inf
