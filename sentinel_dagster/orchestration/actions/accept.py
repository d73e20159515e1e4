"""Accepting a change as the new normal."""

import getpass
from datetime import UTC, datetime

import dagster as dg
from pydantic import Field

from ...records.batch import Acceptance, Batch
from ...records.checks import CHECK_PREFIX
from ...records.judgement import Judgement
from ..check_step.results import result_of
from ..definitions.project import KeyLike, Project, as_key
from ..internals import evaluation_target
from ..jobs import job_of
from ..store.events import judgement_events


def accept(
    instance: dg.DagsterInstance,
    asset_key: KeyLike,
    *,
    partition: str | None = None,
    by: str | None = None,
    reason: str = "",
) -> Batch:
    """Makes the batch that ran last, of the asset or of one partition, the new normal, and turns its checks green."""
    from .queries import history

    key = as_key(asset_key)
    batches = history(instance, key, partition=partition)
    if not batches:
        where = "" if partition is None else f" in the partition {partition!r}"
        raise ValueError(f"There is nothing to accept: {key.to_user_string()!r} has no batch{where}.")
    last = max(batches, key=lambda batch: (bool(batch.run_id or batch.findings), batch.storage_id))
    batch = last.accepted(Acceptance(by=by or getpass.getuser(), reason=reason, at=datetime.now(UTC)))
    for event in judgement_events(instance, key, Judgement.of(key.to_user_string(), batch)):
        instance.report_runless_asset_event(event)
    for check in dict.fromkeys(anomaly.check for anomaly in last.anomalies):
        instance.report_runless_asset_event(_passing_evaluation(instance, key, batch, check))
    return batch


class AcceptConfig(dg.Config):
    asset: str = Field(description="The asset's key, such as silver/orders.")
    by: str = Field(description="Who accepts the change.")
    reason: str = Field(description="Why it is the new normal.")
    partition: str | None = Field(default=None, description="By default, the batch that ran last is accepted.")


def accept_job(project: Project) -> dg.JobDefinition:
    """`accept` from the UI's Launchpad."""

    @dg.op(name="sentinel_accept_change")
    def accept_op(context: dg.OpExecutionContext, config: AcceptConfig) -> None:
        asset = project.name(config.asset)
        batch = accept(
            context.instance, project.key(asset), partition=config.partition, by=config.by, reason=config.reason
        )
        context.log.info("Accepted the batch of %s from %s.", asset, batch.partition or f"{batch.at:%Y-%m-%d %H:%M %Z}")

    return job_of(accept_op, "sentinel_accept", "Accepts an asset's change as the new normal.")


def _passing_evaluation(
    instance: dg.DagsterInstance, key: dg.AssetKey, batch: Batch, check: str
) -> dg.AssetCheckEvaluation:
    own = dg.AssetRecordsFilter(key, storage_ids=[batch.storage_id or 0])
    target = next(map(evaluation_target, instance.fetch_materializations(own, limit=1).records), None)
    findings = [finding for finding in batch.findings if finding.check == check]
    return dg.AssetCheckEvaluation(
        key,
        CHECK_PREFIX + check,
        partition=batch.partition,
        target_materialization_data=target,
        **result_of(findings).fields(),
    )
