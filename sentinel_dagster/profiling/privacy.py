"""Applies a policy's `private` to a profile that a user measured, perhaps under another policy."""

from ..records.columns import private_columns
from ..records.profile import ColumnProfile, Profile
from ..records.settings.policy import Policy

_WITHHELD = "It could not be measured. The reason may quote a private value, so only the profile that was given has it."


def without_private(profile: Profile, policy: Policy) -> Profile:
    """Gives the profile less all that may hold a value of a private column."""
    if not policy.private:
        return profile
    segment_by = profile.segment_by or ""
    names = [*profile.columns, segment_by]
    hidden, _ = private_columns(policy.private_names(names), names)
    own = {name for name, metric in policy.metrics.items() if profile.metric_sql.get(name) == metric.sql}
    update: dict[str, object] = {
        "columns": {name: _column(each, name in hidden) for name, each in profile.columns.items()},
        "problems": dict.fromkeys(profile.problems, _WITHHELD),
        "metrics": {name: value for name, value in profile.metrics.items() if name in own},
        "metric_problems": {name: f"{name} could not be measured." for name in profile.metric_problems},
    }
    if profile.watermark and profile.watermark.column in hidden:
        update["watermark"] = None
    if segment_by in hidden:
        update |= {"segment_by": None, "segments": {}, "segments_left_out": 0}
    return profile.model_copy(update=update)


def _column(column: ColumnProfile, is_private: bool) -> ColumnProfile:
    if is_private:
        return ColumnProfile(type=column.type, nulls=column.nulls, infinite=column.infinite)
    return column.model_copy(update={"problem": column.problem and _WITHHELD})
