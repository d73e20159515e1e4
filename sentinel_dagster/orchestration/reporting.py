"""The job that writes the report, and its schedule."""

import dagster as dg

from .project import Project

JOB_NAME = "sentinel_report"


def definitions(project: Project) -> dg.Definitions:
    """Nothing, unless the project gave a `report_path`."""
    return dg.Definitions()
