"""Puts batches together from an asset's events."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

import dagster as dg

from ...records.batch import Batch, Seed, Window
from ...records.heavy_imports import collector_paused
from ...records.judgement import Judgement
from ...records.profile import Profile
from ...records.stored import UnreadableRecord
from ..definitions.partitions import Timeline
from .backups import backed_up_id, current_until, restored
from .events import JUDGEMENT, PROFILE, SEED, metadata_of, stored_in, time_of
from .reported import is_reused, reported_profile, reported_seconds


def batch_of(event: dg.EventLogRecord, timeline: Timeline | None = None) -> Batch:
    """Reads a batch from its own event alone. Its profile may be empty. Raises `UnreadableRecord`."""
    profile = stored_in(event, PROFILE, Profile) or reported_profile(event) or Profile(seconds=reported_seconds(event))
    return bare_batch(event, timeline).model_copy(update={"profile": profile})


def bare_batch(event: dg.EventLogRecord, timeline: Timeline | None) -> Batch:
    """Gives the time and the identity of an event's batch, with an empty profile."""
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


@collector_paused()
def assemble(
    events: Iterable[dg.EventLogRecord], timeline: Timeline | None = None, known: Iterable[Batch] = ()
) -> tuple[list[Batch], list[str]]:
    """Gives every batch with its findings, in the order written, and the reasons why any records were unreadable."""
    events = sorted(events, key=lambda event: event.storage_id)
    batches = {batch.storage_id: batch for batch in known}
    backed_up_at, unreadable = {}, []
    for storage_id, event in {backed_up_id(event): event for event in sorted(events, key=current_until)}.items():
        try:
            if storage_id is not None:
                batches[storage_id], backed_up_at[storage_id] = restored(event), current_until(event)
        except UnreadableRecord as error:
            unreadable.append(str(error))
    for event in (event for event in events if event.storage_id not in backed_up_at):
        try:
            judgement = stored_in(event, JUDGEMENT, Judgement)
            if _is_batch(event, judgement):
                batches[event.storage_id] = batch_of(event, timeline)
            if judgement and (judged := judgement.storage_id or event.storage_id) in batches:
                update = _with_judgement if event.storage_id > backed_up_at.get(judged, 0) else _completed
                batches[judged] = update(batches[judged], judgement, event)
        except UnreadableRecord as error:
            unreadable.append(str(error))
            if event.asset_materialization:
                batches[event.storage_id] = bare_batch(event, timeline)
    return sorted(batches.values(), key=lambda batch: batch.storage_id or 0), unreadable


def _completed(backup: Batch, judgement: Judgement, event: dg.EventLogRecord) -> Batch:
    """Adds what a backup can't know of an earlier judgement: a withdrawal's id, and another step's checks."""
    checks = {finding.check for finding in backup.findings}
    findings = (*backup.findings, *(finding for finding in judgement.findings if finding.check not in checks))
    withdrawal_id = event.storage_id if judgement.withdraws else backup.withdrawal_id
    return backup.model_copy(update={"findings": findings, "withdrawal_id": withdrawal_id})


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
            "code": judgement.code or batch.code,
            "has_results": judgement.has_results,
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
