"""Matches a table's totals with those of the tables that it is built from, from what their scans have counted."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from ..detection.readings import GRAIN_DAYS, aligned, first_day
from ..records.columns import find_columns
from ..records.periods import PeriodTable
from ..records.profile import Profile
from ..records.relations import MATCHING, Total

MAX_TOTALS = 3
BY_CHANCE = 1e-4
"""Totals with different names must be this close, since among many sums two may be within `MATCHING` by chance."""
MIN_ROWS = 50
MIN_PERIODS = 7

Figures = Mapping[str | None, float]
"""The sum of each measure, and under None the count of rows."""


class Parent(NamedTuple):
    """The profile, with its exact sums, of the batch that a table was built from."""

    profile: Profile
    unseen: float = 0
    """The share of a source's rows that may have been loaded after the table was built."""


def matching_totals(
    profile: Profile, parents: Mapping[str, Parent | None], earlier: Sequence[Total], never_learn: Sequence[str]
) -> tuple[Total, ...]:
    """Gives the ratios of the totals that matched before, and of new ones. A parent of None can't be compared now."""
    barred = {*find_columns(never_learn, profile.columns), *([None] if "rows" in never_learn else [])}
    totals: dict[str | None, Total] = {}
    for total in (each for each in earlier if each.parent in parents and each.column not in barred):
        parent = parents[total.parent]
        if total.column in (None, *profile.columns) and not (parent and _outlasts(profile, parent.profile, total)):
            ratio = _ratio(profile, parent, total) if parent else None
            if total.is_confirmed or ratio is None or _is_match(ratio):  # Otherwise they were equal by chance.
                is_confirmed = total.is_confirmed or ratio is not None
                totals[total.column] = total.model_copy(update={"ratio": ratio, "is_confirmed": is_confirmed})
    for name, parent in parents.items():
        for total in (
            _matches(profile, name, parent.profile) if parent and (parent.profile.rows or 0) >= MIN_ROWS else ()
        ):
            if total.column not in barred and len(totals) < MAX_TOTALS:
                totals.setdefault(total.column, total)
    return tuple(totals.values())


def _matches(profile: Profile, name: str, parent: Profile) -> Iterator[Total]:
    """Yields the totals that are equal now: those of the whole tables first."""
    for by_period in (False, True):
        own, other = _figures(profile, parent, by_period)
        is_copy = bool(own) and abs(own[None] - other[None]) <= MATCHING * other[None]
        # In a copy of the rows every sum matches, those of ids and codes too.
        for column in sorted(own, key=lambda each: each is None):
            if column is not None and (own[column] == own[None] or (is_copy and not _is_measure(column, profile))):
                continue
            for source in sorted(other if column else [None], key=lambda each: each != column):
                most = MATCHING if source == column else MATCHING / 4 if by_period else BY_CHANCE
                if other[source] and abs((ratio := own[column] / other[source]) - 1) <= most:
                    yield Total(
                        column=column, parent=name, parent_column=source, by_period=by_period, ratio=_rounded(ratio)
                    )
                    break


def _ratio(profile: Profile, parent: Parent, total: Total) -> float | None:
    own, other = _figures(profile, parent.profile, total.by_period)
    if total.column not in own or not other.get(total.parent_column):
        return None
    ratio = own[total.column] / other[total.parent_column]
    may_be_unseen = 1 - 2 * parent.unseen <= ratio < 1 - MATCHING and not total.by_period
    return None if may_be_unseen and _is_match(total.ratio) else _rounded(ratio)


def _is_match(ratio: float | None) -> bool:
    return ratio is not None and abs(ratio - 1) <= MATCHING


def _rounded(ratio: float) -> float:
    return float(f"{ratio:.4g}")


def _figures(profile: Profile, parent: Profile, by_period: bool) -> tuple[Figures, Figures]:
    """Gives both tables' totals: whole, or over the periods that both hold, without the first and the newest."""
    if not by_period:
        one_whole, other_whole = (
            dict([(None, each.rows or 0), *each.exact_sums.items()]) for each in (profile, parent)
        )
        return one_whole, other_whole
    if not (profile.periods and parent.periods):
        return {}, {}
    one, other = profile.periods.table, parent.periods.table
    first, end = max(one.bounds[0], other.bounds[0]), min(one.bounds[-1], other.bounds[-1])
    one, other = aligned(one, other)
    shared = (one.starts > first) & (one.bounds[1:] < end)
    for sums in (*one.sums.values(), *other.sums.values()):  # A period of a few rows has none.
        shared &= np.isfinite(sums)

    def added(table: PeriodTable) -> Figures:
        return {None: int(table.rows[shared].sum())} | {
            name: float(each[shared].sum()) for name, each in table.sums.items()
        }

    return (added(one), added(other)) if shared.sum() >= MIN_PERIODS and other.rows[shared].any() else ({}, {})


def _outlasts(profile: Profile, parent: Profile, total: Total) -> bool:
    """Says whether the table keeps periods that its parent has dropped, so that only those of both can match."""
    if total.by_period or not (profile.periods and parent.periods) or (profile.rows or 0) <= (parent.rows or 0):
        return False
    return first_day(parent.periods) - first_day(profile.periods) >= timedelta(GRAIN_DAYS[profile.periods.grain])


def _is_measure(name: str, profile: Profile) -> bool:
    summary = profile.columns[name].summary
    return bool(summary and summary.decimals and summary.decimals[0]) or bool(
        profile.periods and name in profile.periods.table.sums
    )
