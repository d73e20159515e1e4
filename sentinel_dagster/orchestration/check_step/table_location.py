"""Says whether judging a batch means reading a table, which takes a run and can't be done in a sensor's tick."""

import dagster as dg

from ..capture.io_managers import is_captured
from ..capture.stored.locating import locate, possible_connectors
from ..capture.stored.location import Location
from ..definitions.policies import output_type
from ..definitions.project import Project

CATCH_UP_TAG = "sentinel/catch_up"
"""The tag of a run that is to judge every batch that was written since this timestamp and never judged."""


def may_read_table(project: Project, asset: str, event: dg.EventLogRecord | None = None) -> bool:
    """Says whether a check step may have to read the asset's table: for this materialization, or for any."""
    if project.policies[asset].source is not None:
        return True
    if location_of(project, asset, event) if event else possible_connectors(project, asset):
        return True
    if asset not in project.definitions or not project.has_table_checks(asset):
        return False
    returns = output_type(project.definitions[asset], project.key(asset)) not in (None, type(None))
    return returns and not is_captured(project, asset)


def location_of(project: Project, asset: str, event: dg.EventLogRecord | None) -> Location | None:
    """Gives the place of an asset's stored table, or None if it has none or has yet to write it."""
    policy = project.policies[asset]
    if policy.source is not None or not project.has_table_checks(asset):
        return None
    is_written = event or asset not in project.definitions or policy.table is not None
    return locate(project, asset, event) if is_written else None


def is_read_in_place(project: Project, asset: str) -> bool:
    """Says whether the asset is written outside Dagster, and its definition or policy points at its table."""
    if asset in project.definitions:
        return False
    return project.policies[asset].source is not None or location_of(project, asset, None) is not None
