"""Finds how a table differs from the batches that a model was trained on."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...detection.checks.schema import diff
from ...records.columns import hides
from ...records.profile import LogicalType, Profile
from ...records.summary import Summary
from ...records.wording import listed, percent, quoted, times
from . import compare
from .inputs import Comparison
from .records import Kind

GONE = 0.9
"""A column went null when it lost this share of its values."""
MIN_NULL_RISE = 0.1
UNITS = (2.2046, 2.54, 3.2808, 3.6, 3.7854, 7, 12, 24, 28.35, 60, 3600, 86_400)
"""Kilograms and pounds, inches and centimetres, and so on. Any other small factor may well be growth."""


@dataclass(frozen=True)
class ColumnChange:
    kind: Kind
    column: str
    evidence: str


def changes_in(comparison: Comparison, *, private: Collection[str] = ()) -> list[ColumnChange]:
    """At most one change for each column. A column that is as it was trained on, or accepted, has none."""
    found = _changes(comparison.trained, comparison.current, private)
    if not comparison.accepted:
        return found
    changed = {change.column for change in found}
    return [c for c in _changes(comparison.accepted, comparison.current, private) if c.column in changed]


def is_private(column: str, private: Collection[str]) -> bool:
    return any(hides(name, column) for name in private)


def _changes(baseline: Sequence[Profile], current: Profile, private: Collection[str]) -> list[ColumnChange]:
    now = {name: column.type for name, column in current.columns.items()}
    found = {
        c.column: ColumnChange("dropped" if c.kind == "renamed" else c.kind, c.column, c.clause)
        for c in diff.changes(_types(baseline), now)
    }
    for name in baseline[-1].columns:
        if name not in found and (change := _change_of_values(name, baseline, current, is_private(name, private))):
            found[name] = change
    return list(found.values())


def _types(baseline: Sequence[Profile]) -> dict[str, LogicalType]:
    """The newest batch's columns, each with the type that it last had."""
    known = {name: c.type for profile in baseline for name, c in profile.columns.items() if c.type != "unknown"}
    return {name: known.get(name, "unknown") for name in baseline[-1].columns}


def _change_of_values(name: str, baseline: Sequence[Profile], current: Profile, private: bool) -> ColumnChange | None:
    """How the values are unlike every batch of training, if they are: a Sunday is no drift from a Monday."""
    nulls = _change_of_nulls(name, baseline, current)
    now = current.columns[name]
    columns = [profile.columns[name] for profile in baseline if name in profile.columns]
    before = [column.summary for column in columns if column.summary and column.type == now.type]
    if (nulls and nulls.kind == "went_null") or not (before and now.summary):
        return nulls
    factor = _rescale_factor(before, now.summary)
    if factor and not _counts_rows(now.summary, factor, baseline[-1], current):
        return ColumnChange("rescaled", name, f"{name} is {times(factor)} its size at training")
    shift = _new_categories(name, before, now.summary) or _drift(name, before, now.summary)
    if shift and private:
        shift = ColumnChange(shift.kind, name, f"{name} holds a different mix of values")
    return nulls or shift


def _change_of_nulls(name: str, baseline: Sequence[Profile], current: Profile) -> ColumnChange | None:
    rates = [rate for profile in baseline if (rate := _null_rate(profile, name)) is not None]
    now = _null_rate(current, name)
    if now is None or not rates or not current.rows:
        return None
    # One bad day in the training data mustn't excuse a column that is gone, so that is judged by the usual rate.
    usual, highest = sorted(rates)[len(rates) // 2], max(rates)
    if now - usual <= 4 * math.sqrt(usual * (1 - usual) / current.rows):
        return None
    evidence = f"{name} is {percent(now)} null, and was {percent(usual)} at training"
    gone = now - usual >= GONE * (1 - usual) and sum(rate >= now for rate in rates) <= len(rates) // 10
    if gone and (usual < 0.5 or (1 - usual) * current.rows >= compare.MIN_MISSED):
        return ColumnChange("went_null", name, evidence)
    return ColumnChange("more_nulls", name, evidence) if now - highest >= MIN_NULL_RISE else None


def _null_rate(profile: Profile, name: str) -> float | None:
    column = profile.columns.get(name)
    return column.nulls / profile.rows if column and column.nulls is not None and profile.rows else None


def _rescale_factor(before: Sequence[Summary], now: Summary) -> float | None:
    """The factor of a change of unit, as opposed to growth or to a column that holds the batch's own day or month."""
    sizes = sorted(summary.magnitude for summary in before if summary.magnitude is not None)
    if not sizes or now.magnitude is None:
        return None
    beyond = max(now.magnitude - sizes[-1], sizes[0] - now.magnitude)
    is_power_of_ten = round(beyond) >= 2 and abs(beyond - round(beyond)) < 0.002
    if beyond <= sizes[-1] - sizes[0] or (now.distinct == 1 and not is_power_of_ten):
        return None
    factors = sorted(filter(None, (compare.rescale_factor(summary, now) for summary in before)))
    if 2 * len(factors) < len(sizes):
        return None
    factor = factors[len(factors) // 2]
    size = max(factor, 1 / factor)
    return factor if size >= compare.LARGE_FACTOR or any(abs(size / unit - 1) < 0.03 for unit in UNITS) else None


def _counts_rows(now: Summary, factor: float, before: Profile, after: Profile) -> bool:
    """Whether the column grew with its table, as an id or a running total does."""
    growth = (after.rows or 1) / (before.rows or 1)
    return now.distinct > 0.9 * now.sampled and 0.7 < factor / growth < 1.4


def _new_categories(name: str, before: Sequence[Summary], now: Summary) -> ColumnChange | None:
    unseen = [set(compare.new_categories(summary, now)) for summary in before]
    new = [value for value in now.categories if all(value in values for values in unseen)]
    evidence = f"{name} has values that training never saw: {listed(map(quoted, new))}"
    return ColumnChange("new_categories", name, evidence) if new else None


def _drift(name: str, before: Sequence[Summary], now: Summary) -> ColumnChange | None:
    if not all(compare.drift(summary, now) for summary in reversed(before)):
        return None
    return ColumnChange("drifted", name, f"{name} {compare.drift(before[-1], now)}")
