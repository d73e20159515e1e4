"""Runs `sentinel_model` again when something above a model changes, though the model itself didn't run."""

import re
from hashlib import sha256

import dagster as dg

from ....orchestration.definitions.project import Project
from ....orchestration.guard import guarded
from ....records.settings.checks import CHECK_PREFIX
from .. import CHECK

SENSOR_NAME = "sentinel_models"
PARTITION_TAG = "dagster/partition"
"""A job of checks alone has no partitions, so it refuses `partition_key`. Its checks still read this tag."""


def definitions(project: Project) -> dg.Definitions:
    """The sensor, and a job for each model, which people can launch too."""
    names = {model: _job_name(model) for model, policy in project.policies.items() if policy.model}
    jobs = [
        dg.define_asset_job(
            name,
            dg.AssetSelection.checks(dg.AssetCheckKey(project.key(model), CHECK_PREFIX + CHECK)),
            description=f"Checks whether the model {model} is still valid.",
        )
        for model, name in names.items()
    ]

    @dg.sensor(name=SENSOR_NAME, jobs=jobs, default_status=dg.DefaultSensorStatus.RUNNING)
    def sensor(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        """Checks each model again when an asset above it changes."""
        from .event_log import EventLog
        from .staleness import Staleness

        staleness, requests = Staleness(EventLog(context.instance, project)), []
        for model, job in names.items():
            with guarded(context.log, f"look for changes above the model {model}"):
                for partition, state in staleness.due(model, job):
                    tags = {PARTITION_TAG: partition} if partition else None
                    requests.append(dg.RunRequest(f"{model}:{state}", job_name=job, tags=tags))
        return requests or dg.SkipReason("No model needs a new verdict now.")

    return dg.Definitions(jobs=jobs, sensors=[sensor])


def _job_name(model: str) -> str:
    name = re.sub(r"\W", "_", model, flags=re.ASCII)
    return f"{CHECK_PREFIX}{CHECK}_{name}" + ("" if name == model else f"_{sha256(model.encode()).hexdigest()[:6]}")
