"""Finds a model's last verdict, and tells whether the data above it has changed since."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from hashlib import sha256

import dagster as dg
from pydantic import Field

from ....orchestration.store.events import JUDGEMENT, stored_in
from ....records.batch import Acceptance
from ....records.judgement import Judgement
from ....records.stored import Stored, UnreadableRecord
from .. import CHECK
from ..records import Verdict, verdict_in
from .event_log import MAX_VERSIONS, EventLog, Versions

MAX_WAIT_FOR_RUN = timedelta(minutes=15)
"""The longest that a new verdict waits for a run in progress."""

_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


class LastVerdict(Stored):
    """A bookmark in a model's events. Each verdict stores it, so that the next reads only what came after."""

    training: int = 0
    """The storage id of the training's materialization. The next two fields are storage ids too."""
    read_until: int = 0
    accepted_at: int | None = None
    acceptance: Acceptance | None = None
    state: str | None = None
    """The hash of the assets above the model when the verdict was given."""
    verdict: Verdict | None = Field(default=None, exclude=True)


def last_verdict(model: Versions, training: int) -> LastVerdict:
    last, newest = LastVerdict(training=training), 0
    withdrawals: Counter[int | None] = Counter()  # By batch, those whose acceptance is still to be met.
    for event in model.observations(after=training):
        newest = max(newest, event.storage_id)
        if event.storage_id <= last.read_until:
            break
        with suppress(UnreadableRecord):
            if (judgement := stored_in(event, JUDGEMENT, Judgement)) is None:
                continue
            batch, acceptance = judgement.storage_id, judgement.acceptance
            if judgement.withdraws:
                last = LastVerdict(training=training)
                withdrawals[batch] += 1
            elif acceptance is None or event.run_id:  # A check in a run only repeats an acceptance.
                if last.verdict is None and not withdrawals:  # Else its bookmark may hold what was withdrawn.
                    last = _last_verdict_in(judgement, training) or last
            elif withdrawals[batch]:
                withdrawals[batch] -= 1
            elif acceptance.check in (None, CHECK) and acceptance.column is None:
                accepted = {"accepted_at": event.storage_id, "acceptance": acceptance, "state": None}
                return last.model_copy(update={**accepted, "read_until": newest})
    return last.model_copy(update={"read_until": newest})


def _last_verdict_in(judgement: Judgement, training: int) -> LastVerdict | None:
    carrier = next((finding for finding in judgement.findings if "bookmark" in finding.evidence), None)
    if carrier is None:
        return None
    stored = LastVerdict.unpack(carrier.evidence.get("bookmark"))
    # The check of an earlier training may end late.
    return stored.model_copy(update={"verdict": verdict_in([carrier])}) if stored.training == training else None


class Staleness:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self.is_waiting = False
        """Whether `due` has held a check back, because a run is in progress."""
        self._events_of = cache(self._newest_events)
        self._series_of = cache(lambda asset: log.by_series(asset, log.partitions(asset)))

    def state(self, model: str, partition: str | None) -> str:
        """Computes a hash that changes with every write or measurement above the model, and with its features."""
        features = self._log.project.policies[model].features
        events = [event.storage_id for event in self._events_above(model, partition)]
        return sha256(repr((events, features)).encode()).hexdigest()[:16]

    def due(self, model: str, job: str) -> Iterator[tuple[str | None, str]]:
        """Yields each partition whose verdict is stale, with a run key that changes only when its data does."""
        for partition in self._log.newest_partitions(model):
            versions = self._log.versions(model, partition)
            if training := versions.written():
                known, state = last_verdict(versions, training.storage_id), self.state(model, partition)
                events = [training, *self._events_above(model, partition)]
                if known.state != state and self._is_busy(model, job, events):
                    self.is_waiting = True
                elif known.state != state:
                    yield partition, f"{training.storage_id}:{known.read_until}:{state}"

    def _is_busy(self, model: str, job: str, events: Sequence[dg.EventLogRecord]) -> bool:
        """Says whether to wait: a check is under way, or a run that may yet retrain the model."""
        instance, recently = self._log.instance, datetime.now(UTC) - MAX_WAIT_FOR_RUN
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
        """Fetches the newest events of one series, so that a write for one region doesn't check another's model."""
        own = self._series_of(asset).get(series) if series and self._log.is_partitioned(asset) else None
        versions = self._log.versions(asset, *(own or ())[-MAX_VERSIONS:])
        if self._log.project.has_table_checks(asset):
            return versions.newest_events()
        return [event for event in [versions.written()] if event]
