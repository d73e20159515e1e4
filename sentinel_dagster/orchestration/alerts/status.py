"""Reads the incidents from a process other than the sensor, such as the command line."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from math import inf

import dagster as dg

from ...records.alerts.incident import Incident
from ...records.stored import UnreadableRecord
from ..definitions.project import Project
from ..store.sensor_state import LOOKBACK, SensorState
from ..store.state_store import StateStore
from .ingest.ingester import Ingester
from .lineage import Lineage


def open_incidents(instance: dg.DagsterInstance, project: Project) -> list[Incident]:
    """Lists the open incidents, worst first. Events that the sensor has yet to read count, and nothing is written."""
    return current_state(instance, project)[0].worst_first()


def incidents_at(instance: dg.DagsterInstance, asset: str, project: Project | None) -> list[Incident]:
    """Lists an origin's incidents, also the ended ones with flagged partitions. With no project, they are as saved."""
    store, states = StateStore(instance, logging.getLogger(__name__).warning), []
    for name in () if project else store.names():
        with suppress(UnreadableRecord):  # Its own sensor reports it.
            states.append(store.load(name))
    former = {name for state in filter(None, states) for name in state.former_names}
    current = [current_state(instance, project)[0]] if project else [s for s in states if s and s.name not in former]
    incidents = (each.as_it_stands for state in current for each in state.incidents.values())
    return [incident for incident in incidents if incident.asset == asset]


def current_state(instance: dg.DagsterInstance, project: Project) -> tuple[SensorState, float | None]:
    """Gives the sensor's state brought up to date, and the time of the first result that its stored form lacked."""
    now, report = datetime.now(UTC), logging.getLogger(__name__).warning
    state = StateStore(instance, report).find(project.own_assets) or SensorState(name="", since=now - LOOKBACK)
    ingester = Ingester(instance, project, state, Lineage(instance, project), now, report)
    ingester.run(seconds_each=inf)
    return state, ingester.first_event_at
