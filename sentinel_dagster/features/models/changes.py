"""Finds how a table differs from the batches that a model was trained on."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ...detection.checks.distribution.categories import most_unnamed, too_common_to_be_unnamed
from ...detection.checks.distribution.diagnosis import remixed, shifted
from ...detection.checks.schema import diff
from ...detection.stats.distances import divergence_by_chance, jensen_shannon, quantile_distance, quantile_noise
from ...records.columns import hides
from ...records.profile import LogicalType, Profile
from ...records.summary import Summary
from ...records.wording import listed, percent, quoted, times
from .inputs import Comparison
from .records import Kind

LOST_SHARE = 0.9
"""The share of its values that a column must lose to count as gone null."""
MIN_NULL_RISE = 0.1
UNIT_FACTORS = (2.2046, 2.54, 3.2808, 3.6, 3.7854, 7, 12, 24, 28.35, 60, 3600, 86_400)
"""The factors between common units, such as kilograms and pounds. Any other small factor may be growth."""
MIN_FACTOR = 2.0
LARGE_FACTOR = 8
HUGE_FACTOR = 30
MIN_DISTANCE = 0.25
MIN_EXPECTED_VALUES = 50
"""The fewest values that a batch must have been due before their absence counts, as rare ones come in clusters."""


@dataclass(frozen=True)
class ColumnChange:
    kind: Kind
    column: str
    evidence: str


def changes_in(comparison: Comparison, *, private: Collection[str] = ()) -> list[ColumnChange]:
    """Lists the columns that differ both from training and from any accepted version, with one change each."""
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
    """Gives each column of the newest batch the last type that it was known to have."""
    known = {name: c.type for profile in baseline for name, c in profile.columns.items() if c.type != "unknown"}
    return {name: known.get(name, "unknown") for name in baseline[-1].columns}


def _change_of_values(name: str, baseline: Sequence[Profile], current: Profile, private: bool) -> ColumnChange | None:
    """Finds how a column's values are unlike every batch of training, so that a Sunday is no drift from a Monday."""
    nulls = _change_of_nulls(name, baseline, current)
    now = current.columns[name]
    columns = [profile.columns[name] for profile in baseline if name in profile.columns]
    before = [column.summary for column in columns if column.summary and column.type == now.type]
    if (nulls and nulls.kind == "went_null") or not (before and now.summary):
        return nulls
    factor = _rescale_factor(before, now.summary)
    if factor and not _grew_with_table(now.summary, factor, baseline[-1], current):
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
    gone = now - usual >= LOST_SHARE * (1 - usual) and sum(rate >= now for rate in rates) <= len(rates) // 10
    if gone and (usual < 0.5 or (1 - usual) * current.rows >= MIN_EXPECTED_VALUES):
        return ColumnChange("went_null", name, evidence)
    return ColumnChange("more_nulls", name, evidence) if now - highest >= MIN_NULL_RISE else None


def _null_rate(profile: Profile, name: str) -> float | None:
    column = profile.columns.get(name)
    return column.nulls / profile.rows if column and column.nulls is not None and profile.rows else None


