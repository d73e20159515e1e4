"""The incidents, as a process other than the sensor sees them."""

import logging
from datetime import UTC, datetime
from math import inf

import dagster as dg

from ...records.alerts.incident import Incident
from ..definitions.project import Project
from ..store.event_state_store import EventStateStore
from ..store.sensor_state import LOOKBACK, SensorState
from ..store.state_store import find_state
from .ingest.ingester import Ingester
from .lineage import Lineage


def open_incidents(instance: dg.DagsterInstance, project: Project) -> list[Incident]:
    """Lists them, worst first. Events that the sensor has not read yet count too, and nothing is written."""
    return worst_first(current_state(instance, project)[0])


def current_state(instance: dg.DagsterInstance, project: Project) -> tuple[SensorState, float | None]:
    """Gives the sensor's state, unpacked and up to date, and the time of the first result that it didn't hold."""
    now, report = datetime.now(UTC), logging.getLogger(__name__).warning
    state = find_state(EventStateStore(instance), project.own_assets) or SensorState(name="", since=now - LOOKBACK)
    state.unpack_incidents(state.packed, report)
    ingester = Ingester(instance, project, state, Lineage(instance, project), now, report)
    ingester.run(seconds_each=inf)
    return state, ingester.first_event_at


def worst_first(state: SensorState) -> list[Incident]:
    failing = (incident for incident in state.incidents.values() if incident.active)
    return sorted(failing, key=lambda incident: (-incident.severity.rank, incident.opened_at, incident.asset))
