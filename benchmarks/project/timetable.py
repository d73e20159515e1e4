"""The project's ordinary life: its loads, its builds and the team's harmless work. None of it should reach anyone."""

from dataclasses import dataclass
from datetime import time


@dataclass(frozen=True)
class Edit:
    """A deploy that replaces some text in one file of the dbt project."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Build:
    """One `dbt build`, of the whole project unless it names models."""

    at: time
    models: tuple[str, ...] = ()
    full_refresh: bool = False
    schedule: str | None = None
    """The name of the schedule that launches it, or None if a person does."""


@dataclass(frozen=True)
class Shift:
    """The part of a day from one source's load until the next load."""

    source: str
    loads_at: time
    builds: tuple[Build, ...]
    idle_ticks: tuple[time, ...]
    """When the sensors look, apart from the minutes after a build."""
    deploy: Edit | None = None


RERUN_DAY, FULL_REFRESH_DAY = 4, 7
DEPLOYS = {
    # A refactoring, which changes the compiled SQL of a staging view and none of its values.
    6: Edit(
        "macros/net_amount.sql",
        "round({{ cents }} * (100 - {{ discount_percent }}) / 10000, 2)",
        "round((100 * {{ cents }} - {{ discount_percent }} * {{ cents }}) / 10000, 2)",
    ),
    9: Edit("models/dim_customers.sql", "c.signed_up_at,", "c.signed_up_at, c.seats >= 10 as is_large,"),
}


def shifts(day: int) -> tuple[Shift, Shift]:
    """Lists a day's shifts. At night, usage is built while billing still lacks yesterday's new customers."""
    usage = Build(time(3), ("stg_usage", "fct_usage"), schedule="usage")
    builds = [Build(time(6), full_refresh=day == FULL_REFRESH_DAY, schedule="everything")]
    if day == RERUN_DAY:
        builds.append(Build(time(10, 30)))
    return (
        Shift("app", time(2), (usage,), (time(4, 45),)),
        Shift("billing", time(5), tuple(builds), (time(13), time(13, 5), time(22)), DEPLOYS.get(day)),
    )
