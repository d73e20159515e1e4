"""Puts batches together from an asset's events."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from ...records.batch import Batch, Seed
from ...records.judgement import Judgement
from ...records.profile import Profile
from ...records.stored import UnreadableRecord
from ..definitions.partitions import Timeline
from .events import JUDGEMENT, PARTITION_ROW_COUNT, PROFILE, SEED, metadata_of, stored_in, time_of
from .reported import reported_profile


def batch_of(event: dg.EventLogRecord, timeline: Timeline | None = None) -> Batch:
    """The batch as its own event tells it, with an empty profile if it has none. Raises `UnreadableRecord`."""
    profile = stored_in(event, PROFILE, Profile) or reported_profile(metadata_of(event)) or Profile()
    return bare_batch(event, timeline).model_copy(update={"profile": profile})


def bare_batch(event: dg.EventLogRecord, timeline: Timeline | None) -> Batch:
    seed = stored_in(event, SEED, Seed)
    partition = seed.partition if seed else event.partition_key
    at = (seed and _seeded_time(seed, timeline)) or time_of(event)
    start = timeline.start_of(partition) if timeline and partition else None
    return Batch(
        at=start or at, profile=Profile(), partition=partition, run_id=event.run_id or None, storage_id=event.storage_id
    )


def assemble(
    events: Iterable[dg.EventLogRecord], timeline: Timeline | None = None, known: Iterable[Batch] = ()
) -> tuple[list[Batch], list[str]]:
    """Every batch with its findings, in the order written, and why any records could not be read."""
    batches = {batch.storage_id: batch for batch in known}
    unreadable = []
    ordered = sorted(events, key=lambda event: event.storage_id)
    for event in ordered:
        try:
            judgement = stored_in(event, JUDGEMENT, Judgement)
            if _is_batch(event, judgement):
                batches[event.storage_id] = batch_of(event, timeline)
            if judgement and (judged := judgement.storage_id or event.storage_id) in batches:
                batches[judged] = _with_judgement(batches[judged], judgement, stored_in(event, PROFILE, Profile))
        except UnreadableRecord as error:
            unreadable.append(str(error))
            if event.asset_materialization:
                batches[event.storage_id] = bare_batch(event, timeline)
    for storage_id in counted_as_one(ordered) & batches.keys():
        profile = batches[storage_id].profile.model_copy(update={"rows": None})
        batches[storage_id] = batches[storage_id].model_copy(update={"profile": profile})
    return sorted(batches.values(), key=lambda batch: batch.storage_id or 0), unreadable


def counted_as_one(events: Iterable[dg.EventLogRecord]) -> set[int]:
    """The storage ids of partitions to which a single run copied its one total row count."""
    counts = {
        event.storage_id: (event.run_id, reported.rows)
        for event in events
        if event.asset_materialization and event.partition_key and event.run_id
        if not {PROFILE, PARTITION_ROW_COUNT} & metadata_of(event).keys()
        if (reported := reported_profile(metadata_of(event))) and reported.rows
    }
    shared = Counter(counts.values())
    return {storage_id for storage_id, count in counts.items() if shared[count] > 1}


def _is_batch(event: dg.EventLogRecord, judgement: Judgement | None) -> bool:
    if judgement:
        return judgement.storage_id is None
    return event.asset_materialization is not None or SEED in metadata_of(event)


def _with_judgement(batch: Batch, judgement: Judgement, remeasured: Profile | None) -> Batch:
    checks = {finding.check for finding in judgement.findings}
    kept = [finding for finding in batch.findings if finding.check not in checks]
    return batch.model_copy(
        update={
            "at": batch.at if batch.at == judgement.at else judgement.at,  # Stored times keep no zone's name.
            "profile": remeasured or batch.profile,
            "findings": (*kept, *judgement.findings),
            "acceptance": judgement.acceptance or (None if remeasured else batch.acceptance),
        }
    )


def _seeded_time(seed: Seed, timeline: Timeline | None) -> datetime | None:
    at = seed.at
    if at is None and seed.partition:
        with suppress(ValueError):
            at = datetime.fromisoformat(seed.partition)
    if at is None:
        return None
    return timeline.start_around(at) if timeline else at.replace(tzinfo=at.tzinfo or UTC)
