"""Works out which results an ended run still owes."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX
from ..definitions.project import Project
from ..definitions.runs import partitions_of_run
from ..internals import evaluation_in, failure_in, planned_check
from ..judging.acquire import acquire
from ..judging.results import PENDING
from ..store.materializations import as_indexed
from ..store.run_logs import events_of_run, materializations_of_run

_Type = dg.DagsterEventType
_READ = {
    _Type.ASSET_MATERIALIZATION_PLANNED,
    _Type.ASSET_CHECK_EVALUATION_PLANNED,
    _Type.ASSET_MATERIALIZATION,
    _Type.ASSET_CHECK_EVALUATION,
    _Type.STEP_FAILURE,
}


@dataclass(frozen=True)
class Owed:
    """Some checks of one asset that have no final result."""

    asset: str
    checks: Sequence[str]
    written: dg.EventLogEntry | None = None
    """The materialization to judge. It is None where the run planned the checks and then wrote nothing."""
    is_left_out: bool = False
    """Whether the run selected the asset without these checks."""


class EndedRun:
    """What one run planned, wrote and reported, as its events tell."""

    def __init__(self, instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun) -> None:
        self.run, self._instance, self._project = run, instance, project
        events = events_of_run(instance, run.run_id, _READ)
        self._has_log, self._events = events is not None, events or ()

    def owed(self) -> list[Owed]:
        """Lists the checks that lack a final result, parents first."""
        order = {asset: n for n, asset in enumerate(self._project.graph.parents_first)}
        owed = self._owed() if self._has_log else self._unjudged()
        return sorted((each for each in owed if each.checks), key=lambda each: order[each.asset])

    def partitions(self, asset: str) -> Sequence[str]:
        """Lists the asset's partitions that the run was for."""
        return partitions_of_run(self._instance, self.run, self._project.specs[asset])

    @property
    def cause(self) -> str:
        """A sentence that says why the run's checks did not all run."""
        failures = ((event.event_log_entry.step_key, failure_in(event)) for event in self._of(_Type.STEP_FAILURE))
        step, error = next(failures, (None, None))
        return f"The step {step} ended with {error}." if step else "The run ended before this check had run."

    def _owed(self) -> Iterator[Owed]:
        evaluations = filter(None, map(evaluation_in, self._of(_Type.ASSET_CHECK_EVALUATION)))
        final = [each for each in evaluations if PENDING not in each.metadata]
        reported = {(each.asset_key, each.partition, each.check_name) for each in final}
        planned = set(map(planned_check, self._of(_Type.ASSET_CHECK_EVALUATION_PLANNED)))
        selected = {event.asset_key for event in self._of(_Type.ASSET_MATERIALIZATION_PLANNED)}
        written = self._of(_Type.ASSET_MATERIALIZATION)
        for event in written:
            key = event.asset_key
            assert key
            asset = key.to_user_string()
            checks = self._project.declared_checks.get(asset, ())
            missing = [check for check in checks if (key, event.partition_key, CHECK_PREFIX + check) not in reported]
            left_out = [check for check in missing if key in selected and (key, CHECK_PREFIX + check) not in planned]
            yield Owed(asset, [check for check in missing if check not in left_out], event.event_log_entry)
            yield Owed(asset, left_out, event.event_log_entry, is_left_out=True)

        unwritten = {key for key, _ in planned} - {event.asset_key for event in written}
        pending = planned - {(each.asset_key, each.check_name) for each in final}
        for key in unwritten:
            checks = self._project.declared_checks.get(asset := key.to_user_string(), ())
            yield Owed(asset, [check for check in checks if (key, CHECK_PREFIX + check) in pending])

    def _unjudged(self) -> Iterator[Owed]:
        """Goes by the history of each batch that the run wrote, where the instance won't give its log."""
        selection = self.run.asset_check_selection
        for event in materializations_of_run(self._instance, self.run):
            key = event.asset_key
            assert key
            if checks := self._project.declared_checks.get(asset := key.to_user_string()):
                batch = acquire(self._instance, self._project, asset, event.partition_key, event)
                for_run = [
                    c for c in checks if selection is None or dg.AssetCheckKey(key, CHECK_PREFIX + c) in selection
                ]
                yield Owed(asset, [check for check in for_run if not batch.is_judged(check)], event.event_log_entry)
                yield Owed(asset, [c for c in checks if c not in for_run], event.event_log_entry, is_left_out=True)

    def _of(self, kind: dg.DagsterEventType) -> list[dg.EventLogRecord]:
        return [event for event in self._events if event.event_log_entry.dagster_event_type == kind]


def awaits_catch_up(instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun, assets: Container[str]) -> bool:
    """Says whether an ended run wrote a batch of one of these assets that is still to be judged."""
    for owed in EndedRun(instance, project, run).owed():
        if owed.asset in assets and owed.written and not owed.is_left_out:
            event = as_indexed(instance, project.key(owed.asset), owed.written)
            found = acquire(instance, project, owed.asset, event.partition_key, event).stored.findings if event else ()
            if event and not {finding.check for finding in found} >= set(owed.checks):
                return True
    return False
