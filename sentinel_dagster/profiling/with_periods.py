"""Adds its periods to a table's profile, once the profile has shown which columns are private."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from ..records.errors import TryLater, Unmeasurable, safe_cause
from ..records.periods import Periods
from ..records.profile import Profile
from ..records.wording import listed
from .measurements import Measurements
from .periods.building import periods_of
from .periods.planning import chosen_plan, previous_periods, why_unusable
from .periods.tally import FUTURE, UNDATED, Plan, Tally
from .periods.turns import with_older_periods
from .scope import Scope


def profile_with_periods(whole: Measurements, profile_of: Callable[[Measurements], Profile]) -> Profile:
    """Gives a table's profile with its periods, or with a note if its time column can't be used."""
    profile, part = _with_newest(profile_of(whole), whole.newest), whole.recent or whole
    if not part.rows:
        return profile
    columns = (profile if part is whole else profile_of(part)).columns
    private = {name for name, column in columns.items() if column.private}
    scope = replace(part.scope, private={*part.scope.private, *private})
    column = scope.policy.time_column
    try:
        if problem := why_unusable(scope, part.types):
            raise Unmeasurable(problem)
        if (plan := chosen_plan(scope, part.types, part.sample, part.rows, part.window and part.window[:2])) is None:
            return profile
        column = plan.column
        periods = _periods(part, scope, plan)
    except TryLater:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        why = str(error) if isinstance(error, Unmeasurable) else safe_cause(error, scope.policy)
        subject = f"The time column {column!r}" if column else "Its time column"
        note = f"{subject} can't be used, so the table is judged whole: {why.rstrip('.')}."
        return profile.model_copy(update={"notes": (*profile.notes, note)})
    if periods is None:
        return profile
    newest = {periods.load_column or "": periods.newest_load or 0, periods.column: periods.newest}
    return _with_newest(profile, newest).model_copy(
        update={"periods": periods, "notes": (*profile.notes, *_left_out(periods, plan, scope))}
    )


def _left_out(periods: Periods, plan: Plan, scope: Scope) -> list[str]:
    """Gives the note that names what a wide table's periods have no room for."""
    counted, summed = periods.nulls, (periods.details.pooled or periods.table).sums
    missing = {
        "the nulls": [name for name in scope.measured if name not in counted and name != periods.column],
        "the older nulls": list(periods.details.recent_nulls),
        "the sums": [name for name in (*plan.measures, *plan.more_measures) if name not in summed],
    }
    named = "; ".join(f"{what} of {listed(names, most=3)}" for what, names in missing.items() if names)
    return [f"In so wide a table, these are judged only as a whole: {named}."] if named else []


def _periods(part: Measurements, scope: Scope, plan: Plan) -> Periods | None:
    if (tally := _tally_for(part, plan)) is None:
        return None
    if tally.rows[UNDATED] > part.rows / 2 or tally.rows[UNDATED] + tally.rows[FUTURE] == part.rows:
        raise Unmeasurable("most of its values are null, no times, in the future or over thirty years old")
    plan, previous = tally.narrowed(plan), previous_periods(scope)
    periods = periods_of(tally, plan, part.sample, previous, in_depth=scope.policy.hints.in_depth)
    if periods and part.window:
        return with_older_periods(periods, plan, part.window, previous) if periods.grain == "day" else None
    return periods


def _tally_for(part: Measurements, plan: Plan) -> Tally | None:
    """Reads the table again only if the counts were grouped otherwise. A stream has passed, and gives what it has."""
    tally = next((each for each in part.tallies if each.plan.column == plan.column), None)
    return part.group(plan) if part.group and not (tally and tally.narrowed(plan) == plan) else tally


def _with_newest(profile: Profile, newest: Mapping[str, float]) -> Profile:
    """Puts the exact newest times in place of the sample's, which may lack a table's newest rows."""
    columns = dict(profile.columns)
    for name, seconds in newest.items():
        if (column := columns.get(name)) and column.type != "text" and column.times and column.times.seconds:
            *earlier, sampled = column.times.seconds
            times = column.times.model_copy(update={"seconds": (*earlier, int(max(sampled, seconds)))})
            columns[name] = column.model_copy(update={"times": times})
    return profile.model_copy(update={"columns": columns})
