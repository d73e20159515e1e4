"""Decides whether a channel is due a message about an incident."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, TypeVar

from pydantic import PlainSerializer

from ..records.alerts.incident import FailedBatch, Failure, Incident, Silence
from ..records.alerts.notification import Event
from ..records.finding import Severity
from ..records.stored import Record
from .correlation import kind_of
from .repeats import short_hash

LATE_MESSAGES = 4
"""The number of messages after which an asset that is still late counts as retired, and reminders stop."""
MAX_CAUSES = 5
"""The most causes of not being measured that one incident announces, in case an error's text is never the same."""
_ROW_CHECKS = ("sentinel_volume", "sentinel_restatement")
"""The checks whose failure at a table already tells that it lost keys."""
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
        least = self.min_severity.rank
        wanted = [
            (failure, batch)
            for failure, batch in news
            if batch.severity.rank >= least
            and not is_muted(failure, incident, self.silenced)
            and (self.assets is None or failure.asset in self.assets or failure.blamed in self.assets)
        ]
        has_symptom = any(failure.blamed != incident.asset for failure, _ in wanted)
        return [(failure, batch) for failure, batch in wanted if has_symptom or not failure.recalled]


def is_muted(failure: Failure, incident: Incident, silenced: Container[str]) -> bool:
    """Says whether a silence covers a failure: one on its asset, on the asset that it blames, or on its cause."""
    if failure.asset in silenced or failure.blamed in silenced:
        return True
    if incident.shared_cause:
        return False
    if failure.asset in incident.lingering and incident.lingering[0] in silenced:
        return True
    return incident.asset in silenced and not outlasts_origin(failure, incident)


def silence_on(incident: Incident, silences: Mapping[str, Silence]) -> Silence | None:
    """Gives the silence that keeps an incident from being told, if all that fails in it is muted."""
    began, active = incident.as_it_began, incident.active if silences else []
    if not (active and all(is_muted(failure, began, silences) for failure in active)):
        return None
    assets = (incident.asset, began.asset, active[0].asset, active[0].blamed)
    return next(silences[asset] for asset in assets if asset in silences)


def outlasts_origin(failure: Failure, incident: Incident) -> bool:
    """Says whether a symptom showed again after its cause was gone, and so is now the table's own fault."""
    if not incident.lingering:
        return False
    causes, batch = incident.at_origin, failure.latest
    is_mended = not any(batch.partition is None or batch.partition in each.flagged for each in causes if each.flagged)
    return is_mended and all(_comes_after(batch, each) for each in causes)


def _comes_after(batch: FailedBatch, ended: Failure) -> bool:
    if batch.storage_id and ended.cleared_id:  # Checks run in no fixed order, but batches are written in one.
        return batch.storage_id > ended.cleared_id
    return batch.seen_at >= (ended.cleared_at or ended.ended_at or batch.seen_at)


class LastSent(Record):
    """What one channel was last sent about one incident."""

    at: datetime
    messages: int
    severity: Severity
    origin: str | None = None
    origins: SortedSet[tuple[str, str, str]]
    """The keys of the origin's failures."""
    unmeasured: SortedSet[tuple[str, str, str]] = frozenset()
    """The keys among `origins` whose batch could not be measured."""
    causes: SortedSet[str] = frozenset()
    """A hash of each reason for not being measured that the channel knows of."""
    faults: SortedSet[str] | None = None
    """A hash of each HIGH or CRITICAL fault that the channel knows of. An earlier release kept none."""
    title: str | None = None
    """The title of the first message."""
    heard: bool = True
    """False while the channel has refused every message."""
    finished: bool = False


@dataclass(frozen=True)
class Message:
    incident: Incident
    """The incident as the message tells it: at the asset that still fails, if its origin no longer does."""
    event: Event
    sent: LastSent
    """What to remember as last sent, once the channel has this message."""
    why: str = ""
    silenced: Container[str] = ()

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
    own = [failure for failure, _ in news if failure.blamed == incident.asset or incident.shared_cause]
    outlasting = [failure for failure, _ in news if outlasts_origin(failure, incident)]
    severity = max({batch.severity for _, batch in news})
    fresh = [failure for failure in own if not failure.recalled]
    worse = last and (_what_got_worse(last, severity, fresh) or _new_fault(last, [*fresh, *outlasting]))
    if last and not worse and not _is_reminder_due(last, news, wanted.remind_after, now):
        return None
    before = last or LastSent(at=now, messages=0, severity=severity, origins=frozenset())
    keys = {failure.key for failure in own if failure.blamed == incident.asset}
    sent = LastSent(
        at=now,
        messages=before.messages + 1,
        severity=max(severity, before.severity),
        origins=before.origins | keys,
        unmeasured=(before.unmeasured - keys) | {f.key for f in own if f.key in keys and f.latest.unmeasured},
        causes=before.causes | {short_hash(failure.latest.cause) for failure in own if failure.latest.cause},
        faults=(before.faults or frozenset()) | {name for each in news for name in _grave_faults(*each)},
        origin=incident.asset,
        title=before.title,
    )
    if not (last and last.heard):
        return Message(incident.as_it_stands, "opened", sent, silenced=wanted.silenced)
    return Message(incident.as_it_stands, "updated" if worse else "reminder", sent, worse or "", wanted.silenced)


def _is_reminder_due(last: LastSent, news: News, remind_after: timedelta | None, now: datetime) -> bool:
    if remind_after is None or now < last.at + remind_after:
        return False
    spared = {"unmeasured", "late"} if last.messages >= LATE_MESSAGES else {"unmeasured"}
    if any(batch.is_moderate_deploy for _, batch in news):  # Mild symptoms that show later wait along with it.
        news = [(f, batch) for f, batch in news if batch.severity.is_error and not batch.is_moderate_deploy]
    return not last.heard or any(kind_of(failure) not in spared for failure, _ in news)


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
        elif failure.blamed not in ({last.origin} if last.origin else {asset for asset, _, _ in last.origins}):
            return f"It starts further upstream, at {failure.blamed}."
        elif failure.key not in last.origins or failure.key in last.unmeasured:
            if not failure.origin:
                where = f", in {failure.latest.partition}" if failure.series else ""
                return f"{failure.check} now fails too{where}."
            if not any(asset != failure.origin or check in _ROW_CHECKS for asset, check, _ in last.origins):
                return f"{failure.check} now fails in {failure.asset}, because of {failure.origin}."
    return ""


def _new_fault(last: LastSent, failures: Sequence[Failure]) -> str:
    """Gives the sentence for a grave fault that no message had, though its check was already failing, or ""."""
    for failure in () if last.faults is None else failures:
        if not failure.origin and not (last.faults or frozenset()).issuperset(_grave_faults(failure, failure.latest)):
            return f"{failure.check} fails in a new way in {failure.asset}."
    return ""


def _grave_faults(failure: Failure, batch: FailedBatch) -> set[str]:
    grave = (each for each in batch.findings if each.status == "fail" and each.severity and each.severity.is_error)
    return {short_hash((failure.key, finding.subject)) for finding in grave}
