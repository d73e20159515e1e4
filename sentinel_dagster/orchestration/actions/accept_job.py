"""The job that accepts a change from Dagster's UI."""

import dagster as dg
from pydantic import Field

from ..definitions.project import Project
from ..jobs import job_of, refusing


class AcceptConfig(dg.Config):
    asset: str = Field(description="The asset's key, such as silver/orders.")
    by: str = Field(default="the Dagster UI", description="Who accepts the change.")
    reason: str = Field(default="", description="Why it is the new normal.")
    partition: str | None = Field(default=None, description="By default, what fails now is accepted.")
    check: str | None = Field(default=None, description="Accept only this check, such as schema.")
    column: str | None = Field(default=None, description="Accept only the findings about this column.")
    undo: bool = Field(default=False, description="Withdraw the latest acceptance instead.")


def accept_job(project: Project) -> dg.JobDefinition:
    """Gives the job that runs `accept` from the UI's Launchpad."""

    @dg.op(name="sentinel_accept_change")
    def accept_op(context: dg.OpExecutionContext, config: AcceptConfig) -> None:
        from .accept import accept_with_symptoms

        if _was_done(context.instance, context.run):
            context.log.warning("This re-executes a run that did its work, so it changes nothing. Launch a new run.")
            return
        with refusing():
            key, options = project.key(project.name(config.asset)), config.model_dump(exclude={"asset"})
            changed = accept_with_symptoms(context.instance, key, project=project, **options)
        done = "Withdrew the acceptance of" if config.undo else "Accepted"
        for asset, batch in changed:
            context.log.info("%s the batch of %s from %s.", done, asset, batch.partition or f"{batch.at:%F %H:%M %Z}")
            for anomaly in batch.anomalies:
                context.log.warning("It fails %s: %s", anomaly.check, anomaly.message)

    description = "Accepts an incident, or one check or column of it, as the new normal. It can also undo that."
    return job_of(accept_op, "sentinel_accept", description)


def _was_done(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Says whether a run re-executes one that may have accepted something: it would now find another batch."""
    if run.root_run_id is None:
        return False
    first = instance.get_run_by_id(run.root_run_id)
    records = instance.get_run_records(dg.RunsFilter(tags={"dagster/root_run_id": run.root_run_id}))
    others = (record.dagster_run for record in records)
    return first is None or any(not each.is_failure for each in (first, *others) if each.run_id != run.run_id)
