"""The place to write for whoever has no run: the catch-up sensor, and a person who accepts a batch."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from uuid import uuid4

import dagster as dg

from ..definitions.project import Project
from ..internals import add_to_run, is_planned_for, planned_check
from ..judging.acquire import Acquired
from ..judging.publish import Event, Settled, evaluations_of
from ..judging.results import PENDING, Result, results_of
from ..store.materializations import latest_materialization
from ..store.run_logs import events_of_run

MAX_RUNS = 200
"""The most started runs, and the most queued ones, that are searched for a check."""
MAX_RUN_SECONDS = 86_400
"""How long after writing an asset a run counts as in progress. One whose worker has died never ends by itself."""

_Status = dg.DagsterRunStatus
_UNFINISHED = ([_Status.STARTING, _Status.STARTED, _Status.CANCELING], [_Status.NOT_STARTED, _Status.QUEUED])


class RunlessWriter:
    """Stores events outside any run. Dagster shows a check's last result, so one that would hide a newer is dropped."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._planned = cache(self._read_planned)
        self._spare_run_id = str(uuid4())
        self.results = 0
        """How many results it has written."""

    def write(self, events: Iterable[Event], run: dg.DagsterRun | None = None) -> None:
        """Stores events in order. Results go into the log of the ended `run` that owes them, if there is one."""
        latest = cache(lambda key, partition: latest_materialization(self._instance, key, partition))
        for event in events:
            if isinstance(event, dg.AssetObservation):
                self._instance.report_runless_asset_event(event)
                continue
            target = event.target_materialization_data
            newest = latest(event.asset_key, event.partition) if target else None
            if not (target and newest and newest.storage_id != target.storage_id) and not self._is_planned(event):
                self._write_result(event, run)
                self.results += 1

    def _write_result(self, result: dg.AssetCheckEvaluation, run: dg.DagsterRun | None) -> None:
        if run:
            return add_to_run(self._instance, run.run_id, run.job_name, result)
        try:
            self._instance.report_runless_asset_event(result)
        except Exception:
            if result.partition is None:
                raise
            # Dagster's tables take one result for each run, check and partition, and "no run" counts as one run.
            add_to_run(self._instance, self._spare_run_id, "", result)

    def is_running(self, materialization: dg.EventLogRecord) -> bool:
        """Says whether the run that wrote a materialization is still in progress."""
        is_recent = time.time() - materialization.timestamp < MAX_RUN_SECONDS
        return is_recent and any(run.run_id == materialization.run_id for run in self._unfinished)

    def _is_planned(self, result: dg.AssetCheckEvaluation) -> bool:
        """Says whether an unfinished run is to report this check. Dagster would go on showing our result instead."""
        partition = result.partition
        runs = (
            run for run in self._unfinished if not partition or run.tags.get("dagster/partition") in (None, partition)
        )
        plans = (self._planned(run.run_id).get((result.asset_key, result.check_name)) for run in runs)
        return any(plan and is_planned_for(plan, partition) for plan in plans)

    @cached_property
    def _unfinished(self) -> Sequence[dg.DagsterRun]:
        filters = (dg.RunsFilter(statuses=statuses) for statuses in _UNFINISHED)
        return [run.dagster_run for each in filters for run in self._instance.get_run_records(each, limit=MAX_RUNS)]

    def _read_planned(self, run_id: str) -> dict[tuple[dg.AssetKey, str], dg.EventLogRecord]:
        planned = events_of_run(self._instance, run_id, {dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED})
        return {planned_check(event): event for event in planned or ()}


def results_so_far(
    project: Project, asset: str, acquired: Acquired, checks: Sequence[str], reason: str, *, is_pending: bool = False
) -> list[Event]:
    """Gives results without judging: a check's stored findings, or else a pass that says why there are none yet.

    With `is_pending`, that pass only stands in until a run has read the table.
    """
    found = {finding.check for finding in acquired.stored.findings}
    results = results_of(acquired.stored, [check for check in checks if check in found], asset, project)
    passed = replace(Result.not_measured(reason, yet=True), metadata={PENDING: True} if is_pending else {})
    for check in (check for check in checks if check not in found):
        results[check] = replace(passed, blocks=project.policies[asset].blocks(check))
    return [*evaluations_of(project.key(asset), [Settled(acquired, acquired.stored, results)])]
