"""Answers what users' own sensors and scripts ask of the history."""

import time
from itertools import islice

import dagster as dg

from ...records.batch import DETAILED_BATCHES, Batch
from ...records.finding import Finding
from ...records.settings.checks import feature_checks
from ..check_step.judging import judge_table
from ..check_step.measuring import may_read_table
from ..check_step.written import CONCURRENT_RUNS, stored_batch
from ..definitions.partitions import timeline_of
from ..definitions.project import KeyLike, Project, as_key
from ..definitions.registry import project_with
from ..internals import narrowed
from ..store.events import PROFILE, in_partition, metadata_of, newest_first
from ..store.history import read_history
from ..store.recent import last_written

MAX_WAIT_SECONDS = 40
"""The longest that `findings` waits for the checks, within the 60 seconds of a sensor's tick."""


def history(
    instance: dg.DagsterInstance, asset_key: KeyLike, *, partition: str | None = None, limit: int = 100
) -> list[Batch]:
    """Lists the asset's batches with their profiles and findings, newest first. A time partition appears once."""
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    # A backfill writes old partitions last, so the newest is looked for among more than were asked for.
    return last_written(instance, as_key(asset_key), partition, max(limit, DETAILED_BATCHES))[:limit]


def findings(context: dg.SensorEvaluationContext, asset_event: dg.EventLogEntry) -> Batch:
    """Gives the batch of exactly the materialization that woke an `@asset_sensor`, with its findings.

    A table that was judged in its own step is answered at once. Otherwise this waits for the check step, and if that
    takes too long it raises, so that Dagster offers the event again.
    """
    materialization = asset_event.asset_materialization
    if materialization is None:
        raise ValueError("findings() takes the materialization event that an @asset_sensor was given.")
    project = project_with(materialization.asset_key)
    asset, partition = project.name(materialization.asset_key), materialization.partition
    if asset not in project.policies:
        raise ValueError(f"The asset {asset!r} has no sentinel checks.")
    event = _record_of(context.instance, asset_event, in_partition(materialization.asset_key, partition))

    deadline = time.monotonic() + MAX_WAIT_SECONDS
    while True:
        run = context.instance.get_run_by_id(event.run_id)
        batch = stored_batch(context.instance, project, asset, partition, event)
        if {finding.check for finding in batch.findings} >= set(project.checks[asset]):
            return batch
        if _is_self_contained(project, asset, event) or run is None or run.is_finished:
            return _judge_now(context.instance, project, asset, batch, event)
        if time.monotonic() > deadline:
            raise TimeoutError(f"The checks of {asset} haven't run yet. The next tick will ask again.")
        time.sleep(1)


def _record_of(
    instance: dg.DagsterInstance, entry: dg.EventLogEntry, records: dg.AssetRecordsFilter
) -> dg.EventLogRecord:
    """Finds the stored record of a sensor's event, since judgements refer to its storage id."""
    around = narrowed(records, after_timestamp=entry.timestamp - 1, before_timestamp=entry.timestamp + 1)
    for event in islice(newest_first(instance.fetch_materializations, around), CONCURRENT_RUNS):
        if (event.run_id, event.timestamp) == (entry.run_id, entry.timestamp):
            return event
    raise ValueError("That materialization is no longer in the instance.")


def _is_self_contained(project: Project, asset: str, event: dg.EventLogRecord) -> bool:
    return PROFILE in metadata_of(event) and not feature_checks(project.policies[asset])


def _judge_now(
    instance: dg.DagsterInstance, project: Project, asset: str, batch: Batch, event: dg.EventLogRecord
) -> Batch:
    spec, policy, checks = project.specs[asset], project.policies[asset], project.checks[asset]
    timeline = timeline_of(spec.partitions_def, batch.partition)
    earlier = read_history(instance, spec.key, batch, timeline, policy).batches
    is_unread = PROFILE not in metadata_of(event) and may_read_table(project, asset, event)
    measured = [] if policy.source is not None or is_unread else judge_table(batch, earlier, policy)
    checks = tuple(check for check in checks if all(finding.check != check for finding in batch.findings))
    found = [finding for finding in measured if finding.check in checks]
    missing = [check for check in checks if check not in {finding.check for finding in found}]
    unknown = [Finding.unknown(check, "The run ended without this check.") for check in missing]
    return batch.model_copy(update={"findings": (*batch.findings, *found, *unknown)})
