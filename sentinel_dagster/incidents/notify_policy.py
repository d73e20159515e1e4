"""Whether a channel is owed a message about an incident."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..records.finding import Severity
from ..records.incident import Failure, Incident
from ..records.notification import Event
from ..records.stored import Record
from .correlation import kind_of

LATE_MESSAGES = 4
"""After so many, an asset that is still late has been retired, and reminders stop."""


@dataclass(frozen=True, kw_only=True)
class ChannelFilter:
    """What one channel wants to hear."""

    min_severity: Severity
    assets: Container[str] | None = None
    silenced: Container[str] = ()
    remind_after: timedelta | None = None

    def matching(self, incident: Incident) -> list[Failure]:
        """A silence on the origin covers its symptoms."""
        return [
            failure
            for failure in (() if incident.asset in self.silenced else incident.failures)
            if failure.worst.severity >= self.min_severity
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
    heard: bool = True
    """False while the channel has refused every message."""
    finished: bool = False


@dataclass(frozen=True)
class Message:
    incident: Incident
    event: Event
    told: LastSent
    """What the channel will know once it has this."""
    why: str = ""

    @property
    def id(self) -> str:
        return f"{self.incident.id}-{self.told.messages}-{self.event}-{self.told.severity.lower()}"


def due(incident: Incident, told: LastSent | None, channel_filter: ChannelFilter, now: datetime) -> list[Message]:
    """In the order to send them. An incident that came and went unheard still gets both of its messages."""
    if incident.held_since or (told and told.finished):
        return []
    messages = []
    if news := _news(incident, told, channel_filter, now):
        messages.append(news)
        told = news.told
    if incident.resolved_at and told and told.heard:
        last = told.model_copy(update={"at": now, "messages": told.messages + 1, "finished": True})
        messages.append(Message(incident, "resolved", last))
    return messages


def reminder_at(incident: Incident, told: LastSent, channel_filter: ChannelFilter) -> datetime | None:
    failing = [
        f
        for f in channel_filter.matching(incident)
        if not f.ending and f.latest.severity >= channel_filter.min_severity
    ]
    kinds = {kind_of(failure) for failure in failing}
    if told.heard:
        kinds -= {"unmeasured", "late"} if told.messages >= LATE_MESSAGES else {"unmeasured"}
    return told.at + channel_filter.remind_after if kinds and channel_filter.remind_after is not None else None


def after_refusal(message: Message, before: LastSent | None) -> LastSent:
    """The message is not tried again, but the next reminder or worsening is."""
    return message.told.model_copy(update={"heard": bool(before and before.heard)})


def _news(incident: Incident, told: LastSent | None, channel_filter: ChannelFilter, now: datetime) -> Message | None:
    failures = channel_filter.matching(incident)
    if not failures:
        return None
    known = LastSent(
        at=now,
        messages=told.messages + 1 if told else 1,
        severity=max([*(failure.worst.severity for failure in failures), *([told.severity] if told else [])]),
        origins=frozenset(failure.key for failure in failures if failure.asset == incident.asset),
    )
    if told is None:
        return Message(incident, "opened", known)
    worse = _what_got_worse(told, known, failures)
    if not worse and ((reminder := reminder_at(incident, told, channel_filter)) is None or now < reminder):
        return None
    if not told.heard:
        return Message(incident, "opened", known)
    return Message(incident, "updated" if worse else "reminder", known, worse)


def _what_got_worse(told: LastSent, known: LastSent, failures: Sequence[Failure]) -> str:
    """One more symptom is no news: the first message named that asset as at risk."""
    if known.severity > told.severity:
        return f"It was {told.severity} before."
    new = next((failure for failure in failures if failure.key in known.origins - told.origins), None)
    if new is None:
        return ""
    if new.asset not in {asset for asset, _, _ in told.origins}:
        return f"It starts further upstream, at {new.asset}."
    return f"{new.check} now fails too" + (f", in {new.latest.partition}." if new.series else ".")
