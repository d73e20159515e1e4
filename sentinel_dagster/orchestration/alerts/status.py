"""The incidents, as a process other than the sensor sees them."""

from datetime import UTC, datetime
from math import inf

import dagster as dg

from ...records.incident import Incident
from ..definitions.project import Project
from ..store import sensor_state
from ..store.sensor_state import SensorState
from .deliver.incidents_asset import worst_first
from .ingest.ingester import Ingester
from .lineage import Lineage


def open_incidents(instance: dg.DagsterInstance, project: Project) -> list[Incident]:
    """Worst first. Events that the sensor has not read yet count too, and nothing is written."""
    now = datetime.now(UTC)
    state = _state_of(instance, project, now)
    Ingester(instance, project, state, Lineage(instance, project), now).run(seconds_each=inf)
    return worst_first(incident for incident in state.incidents.values() if incident.active)


def _state_of(instance: dg.DagsterInstance, project: Project, now: datetime) -> SensorState:
    """The newest that knows the project's assets. With none, the sensor never ran, and the last day counts."""
    own = sensor_state.own_assets(project)
    found = filter(None, (sensor_state.load(instance, name) for name in sensor_state.names(instance)))
    ours = [state for state in found if not own.isdisjoint(state.landmarks)]
    return max(ours, key=lambda state: state.saved_at or now, default=sensor_state.new_state("", now))
