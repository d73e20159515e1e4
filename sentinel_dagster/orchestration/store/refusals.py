"""Carries on where an instance refuses one of Dagster's private readers, as Dagster+ may, and says so once."""

from collections.abc import Callable
from typing import TypeVar

import dagster as dg

from .events import in_partition
from .notices import EVERY_LOCATION, Notice, post_notice
from .reserved import STATE, reserved_observation

T = TypeVar("T")

LOST = {
    "the logs of runs": (
        "Other tools' checks and dbt's data tests raise no alert, a catch-up run that fails is not repeated, and our "
        "checks get no result where a run never wrote their asset."
    ),
    "the events outside runs": "Checks that are reported outside a run raise no alert, and a wipe ends no incident.",
    "the times of steps": "An asset's run time is judged only where dbt or Sling reports it.",
}
"""What can't be done without each kind of record, since no public method reads it."""


def unless_refused(instance: dg.DagsterInstance, read: Callable[[], T], records: str | None = None) -> T | None:
    """Gives what a private reader returns, or None if it is refused. `records` names the loss in `LOST`, if any.

    An instance may refuse with any error. So a refusal is told from an outage, which is raised, by a public reader
    that works between two failures.
    """
    try:
        return read()
    except dg.DagsterEventLogInvalidForRun:
        raise
    except Exception:
        mark = f"refused {records}".replace(" ", "-")
        was_said = bool(instance.fetch_observations(in_partition(STATE, mark), limit=1).records)
    try:
        return read()
    except Exception as error:
        if records and not was_said:
            text = f"{LOST[records]} Everything else works as usual. The error was {type(error).__name__}."
            title = f"This Dagster instance doesn't let us read {records}"
            post_notice(instance, Notice(key=mark, asset=EVERY_LOCATION, title=title, text=text))
            instance.report_runless_asset_event(reserved_observation(STATE, {}, news=f"{title}.", partition=mark))
        return None
