"""Reads the batches that one batch is compared with, at a cost that doesn't grow with the asset's age.

The newest batches come from their own events or their backups, and the rest from a checkpoint among those.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice, takewhile

import dagster as dg

from ...detection import detailed_part, for_checkpoint, resemble_each_other, same_grain, trimmed
from ...detection.stats.expectation import LEARNING
from ...records.batch import DETAILED_BATCHES, Batch, Checkpoint, detailed_batches
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.stored import UnreadableRecord
from ..definitions.partitions import Timeline
from ..internals import narrowed
from .backups import Upkeep, backed_up_id, can_be_lost, is_own_backup
from .batches import assemble
from .events import (
    CHECKPOINT,
    SEED,
    SEED_PARTITION,
    in_partition,
    metadata_of,
    newest_first,
    stored_in,
)
from .recent import last_written

EVENTS_PER_BATCH = 20
"""The most observations that are read for each batch, where reruns or the user's own crowd an asset's events."""
MAX_SIBLINGS = 60
MAX_LATE_BACKUPS = 7
"""How many of the newest good batches are backed up late, if they ran without checks or under an earlier release."""

_NO_CHECKPOINT = Checkpoint(seen=0, batches=())
_PAGE = DETAILED_BATCHES + 10

Events = list[dg.EventLogRecord]


@dataclass(frozen=True)
class History:
    """The earlier batches that one batch is compared with, and what should be stored about them."""

    batches: Sequence[Batch] = ()
    """The batches, oldest first."""
    unreadable: Sequence[str] = ()
    """The reasons why records were skipped."""
    without_backup: Sequence[Batch] = ()
    """The recent batches that would be lost if their runs were deleted."""
    seen: int = 0
    """The storage id of the newest event that was read."""
    since_checkpoint: int = 0
    detailed: int = DETAILED_BATCHES
    """How many of the newest batches are read in full. A checkpoint must lie among them to be found."""

    def checkpoint(self) -> Checkpoint | None:
        """Gives a new checkpoint, if one is due."""
        return Checkpoint(seen=self.seen, batches=tuple(for_checkpoint(self.batches))) if self._is_due else None

    def upkeep(self) -> Upkeep:
        """Gives what should be stored along with the batch that was judged against this history."""
        return Upkeep(self.without_backup, self.seen, self.checkpoint())

    @property
    def _is_due(self) -> bool:
        return len(self.batches) >= self.detailed and self.since_checkpoint >= self.detailed // 2

    def followed_by(self, batch: Batch, policy: Policy) -> "History":
        """Gives the history of the next partition in a range run."""
        since = 0 if self._is_due else self.since_checkpoint
        batches = trimmed([*self.batches, batch], policy)
        return replace(self, batches=batches, without_backup=(), since_checkpoint=since + 1)


def read_history(
    instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch, timeline: Timeline | None, policy: Policy
) -> History:
    """Reads the earlier batches that are comparable with this one."""
    most = policy.max_history
    # A batch that is empty or wasn't measured says nothing about the table's width.
    sized = [batch] if batch.profile.columns else last_written(instance, key, None, LEARNING)
    detailed = detailed_batches(max((len(each.profile.columns) for each in sized), default=0))
    if timeline:
        events, checkpoint = _earlier_partitions(instance, key, timeline.keys_before(batch.at, most), detailed)
    else:
        events, checkpoint = _own_past(instance, key, batch, most, detailed)
    seeds = dg.AssetRecordsFilter(key, [SEED_PARTITION], after_storage_id=checkpoint.seen)
    if batch.partition is not None:  # Without a partition, the seeds were among the asset's observations.
        events += islice(newest_first(instance.fetch_observations, seeds), most * EVENTS_PER_BATCH)

    batches, unreadable = assemble(events, timeline, checkpoint.batches)
    # On a timeline a rerun replaces its partition. Elsewhere only a seed can share another batch's time.
    made = {event.storage_id for event in events if event.asset_materialization}
    batches.sort(key=lambda past: can_be_lost(past) or past.storage_id in made)
    by_time = {past.at: past for past in batches if _is_comparable(past, batch, timeline)}
    earlier = trimmed([by_time[at] for at in sorted(by_time)], policy)
    earlier = [past.hiding(policy.named_private) for past in earlier]
    without_backup = _without_backup(earlier, events)
    if timeline:
        earlier = earlier or _of_another_grain(instance, key, batch)
    elif batch.partition is not None and sum(not past.anomalies for past in earlier) < LEARNING:
        earlier = [*_siblings(instance, key, earlier[0] if earlier else batch), *earlier][-most:]
    newest_known = max((past.at for past in checkpoint.batches), default=None)
    return History(
        batches=earlier,
        unreadable=unreadable,
        without_backup=without_backup,
        seen=max((event.storage_id for event in events), default=0),
        since_checkpoint=sum(newest_known is None or past.at > newest_known for past in earlier),
        detailed=detailed,
    )


def _without_backup(history: Sequence[Batch], events: Events) -> list[Batch]:
    """Picks the batches that the next checks need most: the last few good ones, and the last of all."""
    backed_up = set(map(backed_up_id, events))
    read = backed_up | {event.storage_id for event in events}
    whole = [b for b in detailed_part(history) if b.storage_id in read and (b.findings or b.profile != Profile())]
    needed = [batch for batch in whole[:-1] if not batch.anomalies][-MAX_LATE_BACKUPS:] + whole[-1:]
    return [batch for batch in needed if batch.storage_id not in backed_up and can_be_lost(batch)]


def _siblings(instance: dg.DagsterInstance, key: dg.AssetKey, first: Batch) -> list[Batch]:
    """Gives the other partitions that were written before a partition's first batch, if they resemble each other."""
    written = last_written(instance, key, None, MAX_SIBLINGS)[::-1]
    others = {past.partition: past for past in written if past.at < first.at and past.partition != first.partition}
    siblings = sorted(others.values(), key=lambda past: past.at)
    return siblings if resemble_each_other(siblings) else []


