"""Gives our checks to the jobs that select with dbt's syntax, as `build_schedule_from_dbt_selection` does.

Any other selection takes all the checks of its assets. dbt's takes only dbt's tests.
"""

from typing import Any

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX
from ..internals import with_fields, with_jobs
from .project import Project

_PARTS = ("operands", "left", "right", "child")
"""Where a selection holds the selections that it is made of."""


class DbtJobs:
    """Copies jobs, schedules and sensors. What has no dbt selection is given back as it is."""

    def __init__(self, project: Project) -> None:
        checks = ((asset, check) for asset in project.dbt_nodes for check in project.checks.get(asset, ()))
        self._checks = [dg.AssetCheckKey(project.key(asset), CHECK_PREFIX + check) for asset, check in checks]
        self._copies: dict[int, Any] = {}

    def job(self, job: Any) -> Any:
        """Always gives the same copy, since Dagster refuses two jobs of one name."""
        if id(job) not in self._copies:
            own = getattr(job, "selection", None)
            selection = self._widened(own) if self._checks else own
            self._copies[id(job)] = job if selection is own else with_fields(job, selection=selection)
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
