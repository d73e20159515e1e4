"""Finds the batch that a check step is to judge, and measures it there if its materialization holds no profile."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import dagster as dg

from ...records.batch import Batch
from ...records.checks import PROFILE_CHECKS
from ...records.profile import Profile
from ...records.stored import UnreadableRecord
from ..capture.io_managers import failed_measurement, is_captured, seconds_in_step, unmeasured
from ..definitions.partitions import start_of, timeline_of
from ..definitions.policies import is_table_type, output_type
from ..definitions.project import Project
from ..guard import guarded
from ..internals import materialized_partitions, narrowed
from ..store.batches import assemble, bare_batch, batch_of
from ..store.events import PROFILE, in_partition, metadata_of, newest_first
from ..store.reported import reported_profile
from .subject import Subject

CONCURRENT_RUNS = 1000
"""How many newer events a check looks through for its own."""
BYPASSED = (
    "The table wasn't measured when it was written: that was before monitor(), or the run didn't use the monitored "
    "definitions' resources."
)


def subject_of(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None, checks: Sequence[str]
) -> Subject:
    """Gives the batch to judge, as yet without its history. Nothing is measured unless a check needs the profile."""
    event = own_or_latest(context, project.key(asset), partition)
    batch = stored_batch(context.instance, project, asset, partition, event)
    subject = Subject(context=context, project=project, asset=asset, checks=checks, batch=batch, materialization=event)
    profile = None if set(checks).isdisjoint(PROFILE_CHECKS) else _measure(context, project, asset, batch, event)
    if profile is None or profile == batch.profile:
        return subject
    return replace(subject, batch=batch.model_copy(update={"profile": profile, "acceptance": None}), remeasured=True)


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


def may_read_table(project: Project, asset: str, event: dg.EventLogRecord | None = None) -> bool:
    """Says whether a check step may have to read the asset's table: for this materialization, or for any."""
    if project.policies[asset].source is not None:
        return True
    if asset not in project.definitions or not project.has_table_checks(asset):
        return False
    returns = output_type(project.definitions[asset], project.key(asset)) not in (None, type(None))
    return returns and not is_captured(project, asset)


def stored_batch(
    instance: dg.DagsterInstance, project: Project, asset: str, partition: str | None, event: dg.EventLogRecord | None
) -> Batch:
    """A materialization's batch, with whatever was found in it or accepted so far."""
    timeline = timeline_of(project.specs[asset].partitions_def, partition)
    if event is None:
        start = start_of(project.specs[asset].partitions_def, partition)
        return Batch(at=start or datetime.now(UTC), profile=Profile(), partition=partition)
    try:
        batch_of(event)
    except UnreadableRecord as error:
        profile = unmeasured(f"The table could not be judged: {error}.")
        return bare_batch(event, timeline).model_copy(update={"profile": profile})
    later = narrowed(in_partition(project.key(asset), partition), after_storage_id=event.storage_id)
    observations = islice(newest_first(instance.fetch_observations, later), CONCURRENT_RUNS)
    return assemble([event, *observations], timeline)[0][0]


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


def _measure(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, batch: Batch, event: dg.EventLogRecord | None
) -> Profile | None:
    """None where the stored profile stands."""
    # A source is read anew, since it may have changed, unless this very run attached the table.
    stands = project.policies[asset].source is None or (event and event.run_id == context.run.run_id)
    if stands and event and PROFILE in metadata_of(event):
        return None
    with guarded(context.log, f"measure {asset}", project.policies[asset]) as attempt:
        profile = _read_table(context, project, asset, batch.partition, event) or batch.profile
        return profile.model_copy(
            update={"seconds": batch.profile.seconds or _run_time(context, project, asset, event)}
        )
    return failed_measurement(attempt.cause)


def _read_table(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    partition: str | None,
    event: dg.EventLogRecord | None,
) -> Profile | None:
    policy, key = project.policies[asset], project.key(asset)
    if policy.source is not None:
        from ..capture.sources import measure_source

        return measure_source(context, project, asset, partition)
    if asset not in project.definitions:
        observations = newest_first(context.instance.fetch_observations, in_partition(key, partition), 10)
        reports = (reported_profile(observation) for observation in islice(observations, 10))
        return None if event else next(filter(None, reports), None)
    annotation = output_type(project.definitions[asset], key)
    if event is None or annotation in (None, type(None)) or not project.has_table_checks(asset):
        return None
    if not is_captured(project, asset):
        return _load(context, project, asset, partition)
    promised = isinstance(annotation, type) and is_table_type(annotation)
    return unmeasured(BYPASSED) if promised and reported_profile(event) is None else None


def _load(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
) -> Profile | None:
    """Through an IO manager that is bound to the asset itself, so that we could not stand in for it."""
    from ...profiling import is_table, profile

    key = project.key(asset)
    (bound,) = dg.with_resources([project.definitions[asset]], project.resources)
    config: Any = context.run.run_config.get("resources", {})
    with dg.AssetValueLoader({key: bound}, context.instance) as loader:
        table = loader.load_asset_value(
            key,
            python_type=output_type(bound, key),
            partition_key=partition,
            resource_config={name: entry for name, entry in config.items() if name in bound.resource_defs},
        )
        return profile(table, policy=project.policies[asset]) if is_table(table) else None


def _run_time(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, event: dg.EventLogRecord | None
) -> float | None:
    """None where one step made many assets or partitions, since its time says nothing of any one."""
    step_key = event.event_log_entry.step_key if event else None
    if not (event and step_key and asset in project.definitions) or len(project.definitions[asset].keys) > 1:
        return None
    if context.has_partition_key_range and not context.has_partition_key:
        return None
    return seconds_in_step(context.instance, event.run_id, step_key, event.timestamp)
