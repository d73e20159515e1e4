"""Reads an asset's newest batches, whatever partitions they belong to."""

import heapq
from itertools import islice

import dagster as dg

from ...records.batch import DETAILED_BATCHES, Batch
from ...records.coverage import extent_of
from ...records.profile import Profile
from ...records.settings.policy import Policy
from .batches import assemble
from .events import SEED, SEED_PARTITION, in_partition, metadata_of, newest_first

MAX_UNSCANNED = 10
"""How many batches are searched for the last one whose table was scanned."""


def last_written(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None, limit: int) -> list[Batch]:
    """Reads so many of the batches that were written last, the newest first."""
    records, page = in_partition(key, partition), min(limit + 1, 1000)
    sources = [
        newest_first(fetch, records, page) for fetch in (instance.fetch_materializations, instance.fetch_observations)
    ]
    if partition is not None:
        sources.append(newest_first(instance.fetch_observations, in_partition(key, SEED_PARTITION)))
    stream = heapq.merge(*sources, key=lambda event: -event.storage_id)
    # A judgement follows its batch, so reading newest first has met it by the time that it meets the batch.
    events: list[dg.EventLogRecord] = []
    batches: list[Batch] = []
    while len(batches) < limit and (more := list(islice(stream, max(2 * limit, len(events))))):
        events += more
        batches = [batch for batch in _distinct_batches(events) if partition in (None, batch.partition)]
    if partition is not None:  # A judged run has its partition's time, which is before that of an older, unjudged one.
        seeds = _seeds(events)
        batches.sort(key=lambda batch: 0 if batch.storage_id in seeds else batch.storage_id or 0, reverse=True)
    return batches[:limit]


def _seeds(events: list[dg.EventLogRecord]) -> set[int]:
    return {event.storage_id for event in events if SEED in metadata_of(event)}


def is_failing(instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None) -> bool:
    """Says whether the last batch that was scanned, or any since, has an anomaly that opens an incident."""
    for limit in (2, MAX_UNSCANNED):  # The newest may be the one that is about to be measured.
        for batch in last_written(instance, key, partition, limit):
            if any(each.status == "fail" and each.severity != "LOW" for each in batch.findings):
                return True
            if batch.findings and extent_of(batch.profile) == "full":
                return False
    return False


def last_scanned(instance: dg.DagsterInstance, key: dg.AssetKey) -> Batch | None:
    """Gives an asset's newest batch whose rows were read and judged, if that is among its last few."""
    batches = last_written(instance, key, None, MAX_UNSCANNED)
    return next((batch for batch in batches if batch.findings and extent_of(batch.profile) == "full"), None)


def measuring_policy(instance: dg.DagsterInstance, spec: dg.AssetSpec, policy: Policy) -> Policy:
    """Gives the policy with the last profile of an unpartitioned table, which tells its time column and new rows."""
    return guided_by(None if spec.partitions_def else last_profile(instance, spec.key), spec, policy)


def guided_by(last: Profile | None, spec: dg.AssetSpec, policy: Policy) -> Policy:
    """Gives the policy with what an asset's last profile can tell about its next."""
    if spec.partitions_def is None:
        return policy.after(last)
    # A partition is compared with other partitions. It needs no periods, and shares only their keys.
    keys = last and Profile(keys=last.keys)
    return policy.model_copy(update={"time_column": False}).after(keys)


def last_profile(instance: dg.DagsterInstance, key: dg.AssetKey) -> Profile | None:
    """Gives an asset's last profile that knows of its times, its keys or its references."""
    # The newest may be that of the materialization which is about to be measured.
    profiles = [batch.profile for batch in last_written(instance, key, None, 2)]
    if any(each.scanned_today for each in profiles):
        profiles = [batch.profile for batch in last_written(instance, key, None, DETAILED_BATCHES)]
    elif not any(map(_can_guide, profiles)) and any(map(_is_gap, profiles)):
        profiles = [batch.profile for batch in last_written(instance, key, None, MAX_UNSCANNED)]
    return next(filter(_can_guide, profiles), None)


def _is_gap(profile: Profile) -> bool:
    """Says whether a table was empty, unreadable or over a daily limit, which must not erase what was learned."""
    return profile.rows == 0 or bool(profile.problems or (profile.not_scanned and not profile.not_scanned.remedy))


def _can_guide(profile: Profile) -> bool:
    is_timed = profile.periods or any(column.times for column in profile.columns.values())
    return bool(is_timed) or profile.keys is not None or profile.references is not None


def _distinct_batches(events: list[dg.EventLogRecord]) -> list[Batch]:
    """Lists the batches in some events, newest first, less those that a rerun or a real run has replaced."""
    seeds = _seeds(events)
    batches = sorted(assemble(events)[0], key=lambda batch: batch.storage_id not in seeds)
    days_run = {batch.partition for batch in batches if batch.storage_id not in seeds}
    distinct = {
        (batch.partition, batch.at): batch
        for batch in batches
        if batch.storage_id not in seeds or batch.at.date().isoformat() not in days_run
    }
    return sorted(distinct.values(), key=lambda batch: (batch.at, batch.storage_id), reverse=True)
