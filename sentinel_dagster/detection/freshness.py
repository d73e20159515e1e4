"""Judges the age of a table's newest row against the limit that a policy or a dbt source declares."""

from datetime import UTC, datetime

from ..records.columns import find_column
from ..records.finding import Finding, Severity
from ..records.profile import Profile
from ..records.settings.policy import Policy
from ..records.wording import lasting
from .findings import failed, passed


def judge_age(profile: Profile, policy: Policy, at: datetime) -> list[Finding]:
    """Gives one finding if the policy has `max_age_hours` and the table has rows. A time with no zone is in UTC."""
    if policy.max_age_hours is None or profile.rows == 0:
        return []
    name, newest = _newest(profile, policy.loaded_at)
    if newest is None:
        what = f"the newest time in {name}" if name else "a time column. Name one with loaded_at"
        return [Finding.unknown("volume", f"max_age_hours was not checked, because this batch lacks {what}.")]
    age, most = max(at.timestamp() - newest, 0), policy.max_age_hours * 3600
    moment = datetime.fromtimestamp(min(max(newest, 0), at.timestamp()), UTC)
    seen = f"The newest {name} is {moment:%Y-%m-%d %H:%M}, {lasting(age)} ago"
    fields = {"norm": f"the policy allows at most {lasting(most)}", "metric": "age_hours"}
    numbers = {"value": round(age / 3600, 2), "high": policy.max_age_hours}
    if age <= most:
        return [passed("volume", "max_age", seen, **fields, **numbers)]
    return [failed("volume", "max_age", Severity.HIGH, seen, periods=(moment.date(), at.date()), **fields, **numbers)]


def _newest(profile: Profile, declared: str | None) -> tuple[str | None, int | None]:
    periods = profile.periods
    exact = {periods.load_column: periods.newest_load, periods.column: periods.newest} if periods else {}
    found = (periods.load_column or periods.column) if periods else None
    name = (find_column(declared, profile.columns) or declared) if declared else found
    if name is not None and name in exact:
        return name, exact[name]
    times = column.times if (column := profile.columns.get(name or "")) else None
    return name, times.seconds[-1] if times and times.seconds else None
