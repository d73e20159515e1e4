"""Builds the notification for a message about an incident."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from hashlib import sha256
from itertools import islice
from typing import Any

from ..records.alerts.graph import Graph
from ..records.alerts.incident import Incident
from ..records.alerts.notification import Anomaly, AtRisk, Notification
from ..records.finding import Severity
from ..records.settings.checks import check_named
from ..records.wording import listed
from .commands import accept_commands, each_finding, each_flagged_partition
from .correlation import kind_of
from .notify_policy import LastSent, Message, News, first_news, is_muted, outlasts_origin, still_failing

MAX_FINDINGS = 200
MAX_PARTITIONS = 100
MAX_ENTRIES = 50
_MAX_NEAREST = 10
_FIX_OR_ACCEPT = (
    "Fix the data, then rerun it and what consumed it. If it is the new normal, accept it: with the job "
    "sentinel_accept, or in a shell."
)
_STILL_FLAGGED = (
    "Dagster shows the check as failed until the flagged partitions are mended. Rerun them from the asset's "
    "Partitions tab, or accept them: with the job sentinel_accept, or in a shell."
)


Link = Callable[[str, str | None], str | None]
"""A function that gives the address of an asset's page in the Dagster UI, or of one of its checks."""


def notification_of(message: Message, graph: Graph, link: Link, now: datetime) -> Notification:
    """Builds a notification from the incident alone. The impact and the likely cause take queries, and come later."""
    incident, news = message.incident, _news(message, now)
    origin = [(failure, batch) for failure, batch in news if failure.blamed == incident.asset]
    below = [(failure, batch) for failure, batch in news if failure.blamed != incident.asset]
    lead, lead_batch = (origin or below)[0]
    if message.event == "resolved":
        choices = each_flagged_partition([*incident.at_origin, *incident.failures])
    else:
        choices = each_finding((failure, batch) for failure, batch in origin or below if not failure.ending)
    return Notification(
        id=message.id,
        event=message.event,
        incident=incident.id,
        asset=incident.asset,
        severity=incident.peak if message.event == "resolved" else news[0][1].severity,
        at=now,
        opened_at=incident.opened_at,
        owners=tuple(graph.owners.get(incident.asset, ())),
        url=link(lead.asset, lead.check),
        run_id=lead_batch.run_id,
        first_title=message.sent.title,
        **cut("partitions", incident.partitions, MAX_PARTITIONS),
        **cut("findings", _anomalies(origin, link, by_severity=message.event != "resolved"), MAX_FINDINGS),
        **cut("symptoms", _anomalies(below, link), MAX_FINDINGS),
        notes=tuple(_notes(message)),
        advice=_advice(message),
        commands=tuple(accept_commands(choices)),
        ending=incident.ending if message.event == "resolved" else None,
    )


def reminder_of(incident: Incident, now: datetime) -> Message:
    """Makes a message that tells what fails now, for a page or a command and not for a channel."""
    return Message(incident, "reminder", LastSent(at=now, messages=0, severity=incident.severity, origins=frozenset()))


def as_it_stands(incident: Incident, graph: Graph, link: Link, now: datetime) -> Notification:
    """Words an open incident for a list of them, with what fails now and nothing that takes a query."""
    notification = notification_of(reminder_of(incident, now), graph, link, now)
    below = graph.downstream(incident.asset)
    nearest = tuple(
        AtRisk(asset=asset, distance=distance, owners=tuple(graph.owners.get(asset, ())), url=link(asset, None))
        for asset, distance in islice(below.items(), _MAX_NEAREST)
    )
    left_out = len(below) - len(nearest)
    return notification.model_copy(update={"event": "opened", "at_risk": nearest, "at_risk_left_out": left_out})


