"""Decides whether a channel is due a message about an incident."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, TypeVar

from pydantic import PlainSerializer

from ..records.alerts.incident import FailedBatch, Failure, Incident
from ..records.alerts.notification import Event
from ..records.finding import Severity
from ..records.stored import Record
from .correlation import kind_of
from .repeats import short_hash

LATE_MESSAGES = 4
"""The number of messages after which an asset that is still late counts as retired, and reminders stop."""
MAX_CAUSES = 5
"""The most causes of not being measured that one incident announces, in case an error's text is never the same."""
_RECENT = timedelta(hours=1)

News = list[tuple[Failure, FailedBatch]]
T = TypeVar("T")
SortedSet = Annotated[frozenset[T], PlainSerializer(sorted)]
"""A set that is stored in order, so that the stored state differs only when the set does."""


@dataclass(frozen=True, kw_only=True)
class ChannelFilter:
    """What one channel wants to hear."""

    min_severity: Severity
    assets: Container[str] | None = None
    silenced: Container[str] = ()
    remind_after: timedelta | None = None

    def matching(self, incident: Incident, news: News) -> News:
        """Gives the part of the news that the channel wants. A silence on the origin covers its symptoms."""
        least, muted = self.min_severity.rank, incident.asset in self.silenced and not incident.shared_cause
        return [
            (failure, batch)
            for failure, batch in (() if muted else news)
            if batch.severity.rank >= least
            and failure.asset not in self.silenced
            and (self.assets is None or failure.asset in self.assets)
        ]


class LastSent(Record):
    """What one channel was last sent about one incident."""

    at: datetime
    messages: int
    severity: Severity
    origins: SortedSet[tuple[str, str, str]]
    """The keys of the origin's failures."""
    unmeasured: SortedSet[tuple[str, str, str]] = frozenset()
    """The keys among `origins` whose batch could not be measured."""
    causes: SortedSet[str] = frozenset()
    """A hash of each reason for not being measured that the channel knows of."""
    title: str | None = None
    """The title of the first message."""
    heard: bool = True
    """False while the channel has refused every message."""
    finished: bool = False


@dataclass(frozen=True)
class Message:
    incident: Incident
    event: Event
    sent: LastSent
    """What to remember as last sent, once the channel has this message."""
    why: str = ""

    @property
    def id(self) -> str:
        return f"{self.incident.id}-{self.sent.messages}-{self.event}-{self.sent.severity.lower()}"


def due(incident: Incident, last: LastSent | None, wanted: ChannelFilter, now: datetime) -> list[Message]:
    """Lists the messages to send, in order. An incident that ended before anyone heard of it still gets both."""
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
    """Picks what a first message reports: what fails, or else what failed last, each at its worst of the last hour."""
    failures = [failure for failure in incident.failures if not failure.ending]
    if not failures:
        since = max(failure.ended_at or now for failure in incident.failures) - _RECENT
        failures = [failure for failure in incident.failures if (failure.ended_at or now) >= since]
    return [(f, f.peak if f.peak and now - f.peak.seen_at < _RECENT else f.latest) for f in failures]


def _alert(incident: Incident, last: LastSent | None, wanted: ChannelFilter, now: datetime) -> Message | None:
    """Gives the message that opens an incident, says that it got worse, or reminds of it, if one is due."""
    news = wanted.matching(incident, still_failing(incident) if last else first_news(incident, now))
    if not news:
        return None
    own = [failure for failure, _ in news if failure.asset == incident.asset or incident.shared_cause]
    severity = max({batch.severity for _, batch in news})
    worse = _what_got_worse(last, severity, own) if last else ""
    if last and not worse and not _is_reminder_due(last, news, wanted.remind_after, now):
        return None
    before = last or LastSent(at=now, messages=0, severity=severity, origins=frozenset())
    keys = {failure.key for failure in own if failure.asset == incident.asset}
    sent = LastSent(
        at=now,
        messages=before.messages + 1,
        severity=max(severity, before.severity),
        origins=before.origins | keys,
        unmeasured=(before.unmeasured - keys) | {f.key for f in own if f.key in keys and f.latest.unmeasured},
        causes=before.causes | {short_hash(failure.latest.cause) for failure in own if failure.latest.cause},
        title=before.title,
    )
    if not (last and last.heard):
        return Message(incident, "opened", sent)
    return Message(incident, "updated" if worse else "reminder", sent, worse)


def _is_reminder_due(last: LastSent, news: News, remind_after: timedelta | None, now: datetime) -> bool:
    if remind_after is None or now < last.at + remind_after:
        return False
    spared = {"unmeasured", "late"} if last.messages >= LATE_MESSAGES else {"unmeasured"}
    return not last.heard or any(
        kind_of(failure) not in spared and not batch.is_moderate_deploy for failure, batch in news
    )


def _what_got_worse(last: LastSent, severity: Severity, at_origin: Sequence[Failure]) -> str:
    """Gives the sentence for an update, or "". One more symptom is no news: that asset was named as at risk."""
    if severity.rank > last.severity.rank:
        return f"It was {last.severity} before."
    for failure in at_origin:
        if cause := failure.latest.cause:
            # A state that was upgraded knows which checks were not measured, but not why.
            if (
                (last.causes or not last.unmeasured)
                and len(last.causes) < MAX_CAUSES
                and short_hash(cause) not in last.causes
            ):
                return f"{failure.asset} could not be measured, for a new reason."
        elif failure.key not in last.origins or failure.key in last.unmeasured:
            if failure.asset not in {asset for asset, _, _ in last.origins}:
                return f"It starts further upstream, at {failure.asset}."
            return f"{failure.check} now fails too" + (f", in {failure.latest.partition}." if failure.series else ".")
    return ""
