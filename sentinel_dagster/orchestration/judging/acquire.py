"""The first stage of the path: finds a batch by its identity, and pairs it with a fresh measurement if there is one.

A batch's identity is its asset, its partition, and the materialization or observation that made it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import filterfalse, islice
from typing import Any, Literal

import dagster as dg

from ...records.batch import Batch
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.stored import UnreadableRecord
from ...records.unmeasured import unmeasured
from ..definitions.partitions import start_of, timeline_of
from ..definitions.project import Project
from ..internals import narrowed
from ..store.backups import backed_up_id
from ..store.batches import assemble, bare_batch, batch_of
from ..store.events import in_partition, newest_first
from ..store.materializations import MAX_SEARCHED, latest_materialization
from ..store.recent import last_written
from ..store.reported import is_reused

POSTPONED = "postponed"
"""The rule of a finding that stands in until its table can be measured."""


@dataclass(frozen=True)
class Measurement:
    """A table's profile, as it was just taken."""

    profile: Profile
    revisit: Callable[[Callable[[Any], Batch]], Batch] | None = None
    """A function that calls another with the table, so that the suspect rows can be found after a failure."""
    policy: Policy | None = None
    """The policy that the table was measured with, if dbt or dlt added a key or a partition column to the asset's."""
    postponed: Literal["unchecked", "unknown"] | None = None
    """The status of the table's checks until it is read again later, if it could not be read now."""


@dataclass(frozen=True)
class Acquired:
    """A batch that is ready to be settled."""

    stored: Batch
    """The batch as the asset's history holds it so far."""
    materialization: dg.EventLogRecord | None = None
    measurement: Measurement | None = None
    """The fresh profile, with which the batch is judged anew. Without one, its stored findings stand."""

    @property
    def is_postponed(self) -> bool:
        return any(finding.rule == POSTPONED for finding in self.stored.findings)

    def is_judged(self, check: str) -> bool:
        """Says whether the history holds a check's final findings for this batch."""
        return any(finding.check == check and finding.rule != POSTPONED for finding in self.stored.findings)


def acquire(
    instance: dg.DagsterInstance, project: Project, asset: str, partition: str | None, event: dg.EventLogRecord | None
) -> Acquired:
    """Gives the batch that a materialization made or, with no materialization, a new and empty batch."""
    return Acquired(stored_batch(instance, project, asset, partition, event), event)


def acquire_latest(instance: dg.DagsterInstance, project: Project, asset: str, partition: str | None) -> Acquired:
    """Gives the newest batch of an asset or a partition. That of an external asset may be an observation."""
    event = latest_materialization(instance, project.key(asset), partition)
    observed = [] if asset in project.definitions else last_written(instance, project.key(asset), partition, 1)
    return Acquired(observed[0], event) if observed else acquire(instance, project, asset, partition, event)


def stored_batch(
    instance: dg.DagsterInstance, project: Project, asset: str, partition: str | None, event: dg.EventLogRecord | None
) -> Batch:
    """Reads a materialization's batch, with whatever was found in it or accepted so far."""
    partitions, events = project.specs[asset].partitions_def, in_partition(project.key(asset), partition)
    if event is None:
        at = start_of(partitions, partition) or datetime.now(UTC)
        return Batch(at=at, profile=Profile(), partition=partition, has_results=asset not in project.undeclared)
    if is_reused(event):  # dbt left the table as an earlier run wrote it.
        earlier = newest_first(instance.fetch_materializations, narrowed(events, before_storage_id=event.storage_id))
        written = next(filterfalse(is_reused, islice(earlier, MAX_SEARCHED)), None)
        return stored_batch(instance, project, asset, partition, written)
    timeline = timeline_of(partitions, partition)
    try:
        batch_of(event)
    except UnreadableRecord as error:
        profile = unmeasured(f"The table could not be judged: {error}.")
        return bare_batch(event, timeline).model_copy(update={"profile": profile})
    later = newest_first(instance.fetch_observations, narrowed(events, after_storage_id=event.storage_id))
    own = (each for each in islice(later, MAX_SEARCHED) if backed_up_id(each) in (None, event.storage_id))
    return assemble([event, *own], timeline)[0][0]
