"""What users' own sensors and scripts can ask of the history."""

import time

import dagster as dg

from ...records.batch import DETAILED_BATCHES, Batch
from ...records.finding import Finding
from ...records.settings.checks import PROFILE_CHECKS
from ..check_step.table_location import may_read_table
from ..definitions.project import KeyLike, as_key
from ..definitions.registry import project_with
from ..judging.acquire import POSTPONED, acquire
from ..judging.settle import settle
from ..store.events import PROFILE, metadata_of
from ..store.materializations import as_indexed
from ..store.recent import last_written

PATIENCE_SECONDS = 40
"""A sensor's tick has 60."""


def history(
    instance: dg.DagsterInstance, asset_key: KeyLike, *, partition: str | None = None, limit: int = 100
) -> list[Batch]:
    """Lists the asset's batches with their profiles and findings, newest first. A time partition appears once."""
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}.")
    # A backfill writes old partitions last, so the newest is looked for among more than were asked for.
    return last_written(instance, as_key(asset_key), partition, max(limit, DETAILED_BATCHES))[:limit]


def findings(context: dg.SensorEvaluationContext, asset_event: dg.EventLogEntry) -> Batch:
    """Gives the batch of the materialization that woke an `@asset_sensor`, with its findings.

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
    event = as_indexed(context.instance, materialization.asset_key, asset_event)
    if event is None:
        raise ValueError("That materialization is no longer in the instance.")
    checks = project.checks[asset]
    is_measured = PROFILE in metadata_of(event) or not may_read_table(project, asset, event)
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        run = context.instance.get_run_by_id(event.run_id)
        acquired = acquire(context.instance, project, asset, partition, event)
        missing = [check for check in checks if not acquired.is_judged(check)]
        now = [check for check in missing if is_measured and check in PROFILE_CHECKS]
        if not missing or (PROFILE in metadata_of(event) and now == missing) or run is None or run.is_finished:
            (settled,) = settle(context.instance, context.log, project, asset, [acquired], now)
            unknown = [
                Finding.unknown(check, "The run ended without this check.") for check in missing if check not in now
            ]
            found = (finding for finding in settled.batch.findings if finding.rule != POSTPONED)
            return settled.batch.model_copy(update={"findings": (*found, *unknown)})
        if time.monotonic() > deadline:
            raise TimeoutError(f"The checks of {asset} haven't run yet. The next tick will ask again.")
        time.sleep(1)
