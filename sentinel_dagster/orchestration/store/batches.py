"""Puts batches together from an asset's events."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from ...records.batch import Batch, Seed, Window
from ...records.judgement import Judgement
from ...records.profile import Profile
from ...records.stored import UnreadableRecord
from ..definitions.partitions import Timeline
from .events import JUDGEMENT, PROFILE, SEED, metadata_of, stored_in, time_of
from .reported import is_reused, reported_profile, reported_seconds


def batch_of(event: dg.EventLogRecord, timeline: Timeline | None = None) -> Batch:
    """The batch as its own event tells it, with an empty profile if it has none. Raises `UnreadableRecord`."""
    profile = stored_in(event, PROFILE, Profile) or reported_profile(event) or Profile(seconds=reported_seconds(event))
    return bare_batch(event, timeline).model_copy(update={"profile": profile})


def bare_batch(event: dg.EventLogRecord, timeline: Timeline | None) -> Batch:
    seed = stored_in(event, SEED, Seed)
    partition = seed.partition if seed else event.partition_key
    at = (seed and _seeded_time(seed, timeline)) or time_of(event)
    start = timeline.start_of(partition) if timeline and partition else None
    elapsed = timeline.elapsed(partition, time_of(event)) if timeline and partition and start else 1
    return Batch(
        at=start or at,
        profile=Profile(),
        partition=partition,
        window=Window(elapsed=elapsed) if elapsed < 1 else None,
        run_id=event.run_id or None,
        storage_id=event.storage_id,
    )


def assemble(
    events: Iterable[dg.EventLogRecord], timeline: Timeline | None = None, known: Iterable[Batch] = ()
) -> tuple[list[Batch], list[str]]:
    """Every batch with its findings, in the order written, and why any records could not be read."""
    batches = {batch.storage_id: batch for batch in known}
    unreadable = []
    for event in sorted(events, key=lambda event: event.storage_id):
        try:
            judgement = stored_in(event, JUDGEMENT, Judgement)
            if _is_batch(event, judgement):
                batches[event.storage_id] = batch_of(event, timeline)
            if judgement and (judged := judgement.storage_id or event.storage_id) in batches:
                batches[judged] = _with_judgement(batches[judged], judgement, event)
        except UnreadableRecord as error:
            unreadable.append(str(error))
            if event.asset_materialization:
                batches[event.storage_id] = bare_batch(event, timeline)
    return sorted(batches.values(), key=lambda batch: batch.storage_id or 0), unreadable


def _is_batch(event: dg.EventLogRecord, judgement: Judgement | None) -> bool:
    if judgement:
        return judgement.storage_id is None
    return (event.asset_materialization is not None and not is_reused(event)) or SEED in metadata_of(event)


def _with_judgement(batch: Batch, judgement: Judgement, event: dg.EventLogRecord) -> Batch:
    remeasured = stored_in(event, PROFILE, Profile) if judgement.storage_id else None
    checks = {finding.check for finding in judgement.findings}
    kept = [finding for finding in batch.findings if finding.check not in checks]
    return batch.model_copy(
        update={
            "at": batch.at if batch.at == judgement.at else judgement.at,  # Stored times keep no zone's name.
            "profile": remeasured or batch.profile,
            "window": judgement.window or batch.window,
            "findings": (*kept, *judgement.findings),
            "acceptance": judgement.acceptance or (None if remeasured or judgement.withdraws else batch.acceptance),
            "withdrawal_id": event.storage_id if judgement.withdraws else batch.withdrawal_id,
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