def _of_another_grain(instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch) -> list[Batch]:
    """Gives the last batch from before the partitions were redefined, which still has a schema to compare with."""
    for past in last_written(instance, key, None, LEARNING):
        if past.window and batch.window and not same_grain(past.window, batch.window):
            return [past.model_copy(update={"at": min(past.at, batch.at - timedelta(days=past.window.days or 1))})]
    return []


def _is_comparable(past: Batch, batch: Batch, timeline: Timeline | None) -> bool:
    if past.at >= batch.at:
        return False
    if timeline:
        return past.partition is None or timeline.start_of(past.partition) is not None
    return batch.partition in (None, past.partition)


def _own_past(
    instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch, most: int, detailed: int
) -> tuple[Events, Checkpoint]:
    """Reads the events of an unpartitioned asset, or of one partition, back to a checkpoint."""
    records, wanted = in_partition(key, batch.partition), min(detailed, most)
    earlier = narrowed(records, before_storage_id=batch.storage_id)
    observations = islice(newest_first(instance.fetch_observations, records, wanted + 10), most * EVENTS_PER_BATCH)
    recent, backed_up = _recent_observations(observations, wanted, batch)
    checkpoint = _checkpoint_in(recent)
    if detailed < DETAILED_BATCHES and len(backed_up) >= wanted:
        # Dagster is slow to load a wide table's materializations, and the backups hold the same batches.
        earlier = narrowed(earlier, after_storage_id=max(backed_up))

    materializations = islice(newest_first(instance.fetch_materializations, earlier, wanted), most)
    made = list(islice(materializations, wanted))
    if len(made) == wanted and made[-1].storage_id > checkpoint.seen:
        made += takewhile(lambda event: event.storage_id > checkpoint.seen, materializations)
    oldest = made[-1].storage_id if made else checkpoint.seen
    if len(made) < most and len(backed_up) < most:
        oldest = min(oldest, checkpoint.seen)
    older = takewhile(lambda event: event.storage_id > oldest, observations)
    return [*made, *recent, *(older if made else islice(older, 2 * most))], checkpoint


def _recent_observations(
    observations: Iterator[dg.EventLogRecord], wanted: int, batch: Batch
) -> tuple[Events, set[int]]:
    """Reads until it has met so many other batches, or a whole page without one. It also gives the backed-up ids."""
    events, backed_up, seeds, last_met = [], set[int](), 0, 0
    for count, event in enumerate(observations, 1):
        events.append(event)
        if (storage_id := backed_up_id(event)) and storage_id != batch.storage_id:
            backed_up.add(storage_id)
        seeds += (is_seed := SEED in metadata_of(event))
        last_met = count if storage_id or is_seed else last_met
        if len(backed_up) + seeds >= wanted or count - last_met >= _PAGE:
            break
    return events, backed_up


def _earlier_partitions(
    instance: dg.DagsterInstance, key: dg.AssetKey, partitions: list[str], detailed: int
) -> tuple[Events, Checkpoint]:
    """Reads the events of the nearest time partitions, and those of the others that are newer than a checkpoint."""

    def read(chosen: list[str], after: int | None) -> Events:
        records = dg.AssetRecordsFilter(key, chosen, after_storage_id=after)
        observations = _newest_of_each(instance.fetch_observations, records, is_own_backup)
        observed = list(islice(observations, len(chosen) * EVENTS_PER_BATCH))
        if detailed < DETAILED_BATCHES:  # A wide table's materializations are read only where there is no backup.
            backed_up = {event.partition_key for event in observed if is_own_backup(event)}
            records = narrowed(records, asset_partitions=[each for each in chosen if each not in backed_up])
        return [*_newest_of_each(instance.fetch_materializations, records, lambda event: True), *observed]

    def nearest_checkpoint() -> Checkpoint:
        return _checkpoint_in(sorted(events, key=lambda event: partitions.index(event.partition_key or "")))

    events = read(partitions[:detailed], None)
    if (checkpoint := nearest_checkpoint()) is _NO_CHECKPOINT and detailed < DETAILED_BATCHES:
        events += read(partitions[detailed:DETAILED_BATCHES], None)  # The table may have been narrower then.
        checkpoint, detailed = nearest_checkpoint(), DETAILED_BATCHES
    return events + read(partitions[detailed:], checkpoint.seen), checkpoint


def _newest_of_each(
    fetch: Callable[..., dg.EventRecordsResult],
    records: dg.AssetRecordsFilter,
    is_batch: Callable[[dg.EventLogRecord], object],
) -> Iterator[dg.EventLogRecord]:
    """Yields each partition's newest batch, however often it was rerun, and the other events met on the way."""
    missing = set(records.asset_partitions or ())
    while missing:
        result = fetch(narrowed(records, asset_partitions=sorted(missing)), limit=min(2 * len(missing), _PAGE))
        for event in result.records:
            if not is_batch(event):
                yield event
            elif event.partition_key in missing:
                missing.remove(event.partition_key)
                yield event
        if not result.has_more:
            return
        records = narrowed(records, before_storage_id=result.records[-1].storage_id)


def _checkpoint_in(events: Events) -> Checkpoint:
    for event in events:
        if CHECKPOINT in metadata_of(event):
            with suppress(UnreadableRecord):
                return stored_in(event, CHECKPOINT, Checkpoint) or _NO_CHECKPOINT
    return _NO_CHECKPOINT
