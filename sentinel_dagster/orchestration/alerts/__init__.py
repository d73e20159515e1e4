"""The sensor that turns judgements into alerts, and the jobs that go with it."""

import dagster as dg

from ..definitions.project import SENSOR_NAME, Project
from .jobs import silence_job, test_alert_job

TICK_SECONDS = 25
"""The time between two ticks. An idle tick makes three calls to the instance, and on Dagster+ each is a request."""


def definitions(project: Project) -> dg.Definitions:
    # Every step process loads these definitions, so the machinery is imported only once it is used.
    if project.settings.channels:
        from .routing import project_routes

        project_routes(project)  # A bad channel or selection fails at load.

    @dg.sensor(
        name=SENSOR_NAME,
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Groups failed checks and late data into incidents, and sends their alerts. "
        "The asset sentinel/incidents shows them. A preview sends nothing.",
    )
    def alerts(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        from .sensor import evaluate

        return dg.SkipReason(evaluate(context, project))

    return dg.Definitions(sensors=[alerts], jobs=[silence_job(project), test_alert_job(project)])
