"""Defines the jobs that check external assets, which no run materializes."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX
from ..definitions.project import Project
from .table_location import is_read_in_place

JOB_NAME = "sentinel_external"


def definitions(project: Project) -> dg.Definitions:
    """Gives one job for each partitions definition, since a job can have only one, and their schedules."""
    groups: dict[dg.PartitionsDefinition[Any] | None, list[str]] = {}
    for asset in sorted(project.declared_checks):
        if is_read_in_place(project, asset):
            groups.setdefault(project.specs[asset].partitions_def, []).append(asset)
    jobs = {partitions: _job(project, assets, partitions) for partitions, assets in groups.items()}
    cron = project.settings.external_schedule
    schedules = [_schedule(job, partitions, cron) for partitions, job in jobs.items()] if cron else []
    return dg.Definitions(jobs=list(jobs.values()), schedules=schedules)


def _job(project: Project, assets: list[str], partitions: dg.PartitionsDefinition[Any] | None) -> Any:
    checks = [dg.AssetCheckKey(project.key(a), CHECK_PREFIX + check) for a in assets for check in project.checks[a]]
    # Dagster takes a job's partitions from the assets that it materializes, or else from its config.
    config = dg.PartitionedConfig(partitions, run_config_for_partition_key_fn=lambda _: {}) if partitions else None
    return dg.define_asset_job(
        JOB_NAME if partitions is None else f"{JOB_NAME}_{project.key(assets[0]).to_python_identifier()}",
        selection=dg.AssetSelection.checks(*checks),
        config=config,
        description="Measures and judges tables that are written outside Dagster.",
    )


def _schedule(job: Any, partitions: dg.PartitionsDefinition[Any] | None, cron: str) -> dg.ScheduleDefinition:
    def requests(context: dg.ScheduleEvaluationContext) -> Iterator[dg.RunRequest]:
        keys = [None] if partitions is None else _current_keys(partitions, context)
        yield from (dg.RunRequest(run_key=key, partition_key=key) for key in keys)

    return dg.ScheduleDefinition(
        name=f"{job.name}_schedule",
        job=job,
        cron_schedule=cron,
        execution_fn=requests,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )


def _current_keys(partitions: dg.PartitionsDefinition[Any], context: dg.ScheduleEvaluationContext) -> Any:
    """Gives the partitions to check: the latest window of time, and every key of any other kind."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        keys = {each.name: _current_keys(each.partitions_def, context) for each in partitions.partitions_defs}
        return [dg.MultiPartitionKey(dict(zip(keys, chosen, strict=True))) for chosen in product(*keys.values())]
    if isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        return partitions.get_partition_keys(current_time=context.scheduled_execution_time)[-1:]
    if isinstance(partitions, dg.DynamicPartitionsDefinition) and partitions.name:
        return context.instance.get_dynamic_partitions(partitions.name)
    return partitions.get_partition_keys()
