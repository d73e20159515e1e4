"""A stand-in for Dagster's daemon, which can't run under a moved clock."""

from dataclasses import dataclass, field
from datetime import datetime

import dagster as dg
from dagster._utils.schedules import schedule_execution_time_iterator

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass
class Daemon:
    """What the daemon remembers between ticks. It runs the sensors and schedules that are on by default."""

    last_tick: datetime | None = None
    cursors: dict[str, str | None] = field(default_factory=dict)
    run_keys: set[tuple[str, str]] = field(default_factory=set)

    def tick(self, defs: dg.Definitions, instance: dg.DagsterInstance, now: datetime) -> None:
        """Evaluates each of them once, and carries out the runs that it asks for."""
        repository = defs.get_repository_def()
        for schedule in repository.schedule_defs:
            if schedule.default_status == dg.DefaultScheduleStatus.RUNNING and (due := self._due(schedule, now)):
                with dg.build_schedule_context(instance, due, repository_def=repository) as context:
                    self._launch(defs, instance, schedule, schedule.evaluate_tick(context).run_requests)
        for sensor in repository.sensor_defs:
            if sensor.default_status == dg.DefaultSensorStatus.RUNNING:
                known = {"cursor": self.cursors.get(sensor.name), "sensor_name": sensor.name}
                with dg.build_sensor_context(instance, repository_def=repository, **known) as context:
                    context.log.disabled = True
                    result = sensor.evaluate_tick(context)
                self.cursors[sensor.name] = result.cursor
                for event in result.asset_events:
                    instance.report_runless_asset_event(event)
                self._launch(defs, instance, sensor, result.run_requests)
        self.last_tick = now

    def _due(self, schedule: dg.ScheduleDefinition, now: datetime) -> datetime | None:
        since = (self.last_tick or now).timestamp() + 1
        due = next(schedule_execution_time_iterator(since, schedule.cron_schedule, schedule.execution_timezone))
        return due if due <= now else None

    def _launch(self, defs: dg.Definitions, instance: dg.DagsterInstance, asker, requests) -> None:
        for request in requests or ():
            if request.run_key and (asker.name, request.run_key) in self.run_keys:
                continue
            self.run_keys.add((asker.name, request.run_key))
            job = defs.resolve_job_def(request.job_name or asker.job_name)
            assets, checks = request.asset_selection, request.asset_check_keys
            if assets or checks:
                checks = None if checks is None else set(checks)
                job = job.get_subset(asset_selection=set(assets or ()), asset_check_selection=checks)
            job.execute_in_process(
                QUIET | request.run_config, instance=instance, partition_key=request.partition_key, tags=request.tags
            )
