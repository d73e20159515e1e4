"""Shows incidents in the Dagster UI: in the tick's log, in its reason, and on a reserved asset."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import dagster as dg

from ....channels.markdown import markdown
from ....channels.wording import Line, MessageText, Section, fit_to_limits, one_line, plain_text
from ....incidents.commands import each_finding
from ....incidents.message import as_it_stands
from ....incidents.notify_policy import silence_on
from ....incidents.repeats import short_hash
from ....records.alerts.incident import Incident
from ....records.alerts.notification import Notification
from ....records.finding import Severity
from ....records.wording import cause, counted, listed
from ...definitions.project import Project
from ...judging.results import MAX_ROWS, table_of
from ...store.events import metadata_of
from ...store.reserved import INCIDENTS, reserved_observation
from ...store.sensor_state import SensorState
from ..enrich.causes import causes_of
from ..enrich.locations import accept_link, link_to

MAX_IN_FULL = 10
MAX_WITH_CAUSES = 3
"""The number of incidents shown with their likely cause. Finding one's cause can take forty queries."""
_MAX_MARKDOWN = 50_000
_MAX_LINKS = 5
_ELSEWHERE = "open in other code locations"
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


def status_line(state: SensorState, failing: Sequence[Incident]) -> str:
    """Names the worst of the open incidents, and the channels in trouble, in a few hundred characters."""
    names = [
        f"{one_line(each.asset, 60)} ({each.severity}{', silenced' if silence_on(each, state.silences) else ''})"
        for each in failing[:3]
    ]
    names += [f"{len(failing) - 3:,} more"] * (len(failing) > 3)
    first = f"{counted(len(failing), 'open incident')}: {listed(names)}." if failing else "No open incident."
    return one_line(" ".join([first, *_problems(state)]), 500)


def show(
    instance: dg.DagsterInstance, project: Project, state: SensorState, failing: Sequence[Incident], now: datetime
) -> None:
    """Records the open incidents as an observation, when they have changed. One that has ended is shown once more."""
    entries = [incident for incident in failing if incident.announced]
    worst, ended = entries[:MAX_ROWS], [each for each in state.incidents.values() if each.resolved_at == now]
    facts = [(each.id, each.asset, each.severity, sum(not f.ending for f in each.failures)) for each in worst]
    at_origins = (failure for each in worst[:MAX_IN_FULL] for failure in each.at_origin if not failure.ending)
    sentences = [(failure.latest.partition, failure.latest.findings[0].message) for failure in at_origins]
    troubled = [name for name, channel in state.channels.items() if channel.problem]
    shown = short_hash((len(entries), facts, sentences, troubled, state.silences))
    if shown == state.shown and not ended:
        return
    metadata: dict[str, Any] = {"open incidents": len(entries)}
    if troubled:
        metadata["channels in trouble"] = " ".join(_problems(state))
    if first := worst[:MAX_IN_FULL]:
        causes = {incident.id: _causes(incident, instance, project) for incident in first[:MAX_WITH_CAUSES]}
        room = _MAX_MARKDOWN // len(first)
        pages = (_in_full(incident, causes.get(incident.id, ()), room, project, state, now) for incident in first)
        metadata["in full" if len(entries) == len(first) else f"the worst {len(first)} in full"] = dg.MetadataValue.md(
            "\n\n---\n\n".join(pages)
        )
    if worst or ended:
        metadata["incidents"] = table_of([_row(incident, state) for incident in [*worst, *ended][:MAX_ROWS]])
    for number, incident in enumerate(first, start=1):
        metadata[f"origin {number}"] = dg.MetadataValue.asset(project.key(incident.asset))
    metadata["code location"] = location_of(state.name)
    silenced = sum(silence_on(incident, state.silences) is not None for incident in entries)
    description = counted(len(entries), "open incident") + (f", {silenced:,} silenced." if silenced else ".")
    if elsewhere := _open_elsewhere(instance, state):
        metadata[_ELSEWHERE] = elsewhere
        description += f" Other code locations have {sum(elsewhere.values()):,}: see their earlier events."
    instance.report_runless_asset_event(reserved_observation(INCIDENTS, metadata, news=description))
    state.shown = shown


def location_of(state_name: str) -> str:
    """Gives the name of a state's code location, as the UI shows it."""
    return state_name.removesuffix("/__repository__")


def _open_elsewhere(instance: dg.DagsterInstance, state: SensorState) -> dict[str, int]:
    """Reads the other code locations' counts from the last event, so that ours never looks like an all-clear."""
    counts: dict[str, int] = {}
    for event in instance.fetch_observations(INCIDENTS, limit=1).records:
        last: dict[str, Any] = {name: entry.value for name, entry in metadata_of(event).items()}
        counts = {**last.get(_ELSEWHERE, {}), last.get("code location", ""): last.get("open incidents", 0)}
    own = set(map(location_of, (state.name, *state.former_names)))
    return {location: count for location, count in counts.items() if count and location not in own}


def _causes(incident: Incident, instance: dg.DagsterInstance, project: Project) -> tuple[str, ...]:
    try:
        return tuple(causes_of(incident, instance, project, project.graph))
    except Exception as error:  # The incident matters more than its details.
        return (f"It could not be worked out. {cause(error)}.",)


def _in_full(
    incident: Incident, causes: tuple[str, ...], room: int, project: Project, state: SensorState, now: datetime
) -> str:
    """Gives the alert as Markdown. Without the webserver's address, links are relative to this asset's page."""
    alert = as_it_stands(incident, project.graph, partial(link_to, project, otherwise=".."), now)
    if silence := silence_on(incident, state.silences):
        alert = alert.model_copy(update={"notes": (silence.sentence, *alert.notes)})
    choices = list(each_finding((f, f.latest) for f in incident.at_origin if not f.ending))
    named = {"the whole incident": {"asset": incident.asset}} if choices[1:] else {}
    named |= {" on ".join(filter(None, map(each.get, ("check", "column")))): each for each in choices}
    links = [Line(name, url=accept_link(project, state.name, each)) for name, each in named.items()]

    def render(words: MessageText) -> str:
        shown = [line for line in links[:_MAX_LINKS] if len(line.url or "") < room // _MAX_LINKS]
        launchpad = [Section("Or accept it in the Launchpad", shown)] if shown else []
        title = f"Silenced, {words.title}" if silence else words.title
        return markdown(replace(words, title=title, sections=[*words.sections, *launchpad]))

    return fit_to_limits(alert.model_copy(update={"causes": causes}), render, lambda text: len(text) <= room)


def _row(incident: Incident, state: SensorState) -> dict[str, str]:
    """Gives an incident's row. It has three columns, because with more the UI shows one word a line."""
    others = "Also not measured" if incident.shared_cause else "Also failing"
    sentences = [
        one_line(incident.headline, 300),
        f"Flagged: {listed(incident.partitions, most=3)}." if incident.partitions else "",
        f"{others}: {listed(incident.symptoms, most=3)}." if incident.symptoms else "",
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
    silence = silence_on(incident, state.silences)
    return f"silenced until {silence.until:%Y-%m-%d %H:%M} UTC" if silence else "open"


def _problems(state: SensorState) -> list[str]:
    return [channel.problem for channel in state.channels.values() if channel.problem]