def digest_of(messages: Sequence[Message], word: Callable[[Message], Notification], now: datetime) -> Notification:
    """Puts a flood of messages into one notification, with the incidents that are still open first."""
    ranked = sorted(messages, key=lambda m: (m.incident.resolved_at is not None, -m.sent.severity.rank))
    entries = tuple(map(word, ranked[:MAX_ENTRIES]))
    name = "digest-" + sha256(" ".join(sorted(message.id for message in messages)).encode()).hexdigest()[:12]
    return Notification(
        id=name,
        event="digest",
        incident=name,
        asset=entries[0].asset,
        severity=max(entry.severity for entry in entries),
        at=now,
        entries=entries,
        entries_left_out=len(messages) - len(entries),
    )


def cut(field: str, items: Sequence[object], most: int) -> dict[str, Any]:
    """Shortens a list for a notification's field, and fills the field that counts what was left out."""
    return {field: tuple(items[:most]), f"{field}_left_out": len(items[most:])}


def _news(message: Message, now: datetime) -> News:
    """Picks the failed batches that a message reports, so that it never leads with one that is already over."""
    incident = message.incident
    if message.event == "resolved":
        ended = sorted(incident.at_origin, key=lambda f: (f.ended_at or now, f.latest.severity), reverse=True)
        return [(failure, batch) for failure in ended for batch in (failure.latest, failure.worst)]
    news = first_news(incident, now) if message.event == "opened" else still_failing(incident)
    began = incident.as_it_began
    audible = (each for each in news if not is_muted(each[0], began, message.silenced))
    return sorted(audible, key=lambda each: (-each[1].severity.rank, bool(each[0].origin)))


def _anomalies(news: News, link: Link, *, by_severity: bool = True) -> list[Anomaly]:
    """Lists the anomalies without repeats, since an unmeasured table fails every check with the same sentence."""
    found: dict[tuple[str, str | None, str], Anomaly] = {}
    for failure, batch in news:
        url = link(failure.asset, failure.check)
        for finding in batch.findings:
            anomaly = Anomaly(asset=failure.asset, finding=finding, partition=batch.partition, url=url)
            found.setdefault((failure.asset, batch.partition, finding.message), anomaly)
    anomalies = list(found.values())
    return sorted(anomalies, key=lambda a: -(a.finding.severity or Severity.LOW).rank) if by_severity else anomalies


def _advice(message: Message) -> str | None:
    incident = message.incident
    if message.event == "resolved":
        return _STILL_FLAGGED if incident.ending != "removed" and any(f.flagged for f in incident.failures) else None
    checks = (check_named(f.check) for f in incident.at_origin if kind_of(f) == "data" and not f.ending)
    return _FIX_OR_ACCEPT if any(check and check.acceptable and check.uses_history for check in checks) else None


def _notes(message: Message) -> Iterable[str]:
    incident = message.incident
    if message.why:
        yield message.why
    if (began := incident.as_it_began).lingering and not incident.shared_cause:
        was_rebuilt = any(outlasts_origin(failure, began) for failure in incident.at_origin)
        since = "has failed again since" if was_rebuilt else "still holds the bad data: run it again"
        if began.partitions and not was_rebuilt:
            since = f"still fails, and flagged data is still in {began.asset} {listed(began.partitions)}"
        yield f"It began at {began.asset}, which no longer fails ({began.ending}). {incident.asset} {since}."
    if message.event == "resolved":
        below = [failure for failure in incident.failures if failure.asset != incident.asset]
        if accepted := incident.acceptance:
            yield f"Accepted by {accepted.by}" + (f": {accepted.reason}" if accepted.reason else ".")
        kept = dict.fromkeys(f"{f.asset} ({f.ending})" for f in below if f.ending in ("accepted", "adopted"))
        if kept and incident.ending == "recovered":
            yield f"Below it, the data did not go back in {listed(kept)}."
        left = dict.fromkeys(f"{f.asset} {partition}" for f in below for partition in sorted(f.flagged))
        if left:
            yield f"Below it, flagged data is still in {listed(left)}."
