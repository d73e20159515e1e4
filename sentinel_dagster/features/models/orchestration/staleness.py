"""Tells whether a model's verdict is older than its data. Each verdict keeps its state, so there is no cursor."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256

import dagster as dg

from .event_log import MAX_VERSIONS, EventLog
from .last_verdict import last_verdict

PATIENCE = timedelta(minutes=15)
"""How long a run in progress is waited for."""

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


class Staleness:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._events_of = cache(self._newest_events)
        self._series_of = cache(lambda asset: log.by_series(asset, log.partitions(asset)))

    def state(self, model: str, partition: str | None) -> str:
        """A hash that changes with every write or measurement above the model, and with its features."""
        features = self._log.project.policies[model].features
        events = [event.storage_id for event in self._events_above(model, partition)]
        return sha256(repr((events, features)).encode()).hexdigest()[:16]

    def due(self, model: str, job: str) -> Iterator[tuple[str | None, str]]:
        """Each partition to check again, with a key that is the same for as long as the reason is."""
        for partition in self._log.newest_partitions(model):
            versions = self._log.versions(model, partition)
            if training := versions.written():
                known, state = last_verdict(versions, training.storage_id), self.state(model, partition)
                events = [training, *self._events_above(model, partition)]
                if known.state != state and not self._is_busy(model, job, events):
                    yield partition, f"{training.storage_id}:{known.read_until}:{state}"

    def _is_busy(self, model: str, job: str, events: Sequence[dg.EventLogRecord]) -> bool:
        """Whether a check is under way, or a run that may yet retrain the model and make a BLOCK a false alarm."""
        instance, recently = self._log.instance, datetime.now(UTC) - PATIENCE
        if instance.get_run_records(dg.RunsFilter(job_name=job, statuses=_UNFINISHED, created_after=recently), 1):
            return True
        newest = max(events, key=lambda event: event.storage_id)
        run = instance.get_run_by_id(newest.run_id) if newest.timestamp > recently.timestamp() else None
        if run is None or run.is_finished:
            return False
        return not run.asset_selection or self._log.project.key(model) in run.asset_selection

    def _events_above(self, model: str, partition: str | None) -> list[dg.EventLogRecord]:
        series = self._log.series_of(model, partition)
        return [event for asset in self._log.project.graph.upstream(model) for event in self._events_of(asset, series)]

    def _newest_events(self, asset: str, series: str) -> list[dg.EventLogRecord]:
        """The series' newest events, so that a write for one region launches no check of another's model."""
        own = self._series_of(asset).get(series) if series and self._log.is_partitioned(asset) else None
        versions = self._log.versions(asset, *(own or ())[-MAX_VERSIONS:])
        if self._log.project.has_table_checks(asset):
            return versions.newest_events()
        return [event for event in [versions.written()] if event]