def _rescale_factor(before: Sequence[Summary], now: Summary) -> float | None:
    """Finds the factor of a change of unit. Growth, and a column that holds the batch's own date, give None."""
    sizes = sorted(summary.magnitude for summary in before if summary.magnitude is not None)
    if not sizes or now.magnitude is None:
        return None
    beyond = max(now.magnitude - sizes[-1], sizes[0] - now.magnitude)
    is_power_of_ten = round(beyond) >= 2 and abs(beyond - round(beyond)) < 0.002
    if beyond <= sizes[-1] - sizes[0] or (now.distinct == 1 and not is_power_of_ten):
        return None
    factors = sorted(filter(None, (_factor_between(summary, now) for summary in before)))
    if 2 * len(factors) < len(sizes):
        return None
    factor = factors[len(factors) // 2]
    size = max(factor, 1 / factor)
    return factor if size >= LARGE_FACTOR or any(abs(size / unit - 1) < 0.03 for unit in UNIT_FACTORS) else None


def _grew_with_table(now: Summary, factor: float, before: Profile, after: Profile) -> bool:
    """Says whether the column grew with its table, as an id or a running total does."""
    growth = (after.rows or 1) / (before.rows or 1)
    return now.distinct > 0.9 * now.sampled and 0.7 < factor / growth < 1.4


def _new_categories(name: str, before: Sequence[Summary], now: Summary) -> ColumnChange | None:
    unseen = [set(_categories_new_in(summary, now)) for summary in before]
    new = [value for value in now.categories if all(value in values for values in unseen)]
    evidence = f"{name} has values that training never saw: {listed(map(quoted, new))}"
    return ColumnChange("new_categories", name, evidence) if new else None


def _drift(name: str, before: Sequence[Summary], now: Summary) -> ColumnChange | None:
    if not all(_drift_between(summary, now) for summary in reversed(before)):
        return None
    return ColumnChange("drifted", name, f"{name} {_drift_between(before[-1], now)}")


def _factor_between(before: Summary, after: Summary) -> float | None:
    """Finds the factor by which a column's numbers were multiplied. A small one must fit them more closely."""
    if before.magnitude is None or after.magnitude is None:
        return None
    digits = min(max(after.magnitude - before.magnitude, -300), 300)
    factor, size = float(10**digits), 10 ** abs(digits)
    wide, narrow = sorted((before.magnitude_spread, after.magnitude_spread), reverse=True)
    # In a column that is mostly zeros, one large value moves the magnitude all alone.
    not_zero = min(summary.sampled - summary.blanks for summary in (before, after))
    if size < MIN_FACTOR or abs(digits) * not_zero**0.5 < 5 * wide:
        return None
    same_spread = wide <= 1.5 * narrow + 0.02
    if not before.quantiles or not after.quantiles:
        return factor if same_spread and size >= LARGE_FACTOR else None
    # The factor is an estimate, so whole numbers don't line up exactly: compare sizes, and not ranks.
    old, new = np.array(before.quantiles), np.array(after.quantiles) / factor
    if _is_shift(old, new, factor):
        return None
    errors = np.abs(new - old)
    if size < LARGE_FACTOR:
        explained = same_spread and errors.mean() <= 0.2 * np.abs(old - np.median(old)).mean()
    else:
        explained = size >= HUGE_FACTOR or (same_spread and np.median(errors) <= 0.25 * np.abs(old).mean())
    return factor if explained else None


def _is_shift(old: np.ndarray, unscaled: np.ndarray, factor: float) -> bool:
    """Says whether the numbers moved and kept their range, as later ids do. A new unit stretches the range too."""
    was, now = np.ptp(old), np.ptp(unscaled)
    return bool(now * factor**0.5 < was if factor > 1 else now * factor**0.5 > was > 0)


def _drift_between(before: Summary, after: Summary) -> str | None:
    """Words a large change in a column's values that is beyond chance, as a clause to follow the column's name."""
    if after.distinct == 1 and (1 - before.commonest / before.sampled) * after.sampled >= MIN_EXPECTED_VALUES:
        return "now has the same value in every row"
    sampled = np.array(1 / (1 / before.sampled + 1 / after.sampled))
    if before.quantiles and after.quantiles:
        distance = quantile_distance(np.array(before.quantiles), np.array(after.quantiles))
        return shifted(before, after) if distance > max(MIN_DISTANCE, 7 * float(quantile_noise(sampled))) else None
    if before.buckets and after.buckets:
        old, new = np.array(before.buckets) / before.sampled, np.array(after.buckets) / after.sampled
        chance = divergence_by_chance((old + new > 0).sum() + 3.0, sampled)
        return remixed(before, after) if jensen_shannon(old, new) > MIN_DISTANCE**2 + 2 * chance else None
    return None


def _categories_new_in(before: Summary, after: Summary) -> list[str]:
    """Lists the new values, commonest first. One that `before` may have left unnamed must now be far commoner."""
    if not before.categories:
        return []
    hidden = np.array(most_unnamed(before) / before.sampled * after.sampled)
    unseen = {value: count for value, count in after.categories.items() if value not in before.categories}
    return [value for value, count in unseen.items() if too_common_to_be_unnamed(np.array(count), hidden)]
