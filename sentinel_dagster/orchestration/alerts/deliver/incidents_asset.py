"""Shows incidents in the Dagster UI: in the tick's log, in its reason, and on a reserved asset."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import dagster as dg

from ....channels.channel import Route
from ....channels.wording import one_line, plain_text
from ....records.finding import Severity
from ....records.incident import Incident
from ....records.notification import Notification
from ....records.wording import counted, listed
from ...check_step.results import table_of
from ...store.sensor_state import SensorState

INCIDENTS = dg.AssetKey(["sentinel", "incidents"])
_LEVELS = {
    Severity.LOW: logging.INFO,
    Severity.MEDIUM: logging.WARNING,
    Severity.HIGH: logging.ERROR,
    Severity.CRITICAL: logging.CRITICAL,
}


@dataclass(frozen=True)
class TickLog:
    """The channel that every project has. Dagster colours a line by its level."""

    log: logging.Logger

    def send(self, notification: Notification) -> None:
        over = all(each.event == "resolved" for each in notification.entries or [notification])
        self.log.log(logging.INFO if over else _LEVELS[notification.severity], plain_text(notification))

    @property
    def route(self) -> Route:
        return Route(
            channel=self, id="(log)", min_severity=None, selection=None, owners=(), timeout=10, digests=True, pause=0
        )


def worst_first(incidents: Iterable[Incident]) -> list[Incident]:
    return sorted(incidents, key=lambda i: (not i.active, -i.severity.rank, i.opened_at, i.asset))


def status_line(state: SensorState) -> str:
    """The open incidents and the channels in trouble, in a few hundred characters."""
    incidents = worst_first(incident for incident in state.incidents.values() if incident.active)
    names = listed((f"{one_line(incident.asset, 60)} ({incident.severity})" for incident in incidents), most=3)
    sentences = [f"{counted(len(incidents), 'open incident')}: {names}." if incidents else "No open incident."]
    return one_line(" ".join([*sentences, *_problems(state)]), 500)


def show(instance: dg.DagsterInstance, state: SensorState, now: datetime) -> None:
    """Records the incidents as an observation, when they have changed. One that has ended is shown once more."""
    incidents = worst_first(incident for incident in state.incidents.values() if incident.announced)
    rows = [(i.id, i.asset, i.severity, i.symptoms, _status(i, state)) for i in incidents if not i.resolved_at]
    troubled = [name for name, channel_state in state.accounts.items() if channel_state.problem]
    ended = any(incident.resolved_at == now for incident in incidents)
    shown = sha256(repr((rows, troubled)).encode()).hexdigest()[:16] if rows or troubled else ""
    if shown == state.shown and not ended:
        return
    metadata: dict[str, Any] = {"open incidents": len(rows)}
    if troubled:
        metadata["channels in trouble"] = " ".join(_problems(state))
    if incidents:
        metadata["incidents"] = table_of([_row(incident, state) for incident in incidents])
    metadata["code location"] = state.name.removesuffix("/__repository__")
    # The UI reads a description as Markdown, so users' text goes into the metadata.
    description = f"{counted(len(rows), 'open incident')}."
    instance.report_runless_asset_event(dg.AssetObservation(INCIDENTS, description, metadata=metadata))
    state.shown = shown


def _row(incident: Incident, state: SensorState) -> dict[str, str]:
    """With more columns, the UI leaves the sentence one word a line."""
    sentences = [
        one_line(incident.headline, 300),
        f"Flagged: {listed(incident.partitions, most=3)}." if incident.partitions else "",
        f"Also failing: {listed(incident.symptoms, most=3)}." if incident.symptoms else "",
        f"Incident {incident.id}, opened {incident.opened_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC.",
    ]
    return {
        "status": f"{incident.severity}, {_status(incident, state)}",
        "origin": incident.asset,
        "finding": " ".join(filter(None, sentences)),
    }


def _status(incident: Incident, state: SensorState) -> str:
    if incident.resolved_at:
        return incident.ending
    silence = state.silences.get(incident.asset)
    return f"silenced until {silence.until:%Y-%m-%d %H:%M} UTC" if silence else "open"


def _problems(state: SensorState) -> list[str]:
    return [channel_state.problem for channel_state in state.accounts.values() if channel_state.problem]
