"""Decides whether a failure upstream plausibly caused one downstream."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from ..records.alerts.incident import Failure
from ..records.finding import Finding
from ..records.settings.checks import CHECK_PREFIX, check_named
from .check_event import LATE
from .faults import ColumnReach, can_cause

WINDOW = timedelta(hours=6)
"""How long after its cause a symptom may show, unless it is in the first batch that read the bad data."""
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


def same_run(one: str | None, other: str | None) -> bool:
    return one is not None and one == other


@dataclass(frozen=True)
class Causality:
    """Tells a cause from a coincidence by the kind of fault, by partition and by time."""

    reach: Reach
    column_reach: ColumnReach
    same_launch: SameLaunch

    def explains(self, cause: Failure, above: str, symptom: Failure, finding: Finding) -> bool:
        """Says whether a failure plausibly led to one finding of another.

        `above` is the asset from which the bad data flows: the one at which `cause` was seen, or the one it blames.
        """
        if kind_of(cause) == "late":
            starved = kind_of(symptom) == "late" or symptom.check == f"{CHECK_PREFIX}volume"
            return starved and not cause.ending
        # Bad data can also block a step or slow it down. A slow or unmeasured step harms no data.
        if kind_of(cause) not in ("data", kind_of(symptom)):
            return False
        is_earlier = above == cause.asset and 0 < (symptom.latest.storage_id or 0) < (cause.storage_id or 0)
        if is_earlier and not self.same_launch(cause.latest.run_id, symptom.latest.run_id):
            return False
        if cause.latest.partition is None or above != cause.asset:
            was_read = not cause.ending and self._is_timely(cause, cause.latest.seen_at, symptom)
        else:
            was_read = self._reads_flagged_partition(cause, symptom)
        return was_read and (kind_of(cause) != "data" or can_cause(cause, above, symptom, finding, self.column_reach))

    def _reads_flagged_partition(self, cause: Failure, symptom: Failure) -> bool:
        def reached(partitions: frozenset[str]) -> Partitions:
            reach = self.reach(cause.asset, partitions) if partitions else {}
            return reach.get(symptom.asset, None if symptom.blamed in reach else frozenset())

        is_new_partition = symptom.latest.partition is not None and symptom.latest.previous_id is None
        if is_new_partition and not (reached(frozenset(cause.flagged)) or frozenset()).isdisjoint(symptom.flagged):
            return True
        hit = reached(frozenset(key for key, at in cause.flagged.items() if self._is_timely(cause, at, symptom)))
        if hit is None:
            return True
        return bool(hit) if symptom.latest.partition is None else not hit.isdisjoint(symptom.flagged)

    def _is_timely(self, cause: Failure, seen_at: datetime, symptom: Failure) -> bool:
        """Says whether a symptom came soon after its cause, in the same launch, or in the first batch since."""
        delay, previous = symptom.latest.seen_at - seen_at, symptom.latest.previous_id
        is_first = 0 < (previous or 0) < (cause.storage_id or 0)
        soon = delay >= -CHECK_LAG and (delay <= WINDOW or is_first)
        return soon or self.same_launch(cause.latest.run_id, symptom.latest.run_id)
