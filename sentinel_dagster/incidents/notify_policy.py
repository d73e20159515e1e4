"""Whether a channel is owed a message about an incident."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..records.alerts.incident import FailedBatch, Failure, Incident
from ..records.alerts.notification import Event
from ..records.finding import Severity
from ..records.stored import Record
from .correlation import kind_of

LATE_MESSAGES = 4
"""After so many, an asset that is still late has been retired, and reminders stop."""
_RECENT = timedelta(hours=1)

News = list[tuple[Failure, FailedBatch]]


@dataclass(frozen=True, kw_only=True)
class ChannelFilter:
    """What one channel wants to hear."""

    min_severity: Severity
    assets: Container[str] | None = None
    silenced: Container[str] = ()
    remind_after: timedelta | None = None

    def matching(self, incident: Incident, news: News) -> News:
        """The part of the news that the channel wants. A silence on the origin covers its symptoms."""
        severities = {severity for severity in Severity if severity >= self.min_severity}
        return [
            (failure, batch)
            for failure, batch in (() if incident.asset in self.silenced else news)
            if batch.severity in severities
            and failure.asset not in self.silenced
            and (self.assets is None or failure.asset in self.assets)
        ]


class LastSent(Record):
    """What one channel was last sent about one incident."""

    at: datetime
    messages: int
    severity: Severity
    origins: frozenset[tuple[str, str, str]]
    """The keys of the origin's failures."""
    unmeasured: frozenset[tuple[str, str, str]] = frozenset()
    """Of those, the ones that only could not be measured."""
    title: str | None = None
    """Of the first message."""
    heard: bool = True
    """False while the channel has refused every message."""
    finished: bool = False


@dataclass(frozen=True)
class Message:
    incident: Incident
    event: Event
    sent: LastSent
    """What the channel will know once it has this."""
    why: str = ""

    @property
    def id(self) -> str:
        return f"{self.incident.id}-{self.sent.messages}-{self.event}-{self.sent.severity.lower()}"


def due(incident: Incident, last: LastSent | None, wanted: ChannelFilter, now: datetime) -> list[Message]:
    """The messages to send, in order. An incident that came and went unheard still gets both of its own."""
    if incident.held_since or incident.closed or (last and last.finished):
        return []
    messages = []
    if alert := _alert(incident, last, wanted, now):
        messages.append(alert)
        last = alert.sent
    if incident.resolved_at and last and last.heard:
        last = last.model_copy(update={"at": now, "messages": last.messages + 1, "finished": True})
        messages.append(Message(incident, "resolved", last))
    return messages


def still_failing(incident: Incident) -> News:
    return [(failure, failure.latest) for failure in incident.failures if not failure.ending]


def first_news(incident: Incident, now: datetime) -> News:
    """What a first message tells: what fails, or else what failed last, each at its worst of the last hour."""
    failures = [failure for failure in incident.failures if not failure.ending]
    since = (incident.resolved_at or now) - _RECENT
    failures = failures or [failure for failure in incident.failures if (failure.ended_at or now) >= since]
    return [(f, f.peak if f.peak and now - f.peak.seen_at < _RECENT else f.latest) for f in failures]


def reminder_at(incident: Incident, last: LastSent, wanted: ChannelFilter) -> datetime | None:
    spared = {"unmeasured", "late"} if last.messages >= LATE_MESSAGES else {"unmeasured"}
    failing = wanted.matching(incident, still_failing(incident))
    worth_it = any(not last.heard or kind_of(failure) not in spared for failure, _ in failing)
    return last.at + wanted.remind_after if worth_it and wanted.remind_after is not None else None


def _alert(incident: Incident, last: LastSent | None, wanted: ChannelFilter, now: datetime) -> Message | None:
    news = wanted.matching(incident, still_failing(incident) if last else first_news(incident, now))
    if not news:
        return None
    at_origin = [failure for failure, _ in news if failure.asset == incident.asset]
    before = last or LastSent(at=now, messages=0, severity=Severity.LOW, origins=frozenset())
    keys, unmeasured = {f.key for f in at_origin}, {f.key for f in at_origin if f.latest.unmeasured}
    sent = LastSent(
        at=now,
        messages=before.messages + 1,
        severity=max({batch.severity for _, batch in news} | {before.severity}),
        origins=before.origins | keys,
        unmeasured=(before.unmeasured - keys) | unmeasured,
        title=before.title,
    )
    if last is None:
        return Message(incident, "opened", sent)
    worse = _what_got_worse(last, sent, at_origin)
    overdue = wanted.remind_after is not None and now >= last.at + wanted.remind_after
    if not (worse or (overdue and reminder_at(incident, last, wanted))):
        return None
    if not last.heard:
        return Message(incident, "opened", sent)
    return Message(incident, "updated" if worse else "reminder", sent, worse)


def _what_got_worse(last: LastSent, sent: LastSent, at_origin: Sequence[Failure]) -> str:
    """One more symptom is no news: the first message named that asset as at risk."""
    if sent.severity > last.severity:
        return f"It was {last.severity} before."
    keys = (sent.origins - last.origins) | (last.unmeasured - sent.unmeasured)
    new = next((failure for failure in at_origin if failure.key in keys), None)
    if new is None:
        return ""
    if new.asset not in {asset for asset, _, _ in last.origins}:
        return f"It starts further upstream, at {new.asset}."
    return f"{new.check} now fails too" + (f", in {new.latest.partition}." if new.series else ".")
