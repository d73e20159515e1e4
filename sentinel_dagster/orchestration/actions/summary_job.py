"""Defines the job that sends the summary, and its schedule."""

import dagster as dg

from ..alerts.jobs import fail_if_undelivered
from ..definitions.project import Project
from ..jobs import job_of


def summary_definitions(project: Project) -> dg.Definitions:
    """Gives the job that sends the summary, and its schedule, if the project asked for one."""
    if (cron := project.settings.summary) is None:
        return dg.Definitions()

    @dg.op(name="sentinel_send_summary")
    def send(context: dg.OpExecutionContext) -> None:
        from ...channels.wording import plain_text
        from .summary import send_summary

        summary, outcomes = send_summary(context.instance, project, context.run)
        context.log.info("%s", plain_text(summary))
        if not outcomes:
            context.log.warning("No channel takes summaries, so this one is in the log only.")
        fail_if_undelivered("The summary", outcomes)

    job = job_of(send, "sentinel_summary", "Sends a short summary: coverage, incidents and budgets. It pages nobody.")
    try:
        schedule = dg.ScheduleDefinition(
            job=job,
            cron_schedule=str(cron),
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description=job.description,
        )
    except dg.DagsterInvalidDefinitionError:
        raise ValueError(f"summary takes a cron expression such as '0 9 * * 1-5', not {cron!r}.") from None
    return dg.Definitions(jobs=[job], schedules=[schedule])
