"""From an incident to a notification."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from hashlib import sha256
from typing import Any

from ..records.checks import check_named
from ..records.finding import Severity
from ..records.graph import Graph
from ..records.incident import Failure, Incident
from ..records.notification import Anomaly, Notification
from ..records.wording import listed
from .correlation import kind_of
from .notify_policy import Message

MAX_FINDINGS = 200
MAX_PARTITIONS = 100
MAX_ENTRIES = 50


Link = Callable[[str, str | None], str | None]
"""The address of an asset's page in the Dagster UI, or of one of its checks."""


def notification_of(message: Message, graph: Graph, link: Link, now: datetime) -> Notification:
    """All that the incident itself knows. Its impact and likely cause take queries, and are added to this."""
    incident = message.incident
    shown = incident.active if message.event == "reminder" else incident.failures
    origin = [failure for failure in shown if failure.asset == incident.asset]
    below = [failure for failure in shown if failure.asset != incident.asset and message.event != "resolved"]
    worst = max(incident.at_origin, key=lambda failure: failure.worst.severity)
    return Notification(
        id=message.id,
        event=message.event,
        incident=incident.id,
        asset=incident.asset,
        severity=incident.severity if message.event == "reminder" else incident.peak,
        at=now,
        opened_at=incident.opened_at,
        owners=tuple(graph.owners.get(incident.asset, ())),
        url=link(incident.asset, worst.check),
        run_id=worst.worst.run_id,
        **cut("partitions", incident.partitions, MAX_PARTITIONS),
        **cut("findings", _anomalies(origin, message, link), MAX_FINDINGS),
        **cut("symptoms", _anomalies(below, message, link), MAX_FINDINGS),
        notes=tuple(_notes(message)),
        advice=_advice(incident),
        ending=incident.ending if message.event == "resolved" else None,
    )


def digest_of(messages: Sequence[Message], word: Callable[[Message], Notification], now: datetime) -> Notification:
    """One notification for a flood. What is still wrong comes first."""
    ranked = sorted(messages, key=lambda m: (m.incident.resolved_at is not None, -m.told.severity.rank))
    entries = tuple(map(word, ranked[:MAX_ENTRIES]))
    name = "digest-" + sha256(" ".join(sorted(message.id for message in messages)).encode()).hexdigest()[:12]
    return Notification(
        id=name,
        event="digest",
        incident=name,
        asset=entries[0].asset,
        severity=max(message.incident.peak for message in messages),
        at=now,
        entries=entries,
        entries_left_out=len(messages) - len(entries),
    )


def cut(field: str, items: Sequence[object], most: int) -> dict[str, Any]:
    """A list's field, and the field that counts what was left out of it."""
    return {field: tuple(items[:most]), f"{field}_left_out": len(items[most:])}


def _anomalies(failures: Iterable[Failure], message: Message, link: Link) -> list[Anomaly]:
    """Worst first. A table that could not be measured fails every check with one sentence, which is said once."""
    found: dict[tuple[str, str | None, str], Anomaly] = {}
    for failure in failures:
        failed = failure.latest if message.event == "reminder" else failure.worst
        url = link(failure.asset, failure.check)
        for finding in failed.findings:
            anomaly = Anomaly(asset=failure.asset, finding=finding, partition=failed.partition, url=url)
            found.setdefault((failure.asset, failed.partition, finding.message), anomaly)
    return sorted(found.values(), key=lambda anomaly: anomaly.finding.severity or Severity.LOW, reverse=True)


def _advice(incident: Incident) -> str | None:
    checks = (check_named(f.check) for f in incident.at_origin if kind_of(f) == "data" and not f.ending)
    if any(check and check.acceptable for check in checks):
        return "Fix the data, then rerun it and what consumed it. If it is the new normal, run the job sentinel_accept."
    return None


def _notes(message: Message) -> Iterable[str]:
    incident = message.incident
    if message.why:
        yield message.why
    if incident.active and all(failure.ending for failure in incident.at_origin):
        yield f"{incident.asset} no longer fails ({incident.ending}), but what is below it does: run that again."
    if message.event == "resolved":
        below = [failure for failure in incident.failures if failure.asset != incident.asset]
        if accepted := incident.acceptance:
            yield f"Accepted by {accepted.by}" + (f": {accepted.reason}" if accepted.reason else ".")
            if also := dict.fromkeys(
                f.asset for f in below if f.ending == "accepted" and (f.flagged or not f.latest.partition)
            ):
                yield f"Accept {listed(also)} too, or the next batch there may open a new incident."
        left = dict.fromkeys(f"{f.asset} {partition}" for f in below for partition in sorted(f.flagged))
        if left:
            yield f"Below it, flagged data is still in {listed(left)}."
