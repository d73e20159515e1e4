"""Defines the job that writes the report, and its schedule."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import dagster as dg

from ..definitions.project import Project
from ..jobs import job_of

if TYPE_CHECKING:
    from ...report.snapshot import Snapshot

JOB_NAME = "sentinel_report"
BATCHES = 60


def definitions(project: Project) -> dg.Definitions:
    """Defines the job if the project gave a `report_path`, and the schedule if it gave a `report_schedule` too."""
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


def write_report(
    instance: dg.DagsterInstance,
    project: Project,
    path: Path,
    batches: int = BATCHES,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> "Snapshot":
    """Writes the page, and returns what it shows."""
    from ...report.pages import health_page, save
    from .snapshot import snapshot_of

    snapshot = snapshot_of(instance, project, batches=batches, for_charts=True, progress=progress)
    save(health_page(snapshot), path)
    return snapshot


def _job(project: Project, path: str) -> dg.JobDefinition:
    @dg.op(name="sentinel_write_report")
    def write(context: dg.OpExecutionContext) -> None:
        file = Path(path).expanduser()
        snapshot = write_report(context.instance, project, file)
        context.log.info("%s. The report is at %s", snapshot.headline, file.resolve())

    return job_of(write, JOB_NAME, "Writes the health of every asset to one HTML page.")
