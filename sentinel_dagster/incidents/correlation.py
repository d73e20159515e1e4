"""Decides whether a failure upstream plausibly caused one downstream."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import Literal

from ..records.alerts.incident import Failure
from ..records.settings.checks import CHECK_PREFIX, check_named
from .check_event import LATE

WINDOW = timedelta(hours=6)
"""How long after its cause a symptom may show."""
CHECK_LAG = timedelta(minutes=15)
"""How long before its cause a symptom may show, since checks run in no fixed order."""

Partitions = frozenset[str] | None
"""Some partition keys, or None for the whole asset."""
Reach = Callable[[str, Partitions], Mapping[str, Partitions]]
"""A function from some partitions of an asset to the partitions that read them, for each asset downstream."""
SameLaunch = Callable[[str | None, str | None], bool]
"""A function that says whether two run ids belong to one run, its re-executions, or one backfill."""

Kind = Literal["data", "late", "execution", "unmeasured"]


def kind_of(failure: Failure) -> Kind:
    if failure.latest.unmeasured:
        return "unmeasured"
    if failure.check == CHECK_PREFIX + LATE:
        return "late"
    return check.kind if (check := check_named(failure.check)) else "data"


def explains(cause: Failure, symptom: Failure, reach: Reach, same_launch: SameLaunch) -> bool:
    """Says whether `cause`, on an asset upstream of `symptom`, plausibly led to it."""

    def close(seen_at: datetime) -> bool:
        soon = -CHECK_LAG <= symptom.latest.seen_at - seen_at <= WINDOW
        return soon or same_launch(cause.latest.run_id, symptom.latest.run_id)

    if kind_of(cause) == "late":
        starved = kind_of(symptom) == "late" or symptom.check == f"{CHECK_PREFIX}volume"
        return starved and not cause.ending
    # Bad data can also block a step or slow it down. A slow or unmeasured step harms no data.
    if kind_of(cause) not in ("data", kind_of(symptom)):
        return False
    if cause.latest.partition is None:
        return not cause.ending and close(cause.latest.seen_at)
    suspects = frozenset(key for key, seen_at in cause.flagged.items() if close(seen_at))
    if not suspects:
        return False
    reached = reach(cause.asset, suspects).get(symptom.asset, frozenset())
    if reached is None:
        return True
    return bool(reached) if symptom.latest.partition is None else not reached.isdisjoint(symptom.flagged)


def same_run(one: str | None, other: str | None) -> bool:
    return one is not None and one == other
