"""Accepts a change as the new normal, and takes that back."""

import getpass
from collections.abc import Sequence
from datetime import UTC, datetime

import dagster as dg
from pydantic import Field

from ...records.batch import Acceptance, Batch
from ...records.settings.checks import CHECK_PREFIX, accepted_as
from ...records.wording import listed
from ..check_step.runless import RunlessWriter
from ..definitions.project import KeyLike, Project, as_key
from ..jobs import job_of
from ..judging.acquire import Acquired
from ..judging.publish import Settled, publish
from ..judging.results import result_of

MAX_SEARCHED_BATCHES = 1000
"""How many of an asset's newest batches are searched for a failure, or for an acceptance."""


def accept(
    instance: dg.DagsterInstance,
    asset_key: KeyLike,
    *,
    partition: str | None = None,
    check: str | None = None,
    column: str | None = None,
    undo: bool = False,
    by: str | None = None,
    reason: str = "",
) -> Batch:
    """Makes a failing batch the new normal, and turns what was accepted green. Gives the batch as it then stands.

    Args:
        instance: The Dagster instance that holds the asset's history.
        asset_key: The asset.
        partition: The partition to accept. By default it is the latest batch that fails.
        check: Accept only this check's findings, such as "schema". The others go on failing.
        column: Accept only the findings about this column, or this custom metric.
        undo: Withdraw the latest acceptance instead, so that its findings fail again.
        by: Who accepts it. By default it is the user of this process.
        reason: Why it is the new normal.
    """
    from ..store.recent import last_written

    key, check = as_key(asset_key), check and check.removeprefix(CHECK_PREFIX)
    subject = repr(key.to_user_string()) + ("" if partition is None else f" in the partition {partition!r}")
    batches = last_written(instance, key, partition, MAX_SEARCHED_BATCHES)
    if undo:
        before = _last_accepted(batches, subject, check, column)
        after = before.without_last_acceptance()
    else:
        wanted = Acceptance(by=by or getpass.getuser(), reason=reason, at=datetime.now(UTC), check=check, column=column)
        before = _last_failing(batches, subject, wanted)
        after = before.accepted(wanted.model_copy(update={"earlier": before.acceptance}))

    changed = dict.fromkeys(new.check for old, new in zip(before.findings, after.findings, strict=True) if new != old)
    results = {name: result_of([finding for finding in after.findings if finding.check == name]) for name in changed}
    own = instance.fetch_materializations(dg.AssetRecordsFilter(key, storage_ids=[after.storage_id or 0]), 1).records
    settled = Settled(Acquired(before, next(iter(own), None)), after, results, withdraws=undo)
    RunlessWriter(instance).write(publish(instance, key, [settled]))
    return after


def _last_failing(batches: Sequence[Batch], subject: str, wanted: Acceptance) -> Batch:
    """Finds the batch to accept: the newest that fails and wasn't replaced by a rerun, or else one never judged."""
    if not batches:
        raise ValueError(f"There is nothing to accept: {subject} has no batch.")
    newest_last = sorted(batches, key=lambda batch: (bool(batch.run_id or batch.findings), batch.storage_id))
    current = {batch.partition: batch for batch in newest_last}.values()
    failing = [batch for batch in current if any(map(wanted.covers, batch.anomalies))]
    if failing:
        return max(failing, key=lambda batch: (batch.at, batch.storage_id))
    if not (newest_last[-1].findings or wanted.check or wanted.column):
        return newest_last[-1]
    anomalies = [anomaly for batch in current for anomaly in batch.anomalies]
    if wanted.column and (whole := next((f.check for f in anomalies if f.column and not accepted_as(f)), None)):
        raise ValueError(f"The check {whole} of {subject} is accepted whole: name that check, and no column.")
    named = ((f.check, accepted_as(f) if f.check == "metrics" or not f.metric else f.column) for f in anomalies)
    there = (" on ".join(filter(None, pair)) for pair in named)
    if others := listed(dict.fromkeys(there), most=10):
        raise ValueError(f"There is nothing like that to accept: what fails for {subject} is {others}.")
    raise ValueError(f"There is nothing to accept: nothing fails for {subject} among the sentinel checks.")


def _last_accepted(batches: Sequence[Batch], subject: str, check: str | None, column: str | None) -> Batch:
    accepted = [(batch.acceptance, batch) for batch in batches if batch.acceptance]
    if not accepted:
        raise ValueError(f"There is nothing to undo: {subject} has no acceptance.")
    last, batch = max(accepted, key=lambda pair: pair[0].at)
    if check not in (None, last.check) or column not in (None, last.column):
        what = " on ".join(filter(None, (last.check or "everything", last.column)))
        raise ValueError(f"Only the latest acceptance can be undone, and for {subject} that is of {what}.")
    return batch


class AcceptConfig(dg.Config):
    asset: str = Field(description="The asset's key, such as silver/orders.")
    by: str = Field(default="the Dagster UI", description="Who accepts the change.")
    reason: str = Field(default="", description="Why it is the new normal.")
    partition: str | None = Field(default=None, description="By default, the latest batch that fails is accepted.")
    check: str | None = Field(default=None, description="Accept only this check, such as schema.")
    column: str | None = Field(default=None, description="Accept only the findings about this column.")
    undo: bool = Field(default=False, description="Withdraw the latest acceptance instead.")


def accept_job(project: Project) -> dg.JobDefinition:
    """Gives the job that runs `accept` from the UI's Launchpad."""

    @dg.op(name="sentinel_accept_change")
    def accept_op(context: dg.OpExecutionContext, config: AcceptConfig) -> None:
        asset = project.name(config.asset)
        batch = accept(context.instance, project.key(asset), **config.model_dump(exclude={"asset"}))
        done = "Withdrew the latest acceptance of" if config.undo else "Accepted"
        context.log.info("%s the batch of %s from %s.", done, asset, batch.partition or f"{batch.at:%Y-%m-%d %H:%M %Z}")
        for anomaly in batch.anomalies:
            context.log.warning("It fails %s: %s", anomaly.check, anomaly.message)

    description = "Accepts a failing batch, or one check or column of it, as the new normal. It can also undo that."
    return job_of(accept_op, "sentinel_accept", description)
