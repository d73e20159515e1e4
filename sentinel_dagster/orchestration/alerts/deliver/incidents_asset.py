"""Shows incidents in the Dagster UI: in the tick's log, in its reason, and on a reserved asset."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import dagster as dg

from ....channels.wording import one_line, plain_text
from ....records.finding import Severity
from ....records.incident import Incident
from ....records.notification import Notification
from ....records.wording import counted, listed
from ...check_step.results import MAX_ROWS, table_of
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


def status_line(state: SensorState) -> str:
    """Names the open incidents and the channels in trouble, in a few hundred characters."""
    entries = [entry for _, entry in state.worst_first()]
    names = [f"{one_line(entry.asset, 60)} ({entry.severity})" for entry in entries[:3]]
    names += [f"{len(entries) - 3:,} more"] * (len(entries) > 3)
    sentences = [f"{counted(len(entries), 'open incident')}: {listed(names)}." if entries else "No open incident."]
    return one_line(" ".join([*sentences, *_problems(state)]), 500)


def show(instance: dg.DagsterInstance, state: SensorState, touched: Mapping[str, Incident], now: datetime) -> None:
    """Records the incidents as an observation, when they have changed. One that has ended is shown once more."""
    entries = {name: entry for name, entry in state.worst_first() if entry.announced}
    facts = [(name, entry.asset, str(entry.severity), entry.failing) for name, entry in entries.items()]
    troubled = [name for name, channel in state.channels.items() if channel.problem]
    ended = [incident for incident in touched.values() if incident.resolved_at == now]
    shown = sha256(repr((facts, troubled, state.silences)).encode()).hexdigest()[:16] if facts or troubled else ""
    if shown == state.shown and not ended:
        return
    worst = (touched.get(name) or state.peek(name).incident for name in list(entries)[:MAX_ROWS])
    incidents = [*filter(None, worst), *ended][:MAX_ROWS]
    metadata: dict[str, Any] = {"open incidents": len(entries)}
    if troubled:
        metadata["channels in trouble"] = " ".join(_problems(state))
    if incidents:
        metadata["incidents"] = table_of([_row(incident, state) for incident in incidents])
    metadata["code location"] = state.name.removesuffix("/__repository__")
    # The UI reads a description as Markdown, so users' text goes into the metadata.
    description = f"{counted(len(entries), 'open incident')}."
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
    return [channel.problem for channel in state.channels.values() if channel.problem]
