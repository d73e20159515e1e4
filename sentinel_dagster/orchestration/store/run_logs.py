"""Reads events across assets: by one private call where that is allowed, and else by public calls for each asset."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import dagster as dg

from ..internals import last_materialization_records, run_events
from .events import newest_first
from .materializations import MAX_SEARCHED
from .refusals import unless_refused
from .reserved import DBT

_Events = Sequence[dg.EventLogRecord]


def events_of_run(instance: dg.DagsterInstance, run_id: str, types: set[dg.DagsterEventType]) -> _Events | None:
    """Reads a run's events of some types. Gives None if the instance refuses."""
    return unless_refused(instance, partial(run_events, instance, run_id, types), "the logs of runs")


def materializations_of_run(instance: dg.DagsterInstance, run: dg.DagsterRun) -> _Events:
    events = events_of_run(instance, run.run_id, {dg.DagsterEventType.ASSET_MATERIALIZATION})
    return sorted(_written_by(instance, run), key=lambda event: event.storage_id) if events is None else events


def results_of_run(instance: dg.DagsterInstance, run_id: str, types: set[dg.DagsterEventType]) -> _Events:
    """Reads the events that hold other tools' results or, if refused, our own records of dbt's unit tests."""
    if (events := events_of_run(instance, run_id, types)) is not None:
        return events
    return [event for event in reversed(instance.fetch_observations(DBT, 100).records) if event.run_id == run_id]


def materializations_after(instance: dg.DagsterInstance, limit: int, after: int | None) -> _Events:
    """Gives the first materializations of any asset after a storage id. Given none, it gives the newest ones."""
    lasts = last_materialization_records(instance)
    if after is None:
        return sorted(lasts, key=lambda event: -event.storage_id)[:limit]
    changed = (dg.AssetRecordsFilter(_key(last), after_storage_id=after) for last in lasts if last.storage_id > after)
    pages = (instance.fetch_materializations(records, limit, ascending=True).records for records in changed)
    return sorted((event for page in pages for event in page), key=lambda event: event.storage_id)[:limit]


def last_materialization_before(instance: dg.DagsterInstance, time: float, storage_id: int | None) -> int:
    """Gives the id of any asset's last materialization before a time and, if given, before a storage id, or 0."""
    found = [0]
    for last in last_materialization_records(instance):
        if last.timestamp < time and (storage_id is None or last.storage_id < storage_id):
            found.append(last.storage_id)
        else:
            earlier = dg.AssetRecordsFilter(_key(last), before_timestamp=time, before_storage_id=storage_id)
            found += [event.storage_id for event in instance.fetch_materializations(earlier, 1).records]
    return max(found)


def _written_by(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Iterator[dg.EventLogRecord]:
    record = instance.get_run_record_by_id(run.run_id)
    since = record.create_timestamp.timestamp() - 1 if record else 0
    keys = list(run.asset_selection or ())  # A run of a whole job selects nothing, and a run of checks only those.
    for last in last_materialization_records(instance, keys or None) if keys or not run.asset_check_selection else ():
        if last.run_id == run.run_id and last.partition_key is None:
            yield last
        elif last.timestamp > since:
            recent = newest_first(
                instance.fetch_materializations, dg.AssetRecordsFilter(_key(last), after_timestamp=since)
            )
            yield from (event for event in islice(recent, MAX_SEARCHED) if event.run_id == run.run_id)


def _key(event: dg.EventLogRecord) -> dg.AssetKey:
    assert event.asset_key
    return event.asset_key
