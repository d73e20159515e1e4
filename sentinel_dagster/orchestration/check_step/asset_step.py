"""Judges a table in the step that wrote it, so that it costs no step of its own and survives a later failure.

The judgement goes into the materialization. The results follow once Dagster has stored that, and whatever fails to
be done here is left to the shared check step.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import dagster as dg

from ...records.batch import Batch
from ...records.heavy_imports import collector_paused
from ...records.profile import Profile
from ...records.settings.checks import CHECK_PREFIX, PROFILE_CHECKS
from ..definitions.partitions import partitions_in_run, start_of
from ..definitions.project import Project
from ..guard import guarded, within
from ..internals import is_in_job, listen, record_in_run, step_key
from ..store.events import JUDGEMENT, as_metadata, neutral_observation, outbox_event
from .subject import Outcome, Subject

MAX_SECONDS = 60
"""For judging, and a second more for each partition of a range."""

# Dagster's own logger drops what is logged from inside a listener. This one reaches the step's stderr.
_log = logging.getLogger(__name__)


def judge_in_step(
    context: dg.AssetExecutionContext, project: Project, asset: str, profiles: Mapping[str | None, Profile], table: Any
) -> None:
    """Judges the profiles that this step is about to record, by partition, with the checks that the run selected."""
    with collector_paused():
        from .outcomes import judge_batches

    spec = project.specs[asset]
    wanted = (check for check in project.checks.get(asset, ()) if check in PROFILE_CHECKS)
    checks = [check for check in wanted if is_in_job(context, dg.AssetCheckKey(spec.key, CHECK_PREFIX + check))]
    if not checks:
        return

    def subject(partition: str | None) -> Subject:
        at = start_of(spec.partitions_def, partition) or datetime.now(UTC)
        profile = profiles.get(partition) or profiles[None]
        batch = Batch(at=at, profile=profile, partition=partition, run_id=context.run.run_id)
        return Subject(context=context, project=project, asset=asset, checks=checks, batch=batch, table=table)

    subjects = [subject(partition) for partition in partitions_in_run(context, spec)] or [subject(None)]
    outcomes = within(MAX_SECONDS + len(subjects), lambda: list(judge_batches(subjects)), table)
    for outcome in outcomes:
        assert outcome.judgement
        partition = outcome.partition if len(outcomes) > 1 else None
        context.add_asset_metadata({JUDGEMENT: as_metadata(outcome.judgement)}, spec.key, partition)
    # A blocking check reports from its own step, which alone can stop the run.
    reported = [check for check in checks if not project.policies[asset].blocks(check)]
    listen(context.instance, context.run.run_id, _Reporter(context, spec, reported, outcomes))


class _Reporter:
    """Waits for the materializations that carry the judgements, and then reports the results."""

    def __init__(
        self, context: dg.AssetExecutionContext, spec: dg.AssetSpec, checks: Sequence[str], outcomes: list[Outcome]
    ) -> None:
        self._context, self._spec, self._checks, self._outcomes = context, spec, checks, outcomes
        self._awaited = {outcome.partition for outcome in outcomes}
        self._step = step_key(context)

    def __call__(self, entry: dg.EventLogEntry) -> None:
        if not self._awaited or entry.step_key != self._step:
            return
        made = entry.asset_materialization
        if entry.dagster_event_type == dg.DagsterEventType.STEP_UP_FOR_RETRY:
            self._awaited.clear()  # The next attempt has its own.
        elif made and made.asset_key == self._spec.key and JUDGEMENT in made.metadata:
            self._awaited.discard(made.partition)
            if not self._awaited:
                with guarded(_log, f"report the checks of {self._spec.key.to_user_string()}"):
                    self._report()

    def _report(self) -> None:
        from .results import evaluations_of
        from .written import own_or_latest

        context, key, outcomes = self._context, self._spec.key, []
        for outcome in self._outcomes:
            event = own_or_latest(context, key, outcome.partition)
            assert event and outcome.judgement
            record_in_run(context, outbox_event(outcome.judgement.model_copy(update={"storage_id": event.storage_id})))
            if outcome.beside:
                record_in_run(context, neutral_observation(context.instance, key, outcome.partition, outcome.beside))
            # Dagster ties a result to its own run's materialization, but shows a partition's status by the target.
            outcomes.append(replace(outcome, materialization=event if outcome.partition else None))
        for check in self._checks:
            for evaluation in evaluations_of(key, check, outcomes, summary=len(outcomes) > 1):
                record_in_run(context, evaluation)
