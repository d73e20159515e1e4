"""The job that writes the report, and its schedule."""

from pathlib import Path

import dagster as dg

from ..definitions.project import Project
from ..jobs import job_of

JOB_NAME = "sentinel_report"
BATCHES = 60


def definitions(project: Project) -> dg.Definitions:
    """Nothing, unless the project gave a `report_path`."""
    path, cron = project.settings.report_path, project.settings.report_schedule
    if path is None:
        if cron is not None:
            raise ValueError("report_schedule needs a report_path: the file that the report is written to.")
        return dg.Definitions()
    if "://" in str(path):
        raise ValueError("report_path takes a local or mounted path, not a URL.")
    job = _job(project, str(path))
    if cron is None:
        return dg.Definitions(jobs=[job])
    try:
        schedule = dg.ScheduleDefinition(job=job, cron_schedule=cron, default_status=dg.DefaultScheduleStatus.RUNNING)
    except dg.DagsterInvalidDefinitionError:
        raise ValueError(f"report_schedule takes a cron expression such as '0 7 * * *', not {cron!r}.") from None
    return dg.Definitions(jobs=[job], schedules=[schedule])


def _job(project: Project, path: str) -> dg.JobDefinition:
    @dg.op(name="sentinel_write_report")
    def write_report(context: dg.OpExecutionContext) -> None:
        from ...report.health_page import headline, health_page
        from ...report.html import save
        from .snapshot import snapshot_of

        snapshot = snapshot_of(context.instance, project, batches=BATCHES, for_charts=True)
        file = Path(path).expanduser()
        save(health_page(snapshot), file)
        context.log.info("%s. The report is at %s", headline(snapshot), file.resolve())

    return job_of(write_report, JOB_NAME, "Writes the health of every asset to one HTML page.")
