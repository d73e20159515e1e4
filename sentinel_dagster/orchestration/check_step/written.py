"""Finds what was written: a run's materialization, its batch, and the partitions that are still to be judged."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import filterfalse, islice

import dagster as dg

from ...records.batch import Batch
from ...records.judgement import Judgement
from ...records.profile import Profile
from ...records.stored import UnreadableRecord
from ..capture.io_managers import unmeasured
from ..definitions.partitions import start_of, timeline_of
from ..definitions.project import Project
from ..internals import materialized_partitions, narrowed
from ..store.batches import assemble, bare_batch, batch_of
from ..store.events import JUDGEMENT, in_partition, newest_first, outbox_event, stored_in
from ..store.feeds import JUDGEMENTS
from ..store.reported import is_reused

CONCURRENT_RUNS = 1000
"""How many newer events a check looks through for its own."""


def stored_batch(
    instance: dg.DagsterInstance, project: Project, asset: str, partition: str | None, event: dg.EventLogRecord | None
) -> Batch:
    """A materialization's batch, with whatever was found in it or accepted so far."""
    timeline = timeline_of(project.specs[asset].partitions_def, partition)
    if event is None:
        start = start_of(project.specs[asset].partitions_def, partition)
        return Batch(at=start or datetime.now(UTC), profile=Profile(), partition=partition)
    if is_reused(event):
        earlier = narrowed(in_partition(project.key(asset), partition), before_storage_id=event.storage_id)
        events = islice(newest_first(instance.fetch_materializations, earlier), CONCURRENT_RUNS)
        return stored_batch(instance, project, asset, partition, next(filterfalse(is_reused, events), None))
    try:
        batch_of(event)
    except UnreadableRecord as error:
        profile = unmeasured(f"The table could not be judged: {error}.")
        return bare_batch(event, timeline).model_copy(update={"profile": profile})
    later = narrowed(in_partition(project.key(asset), partition), after_storage_id=event.storage_id)
    observations = islice(newest_first(instance.fetch_observations, later), CONCURRENT_RUNS)
    return assemble([event, *observations], timeline)[0][0]


def missing_from_outbox(instance: dg.DagsterInstance, events: Sequence[dg.EventLogRecord]) -> list[dg.AssetObservation]:
    """Gives the outbox events of the judgements in these materializations that their step didn't get to record."""
    found = ((event.storage_id, stored_in(event, JUDGEMENT, Judgement)) for event in events)
    missing = {storage_id: judgement for storage_id, judgement in found if judgement}
    after = min(missing, default=0)
    while missing and (page := JUDGEMENTS.fetch(instance, len(missing) + 10, after=after)):
        for event in page:
            with suppress(UnreadableRecord):
                judgement = stored_in(event, JUDGEMENT, Judgement)
                missing.pop((judgement and judgement.storage_id) or 0, None)
        after = page[-1].storage_id
    return [outbox_event(each.model_copy(update={"storage_id": storage_id})) for storage_id, each in missing.items()]


def own_or_latest(
    context: dg.AssetCheckExecutionContext | dg.AssetExecutionContext, key: dg.AssetKey, partition: str | None
) -> dg.EventLogRecord | None:
    """Gives this run's materialization, since under concurrent runs the latest may be another's, or else the latest."""
    records = in_partition(key, partition)
    fetch, run_id = context.instance.fetch_materializations, context.run.run_id
    latest = next(iter(fetch(records, limit=1).records), None)
    if latest is None or latest.run_id == run_id:
        return latest
    run = context.instance.get_run_record_by_id(run_id)
    since = narrowed(records, after_timestamp=run.create_timestamp.timestamp() - 1 if run else None)
    return next((e for e in islice(newest_first(fetch, since), CONCURRENT_RUNS) if e.run_id == run_id), latest)


def latest_partition(instance: dg.DagsterInstance, spec: dg.AssetSpec) -> str | None:
    """Gives the partition to judge in a run that names none: the newest that was written, or else the last."""
    if spec.partitions_def is None:
        return None
    written = materialized_partitions(instance, spec.key)
    starts = {key: start for key in written if (start := start_of(spec.partitions_def, key))}
    if starts:
        return max(sorted(starts), key=starts.__getitem__)
    if written:
        return instance.fetch_materializations(spec.key, limit=1).records[0].partition_key
    with dg.partition_loading_context(dynamic_partitions_store=instance):
        return spec.partitions_def.get_last_partition_key()


def unjudged_partitions(
    instance: dg.DagsterInstance, project: Project, asset: str, checks: Sequence[str], since: float
) -> list[str | None]:
    """Gives the partitions whose newest batch was written since a time, and lacks one of these checks."""
    written = newest_first(
        instance.fetch_materializations, dg.AssetRecordsFilter(project.key(asset), after_timestamp=since)
    )
    newest: dict[str | None, dg.EventLogRecord] = {}
    for event in islice(written, CONCURRENT_RUNS):
        newest.setdefault(event.partition_key, event)
    batches = (stored_batch(instance, project, asset, partition, event) for partition, event in newest.items())
    return [batch.partition for batch in batches if not {finding.check for finding in batch.findings} >= set(checks)]
