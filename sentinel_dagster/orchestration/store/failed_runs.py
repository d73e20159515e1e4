"""Finds the runs that were to write an asset and failed, where nothing has written it since."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache

import dagster as dg

from ...records.failed_run import FailedRun
from ..internals import failure_in, last_runs, planned_asset
from .materializations import latest_materialization
from .run_logs import events_of_run

MAX_RUNS = 20
"""The number of the newest failed runs that are read. As many more are read if they are an asset's last."""

_Type = dg.DagsterEventType
_PLANNED = _Type.ASSET_MATERIALIZATION_PLANNED
_READ = {_PLANNED, _Type.STEP_FAILURE, _Type.STEP_SUCCESS, _Type.STEP_SKIPPED}


def failed_runs(instance: dg.DagsterInstance, keys: Mapping[str, dg.AssetKey]) -> dict[str, list[FailedRun]]:
    """Lists each asset's failed runs since it, or the run's partition, was last written, newest first."""
    if not keys:
        return {}
    last = last_runs(instance, list(keys.values()))
    unwritten = {run for run, written in last.values() if run and not (written and written.run_id == run)}
    theirs = instance.get_run_records(dg.RunsFilter(run_ids=list(unwritten))) if unwritten else []
    newest = instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]), MAX_RUNS)
    runs = {record.dagster_run.run_id: record for record in newest}
    older = [each for each in theirs if each.dagster_run.is_failure and each.dagster_run.run_id not in runs]
    runs |= {record.dagster_run.run_id: record for record in older[:MAX_RUNS]}
    # A later run that succeeded and wrote nothing had nothing new to write.
    idle = {record.dagster_run.run_id for record in theirs if record.dagster_run.is_success}

    @cache
    def written_at(asset: str, partition: str | None) -> float:
        event = latest_materialization(instance, keys[asset], partition) if partition else last[asset][1]
        return event.timestamp if event else 0

    found = defaultdict(list)
    for run_id, record in runs.items():
        if (events := events_of_run(instance, run_id, _READ)) is not None:
            failures = list(_failures_in(events, run_id))
        else:  # The instance won't give the log, so only the last run of each asset is known.
            untold = FailedRun(run_id=run_id, at=record.create_timestamp, why="nothing was written")
            failures = [(asset, untold) for asset, (run, _) in last.items() if run == run_id and run in unwritten]
        for asset, failure in failures:
            is_open = asset in last and (failure.partition or last[asset][0] not in idle)
            if is_open and written_at(asset, failure.partition) < failure.at.timestamp():
                found[asset].append(failure)
    return {asset: sorted(own, key=lambda each: each.at, reverse=True) for asset, own in found.items()}


def _failures_in(events: Sequence[dg.EventLogRecord], run_id: str) -> Iterator[tuple[str, FailedRun]]:
    """Yields each asset that a failed run planned, unless its own step ended well."""
    ends = {event.event_log_entry.step_key: event for event in events if not _is(event, _PLANNED)}
    errors = {step: failure_in(event) for step, event in ends.items() if _is(event, _Type.STEP_FAILURE)}
    for plan in (event for event in events if _is(event, _PLANNED)):
        asset, partition, step = planned_asset(plan)
        if step in errors:
            why = f"its step raised {errors[step]}"
        elif step in ends:
            continue
        else:
            why = f"the step {next(iter(errors))} failed before it" if errors else "the run died before its step ended"
        at = datetime.fromtimestamp(plan.timestamp, UTC)
        yield asset, FailedRun(run_id=run_id, at=at, partition=partition, why=why)


def _is(event: dg.EventLogRecord, kind: dg.DagsterEventType) -> bool:
    return event.event_log_entry.dagster_event_type == kind
