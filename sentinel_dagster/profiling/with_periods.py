"""Adds its periods to a table's profile, once the profile has shown which columns are private."""

from dataclasses import replace

import polars as pl

from ..records.errors import TryLater, Unmeasurable, safe_cause
from ..records.periods import Periods
from ..records.profile import Profile
from .measurements import Measurements
from .periods.building import periods_of
from .periods.planning import chosen_plan, previous_periods, why_unusable
from .periods.tally import FUTURE, UNDATED


def with_periods(profile: Profile, part: Measurements) -> Profile:
    """Gives the profile with its periods, or with a note if its time column can't be used."""
    if part.catalog:
        return profile
    private = {name for name, column in profile.columns.items() if getattr(column, "private", None)}
    scope = replace(part.scope, private={*part.scope.private, *private})
    column, plan = scope.policy.time_column, None
    try:
        if part.rows and (problem := why_unusable(scope, part.types)):
            raise Unmeasurable(problem)
        if (plan := chosen_plan(scope, part.types, part.sample, part.rows)) is None:
            return profile
        column, tally = plan.column, next((each for each in part.tallies if each.covers(plan)), None)
        if tally is None and part.group is None:  # A stream has passed, so its next batch gets the better plan.
            tally = next((each for each in part.tallies if each.plan.column == plan.column), None)
            plan = tally.narrowed(plan) if tally else plan
        if (tally := tally or (part.group and part.group(plan))) is None:
            return profile
        if tally.rows[UNDATED] > part.rows / 2 or tally.rows[UNDATED] + tally.rows[FUTURE] == part.rows:
            raise Unmeasurable("most of its values are null, no times, in the future or over thirty years old")
        periods = periods_of(tally, plan, part.sample, previous_periods(scope))
    except TryLater:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        why = str(error) if isinstance(error, Unmeasurable) else safe_cause(error, scope.policy)
        subject = f"The time column {column!r}" if column else "Its time column"
        note = f"{subject} can't be used, so the table is judged whole: {why.rstrip('.')}."
        return profile.model_copy(update={"notes": (*profile.notes, note)})
    return _with_exact_ends(profile, periods) if periods else profile


def _with_exact_ends(profile: Profile, periods: Periods) -> Profile:
    """Also puts the exact newest times in place of the sample's, which may lack a table's newest rows."""
    columns = dict(profile.columns)
    for name, newest in ((periods.column, periods.newest), (periods.load_column or "", periods.newest_load)):
        if newest and (column := columns.get(name)) and column.type != "text" and column.times and column.times.seconds:
            *earlier, sampled = column.times.seconds
            times = column.times.model_copy(update={"seconds": (*earlier, max(sampled, newest))})
            columns[name] = column.model_copy(update={"times": times})
    return profile.model_copy(update={"periods": periods, "columns": columns})
