"""Decides which columns of a profile are private, and removes their values from it."""

from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

from ..records.columns import covers, private_columns
from ..records.errors import without_values
from ..records.personal import is_card_number, is_phone_number
from ..records.private import Private, guess_from_name, guess_from_text
from ..records.profile import ColumnProfile, Profile
from ..records.settings.policy import Policy
from ..records.summary import Summary

if TYPE_CHECKING:
    import polars as pl

PROBED_VALUES = 60
MIN_PERSONAL_SHARE = 0.05
"""Of the probed values. Rarer ones count only where they repeat, since only then could they be stored."""
_WITHHELD = "It could not be measured. The reason may quote a private value, so only the profile that was given has it."


def guess_from_sample(values: "pl.Series", summary: Summary | None) -> Private | None:
    """Takes a column as private if evenly spaced values of its sample, which has no nulls, look personal."""
    if summary is None or (summary.length is None and (summary.magnitude or 0) + 5 * summary.magnitude_spread < 9):
        return None
    probed = values.gather_every(1 + len(values) // PROBED_VALUES).to_list()
    if isinstance(probed[0], str):
        return guess_from_text(Counter(probed), len(probed), fewest=MIN_PERSONAL_SHARE * len(probed))
    numbers = [f"{value:.0f}" for value in probed if value >= 1e9 and value % 1 == 0]
    # One long number in ten has a card's checksum by chance. Telephone numbers differ from amounts by repeating.
    if numbers and sum(map(is_card_number, numbers)) >= 0.8 * len(numbers):
        return Private(by="values", kind="card numbers")
    if sum(map(is_phone_number, numbers)) >= 0.8 * len(probed) and 2 * summary.distinct <= summary.sampled:
        return Private(by="values", kind="phone numbers")
    return None


def hide_private_columns(profile: Profile, policy: Policy, declared: Collection[str]) -> Profile:
    """Removes the values of the `declared` columns, of those that dbt marks, and of those that look personal."""

    def protected(name: str, column: ColumnProfile, inherited: Private | None) -> ColumnProfile:
        marked = (Private(by="dbt", kind=mark) for each, mark in policy.marked.items() if covers(each, name))
        if name in declared or (inherited and inherited.by == "policy"):
            private: Private | None = Private(by="policy")
        elif policy.is_public(name):
            private = None
        else:
            private = next(marked, inherited) or guess_from_name(name, column.type) or column.guess_from_values(name)
        if column.fields:
            fields = {path: protected(f"{name}.{path}", field, private) for path, field in column.fields.items()}
            column = column.model_copy(update={"fields": fields})
        if private:
            return column.without_values(private)
        return column.model_copy(update={"private": None}) if column.private else column

    columns = {name: protected(name, column, None) for name, column in profile.columns.items()}
    timed = profile.watermark and columns.get(profile.watermark.column)
    watermark = None if timed and timed.private else profile.watermark
    return profile.model_copy(update={"columns": columns, "watermark": watermark})


def without_private(profile: Profile, policy: Policy) -> Profile:
    """Removes what may be private from a profile that a user measured, perhaps under another policy."""
    segment_by = profile.segment_by or ""
    names = [*profile.columns, segment_by]
    declared, _ = private_columns(policy.private_names(names), names)
    profile = hide_private_columns(profile, policy, declared)

    def safe(problem: str) -> str:
        return _WITHHELD if policy.private else without_values(problem)

    update: dict[str, object] = {
        "columns": {
            name: column.model_copy(update={"problem": safe(column.problem)}) if column.problem else column
            for name, column in profile.columns.items()
        },
        "problems": {check: safe(problem) for check, problem in profile.problems.items()},
        "metric_problems": {name: safe(problem) for name, problem in profile.metric_problems.items()},
    }
    if policy.private:
        own = {name for name, metric in policy.metrics.items() if profile.metric_sql.get(name) == metric.sql}
        update["metrics"] = {name: value for name, value in profile.metrics.items() if name in own}
    if profile.periods and any(
        profile.columns[name].private for name in profile.periods.value_columns & {*profile.columns}
    ):
        update["periods"] = None
    if segment_by in declared:
        update |= {"segment_by": None, "segments": {}, "segments_left_out": 0}
    return profile.model_copy(update=update)
