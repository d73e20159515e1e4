"""The incidents, as a process other than the sensor sees them."""

from datetime import UTC, datetime
from math import inf

import dagster as dg

from ...records.incident import Incident
from ..definitions.project import Project
from ..store import sensor_state as ledgers
from ..store.sensor_state import SensorState
from .deliver.incidents_asset import worst_first
from .enrich.lineage import Lineage
from .ingest.intake import Intake


def open_incidents(instance: dg.DagsterInstance, project: Project) -> list[Incident]:
    """Worst first. Events that the sensor has not read yet count too, and nothing is written."""
    now = datetime.now(UTC)
    ledger = _ledger_of(instance, project, now)
    Intake(instance, project, ledger, Lineage(instance, project), now).run(seconds_each=inf)
    return worst_first(incident for incident in ledger.incidents.values() if incident.active)


def _ledger_of(instance: dg.DagsterInstance, project: Project, now: datetime) -> SensorState:
    """The newest that knows the project's assets. With none, the sensor never ran, and the last day counts."""
    own = ledgers.own_assets(project)
    found = filter(None, (ledgers.load(instance, name) for name in ledgers.names(instance)))
    ours = [ledger for ledger in found if not own.isdisjoint(ledger.landmarks)]
    return max(ours, key=lambda ledger: ledger.saved_at or now, default=ledgers.new_ledger("", now))
