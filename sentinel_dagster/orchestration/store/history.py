"""Reads the batches that one batch is compared with, at a cost that doesn't grow with the asset's age.

The newest `DETAILED_BATCHES` come from their own events, and the rest from a checkpoint among those.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import islice, takewhile

import dagster as dg

from ...detection import abridged, resemble_each_other, same_grain, trimmed
from ...detection.stats.expectation import LEARNING
from ...records.batch import DETAILED_BATCHES, Batch, Checkpoint
from ...records.settings.policy import Policy
from ...records.stored import UnreadableRecord
from ..definitions.partitions import Timeline
from ..internals import narrowed
from .batches import assemble
from .events import CHECKPOINT, SEED_PARTITION, in_partition, metadata_of, newest_first, stored_in
from .recent import last_written

CHECKPOINT_EVERY = DETAILED_BATCHES // 2
EVENTS_PER_BATCH = 20
"""Bounds the reading where reruns, or the user's own observations, crowd an asset's events."""
MAX_SIBLINGS = 60

_NO_CHECKPOINT = Checkpoint(seen=0, batches=())
_PAGE = DETAILED_BATCHES + 10

Events = list[dg.EventLogRecord]


@dataclass(frozen=True)
class History:
    batches: Sequence[Batch] = ()
    """Oldest first."""
    unreadable: Sequence[str] = ()
    """Why records were skipped."""
    seen: int = 0
    since_checkpoint: int = 0

    def checkpoint(self) -> Checkpoint | None:
        """A new one, when it is due."""
        if len(self.batches) < DETAILED_BATCHES or self.since_checkpoint < CHECKPOINT_EVERY:
            return None
        return Checkpoint(seen=self.seen, batches=tuple(map(abridged, self.batches)))

    def followed_by(self, batch: Batch, policy: Policy) -> "History":
        """The history of the next partition in a range run."""
        since = 0 if self.checkpoint() else self.since_checkpoint
        return replace(self, batches=trimmed([*self.batches, batch], policy), since_checkpoint=since + 1)


def read_history(
    instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch, timeline: Timeline | None, policy: Policy
) -> History:
    most = policy.max_history
    if timeline:
        events, checkpoint = _earlier_partitions(instance, key, timeline.keys_before(batch.at, most))
    else:
        events, checkpoint = _own_past(instance, key, batch, most)
    seeds = dg.AssetRecordsFilter(key, [SEED_PARTITION], after_storage_id=checkpoint.seen)
    if batch.partition is not None:  # Without a partition, the seeds were among the asset's observations.
        events += islice(newest_first(instance.fetch_observations, seeds), most * EVENTS_PER_BATCH)

    batches, unreadable = assemble(events, timeline, checkpoint.batches)
    # On a timeline a rerun replaces its partition. Elsewhere only a seed can share another batch's time.
    by_time = {past.at: past for past in sorted(batches, key=_real_last) if _is_comparable(past, batch, timeline)}
    earlier = trimmed([by_time[at] for at in sorted(by_time)], policy)
    if timeline:
        earlier = earlier or _of_another_grain(instance, key, batch)
    elif batch.partition is not None and sum(not past.anomalies for past in earlier) < LEARNING:
        earlier = [*_siblings(instance, key, earlier[0] if earlier else batch), *earlier][-most:]
    newest_known = max((past.at for past in checkpoint.batches), default=None)
    return History(
        batches=earlier,
        unreadable=unreadable,
        seen=max((event.storage_id for event in events), default=0),
        since_checkpoint=sum(newest_known is None or past.at > newest_known for past in earlier),
    )


def _siblings(instance: dg.DagsterInstance, key: dg.AssetKey, first: Batch) -> list[Batch]:
    """The other partitions that were written before a partition's first batch, if they resemble each other."""
    written = last_written(instance, key, None, MAX_SIBLINGS)[::-1]
    others = {past.partition: past for past in written if past.at < first.at and past.partition != first.partition}
    siblings = sorted(others.values(), key=lambda past: past.at)
    return siblings if resemble_each_other(siblings) else []


def _of_another_grain(instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch) -> list[Batch]:
    """The last batch from before the partitions were redefined, which still has a schema to compare with."""
    for past in last_written(instance, key, None, LEARNING):
        if past.window and batch.window and not same_grain(past.window, batch.window):
            return [past.model_copy(update={"at": min(past.at, batch.at - timedelta(days=past.window.days or 1))})]
    return []


def _real_last(batch: Batch) -> bool:
    return batch.run_id is not None


def _is_comparable(past: Batch, batch: Batch, timeline: Timeline | None) -> bool:
    if past.at >= batch.at:
        return False
    if timeline:
        return past.partition is None or timeline.start_of(past.partition) is not None
    return batch.partition in (None, past.partition)


def _own_past(instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch, most: int) -> tuple[Events, Checkpoint]:
    records = in_partition(key, batch.partition)
    earlier = narrowed(records, before_storage_id=batch.storage_id)
    materializations = islice(newest_first(instance.fetch_materializations, earlier, min(_PAGE, most)), most)
    observations = islice(newest_first(instance.fetch_observations, records, min(_PAGE, most)), most * EVENTS_PER_BATCH)

    events = list(islice(materializations, DETAILED_BATCHES))
    recent = list(islice(observations, min(DETAILED_BATCHES, most)))
    checkpoint = _checkpoint_in(recent)
    events += takewhile(lambda event: event.storage_id > checkpoint.seen, materializations)
    oldest = events[-1].storage_id if events else checkpoint.seen
    if len(events) < most:
        oldest = min(oldest, checkpoint.seen)
    older = takewhile(lambda event: event.storage_id > oldest, observations)
    return [*events, *recent, *(older if events else islice(older, most - len(recent)))], checkpoint


def _earlier_partitions(
    instance: dg.DagsterInstance, key: dg.AssetKey, partitions: list[str]
) -> tuple[Events, Checkpoint]:
    def read(chosen: list[str], after: int | None) -> Events:
        if not chosen:
            return []
        records = dg.AssetRecordsFilter(key, chosen, after_storage_id=after)
        made = list(_latest_of_each(instance.fetch_materializations, records))
        observed = newest_first(instance.fetch_observations, records, _PAGE)
        if made and len(made) == len(chosen):
            observed = takewhile(lambda event: event.storage_id > made[-1].storage_id, observed)
        return [*made, *islice(observed, len(chosen) * EVENTS_PER_BATCH)]

    events = read(partitions[:DETAILED_BATCHES], None)
    checkpoint = _checkpoint_in(sorted(events, key=lambda event: partitions.index(event.partition_key or "")))
    return events + read(partitions[DETAILED_BATCHES:], checkpoint.seen), checkpoint


def _latest_of_each(
    fetch: Callable[..., dg.EventRecordsResult], records: dg.AssetRecordsFilter
) -> Iterator[dg.EventLogRecord]:
    """Each partition's newest event, newest first, however often it was rerun."""
    missing = set(records.asset_partitions or ())
    while missing:
        result = fetch(narrowed(records, asset_partitions=sorted(missing)), limit=min(len(missing), _PAGE))
        for event in result.records:
            if event.partition_key in missing:
                missing.remove(event.partition_key)
                yield event
        if not result.has_more:
            return


def _checkpoint_in(events: Events) -> Checkpoint:
    for event in events:
        if CHECKPOINT in metadata_of(event):
            with suppress(UnreadableRecord):
                return stored_in(event, CHECKPOINT, Checkpoint) or _NO_CHECKPOINT
    return _NO_CHECKPOINT
