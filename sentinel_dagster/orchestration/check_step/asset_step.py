"""Judges a table in the step that wrote it, so that it costs no step of its own and survives a later failure.

The judgement goes into the materialization. The results follow once Dagster has stored that, and whatever fails to
be done here is left to the shared check step.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import dagster as dg

from ...records.batch import Batch
from ...records.heavy_imports import collector_paused
from ...records.judgement import Judgement
from ...records.profile import Profile
from ...records.settings.checks import CHECK_PREFIX, PROFILE_CHECKS
from ..definitions.partitions import partitions_in_run, start_of
from ..definitions.project import Project
from ..guard import guarded
from ..internals import is_in_job, listen, record_in_run, step_key
from ..judging.acquire import Acquired, Measurement
from ..judging.publish import Settled, publish, summaries_of
from ..store.backups import backup_events
from ..store.events import JUDGEMENT, as_metadata
from ..store.materializations import own_or_latest
from ..workers import within

MAX_SECONDS = 60
"""The time allowed for judging. Each partition of a range adds a second."""

# Dagster's own logger drops what is logged from inside a listener. This one reaches the step's stderr.
_log = logging.getLogger(__name__)


def judge_in_step(
    context: dg.AssetExecutionContext, project: Project, asset: str, profiles: Mapping[str | None, Profile], table: Any
) -> None:
    """Judges the profiles that this step is about to record, by partition, with the checks that the run selected.

    For a lazy output, `table` is a `partial` that loads what was written.
    """
    with collector_paused():
        from ..judging import slicing
        from ..judging.settle import settle

    spec = project.specs[asset]
    wanted = (check for check in project.checks.get(asset, ()) if check in PROFILE_CHECKS)
    checks = [check for check in wanted if is_in_job(context, dg.AssetCheckKey(spec.key, CHECK_PREFIX + check))]
    if not checks:
        return

    def revisit(locate: Callable[[Any], Batch]) -> Batch:
        return within(slicing.MAX_SECONDS, lambda: locate(table() if isinstance(table, partial) else table), table)

    def acquired(partition: str | None) -> Acquired:
        at = start_of(spec.partitions_def, partition) or datetime.now(UTC)
        batch = Batch(at=at, profile=Profile(), partition=partition, run_id=context.run.run_id)
        return Acquired(batch, measurement=Measurement(profiles.get(partition) or profiles[None], revisit))

    batches = [acquired(partition) for partition in partitions_in_run(context, spec)] or [acquired(None)]
    judge = partial(settle, context.instance, context.log, project, asset, batches, checks)
    settled = within(MAX_SECONDS + len(batches), judge, table)
    if not all(each.is_history for each in settled):
        return
    for each in settled:
        partition = each.batch.partition if len(settled) > 1 else None
        context.add_asset_metadata({JUDGEMENT: as_metadata(Judgement.of(asset, each.batch))}, spec.key, partition)
    listen(context.instance, context.run.run_id, _Publisher(context, spec.key, settled))


class _Publisher:
    """Waits for the materializations that carry the judgements, and then publishes their batches."""

    def __init__(self, context: dg.AssetExecutionContext, key: dg.AssetKey, settled: Sequence[Settled]) -> None:
        self._context, self._key, self._settled = context, key, settled
        self._awaited = {each.batch.partition for each in settled}
        self._step = step_key(context)

    def __call__(self, entry: dg.EventLogEntry) -> None:
        if not self._awaited or entry.step_key != self._step:
            return
        made = entry.asset_materialization
        if entry.dagster_event_type == dg.DagsterEventType.STEP_UP_FOR_RETRY:
            self._awaited.clear()  # The next attempt has a publisher of its own.
        elif made and made.asset_key == self._key and JUDGEMENT in made.metadata:
            self._awaited.discard(made.partition)
            if not self._awaited:
                with guarded(_log, f"report the checks of {self._key.to_user_string()}"):
                    self._publish()
        if not self._awaited:
            self._settled = ()  # Dagster keeps a listener for as long as the process lives, and this holds the table.

    def _publish(self) -> None:
        batches = [self._as_stored(each) for each in self._settled]
        summaries = summaries_of(self._key, batches) if len(batches) > 1 else ()
        for event in (*publish(self._context.instance, self._key, batches), *summaries):
            # A blocking check reports from its own step, which alone can stop the run.
            if not (isinstance(event, dg.AssetCheckEvaluation) and event.blocking):
                record_in_run(self._context, event)
        for each in batches:  # The materializations hold these batches already, so `publish` has stored nothing.
            for event in backup_events(self._context.instance, self._key, each.batch, each.upkeep):
                self._context.instance.report_runless_asset_event(event)

    def _as_stored(self, settled: Settled) -> Settled:
        """Gives the batch the identity of its materialization, which now holds its profile and its findings."""
        partition = settled.batch.partition
        event = own_or_latest(self._context.instance, self._context.run.run_id, self._key, partition)
        assert event
        batch = settled.batch.model_copy(update={"storage_id": event.storage_id})
        # Dagster ties a result to its own run's materialization, but shows a partition's status by the target.
        return replace(settled, batch=batch, acquired=Acquired(batch, event if partition else None))
