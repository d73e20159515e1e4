"""Adapts the user's asset jobs to our checks.

A job that selects with dbt's syntax takes only dbt's tests, so our checks are added to it. And a job's hooks fire for
each of its steps, so they are told to pass over ours.
"""

from collections.abc import Container, Sequence
from functools import cache
from typing import Any

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX
from ..internals import jobs_targeted, with_fields, with_hook_fn, with_jobs
from .project import Project

_PARTS = ("operands", "left", "right", "child")
"""The fields in which a selection holds the selections that it is made of."""


def jobs_of(defs: dg.Definitions) -> list[Any]:
    """Lists the jobs of some definitions, with those that only a schedule or a sensor names."""
    automations = (*(defs.schedules or ()), *(defs.sensors or ()))
    return [*(defs.jobs or ()), *(job for each in automations for job in jobs_targeted(each))]


class UserJobs:
    """Copies jobs, schedules and sensors. One that needs no change is given back as it is."""

    def __init__(self, project: Project, our_steps: Container[str]) -> None:
        checks = ((asset, check) for asset in project.dbt_nodes for check in project.checks.get(asset, ()))
        self._checks = [dg.AssetCheckKey(project.key(asset), CHECK_PREFIX + check) for asset, check in checks]
        self._hook = cache(lambda hook: _passing_over(our_steps, hook))
        self._copies: dict[int, Any] = {}

    def job(self, job: Any) -> Any:
        """Gives the adapted job, and always the same copy, since Dagster refuses two jobs of one name."""
        if not hasattr(job, "selection"):  # It is already built, and so has no step of ours.
            return job
        if id(job) not in self._copies:
            changed = {"hooks": set(map(self._hook, job.hooks))} if job.hooks else {}
            if self._checks and (selection := self._widened(job.selection)) is not job.selection:
                changed["selection"] = selection
            self._copies[id(job)] = with_fields(job, **changed) if changed else job
        return self._copies[id(job)]

    def automation(self, schedule_or_sensor: Any) -> Any:
        return with_jobs(schedule_or_sensor, self.job)

    def _widened(self, selection: Any) -> Any:
        if type(selection).__name__ == "DbtManifestAssetSelection":
            return selection | (selection.upstream(depth=0) & dg.AssetSelection.checks(*self._checks))
        if isinstance(selection, list | tuple) and not isinstance(selection, dg.AssetSelection):
            parts = [self._widened(part) for part in selection]
            return selection if all(new is old for new, old in zip(parts, selection, strict=True)) else parts
        fields = {name: self._widened(getattr(selection, name)) for name in _PARTS if hasattr(selection, name)}
        changed = {name: part for name, part in fields.items() if part is not getattr(selection, name)}
        return with_fields(selection, **changed) if changed else selection


def _passing_over(steps: Container[str], hook: dg.HookDefinition) -> dg.HookDefinition:
    """Gives a hook that ignores these steps, unless one fails the run, as a blocking check does."""

    def hook_fn(context: dg.HookContext, events: Sequence[dg.DagsterEvent]) -> Any:
        if context.step_key in steps and not any(event.is_step_failure for event in events):
            return dg.HookExecutionResult(hook.name, is_skipped=True)
        return hook.hook_fn(context, events)

    return with_hook_fn(hook, hook_fn)
