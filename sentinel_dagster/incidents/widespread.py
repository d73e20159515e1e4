"""Tells a channel of one event that touches many unrelated tables, such as a holiday, as if it were one incident.

The incidents stay apart, so each is accepted, silenced and ended by itself. Only their messages are grouped.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from pydantic import ConfigDict

from ..records.alerts.incident import Incident
from ..records.alerts.notification import Ending, Event, Notification
from ..records.finding import Finding, Severity
from ..records.settings.checks import CHECKS, check_named
from ..records.stored import Record
from ..records.wording import counted
from .message import reminder_of
from .notify_policy import ChannelFilter, LastSent, Message, due, still_failing
from .repeats import short_hash
from .summaries import tally

MANY = 3
"""The number of unrelated tables that must fail alike, for that to be one event."""
ONE_DAY = timedelta(hours=20)
"""The time within which they must do so. It is short of a day, so that the next day's batches are no part of it."""
_DECLARED_LIMITS = {"min_rows", "max_age", "max_seconds", "min", "max"}
_APART = "reported apart"

Chain = Sequence[Message]


class Group(Record):
    """The incidents that one channel hears of together."""

    model_config = ConfigDict(frozen=False)

    id: str
    asset: str
    """The origin of its worst incident."""
    opened_at: datetime
    severity: Severity
    kinds: tuple[str, ...]
    """The kinds of anomaly that many tables had."""
    members: list[str]
    """The ids of its incidents that have not ended."""
    endings: list[str] = []
    told_before: int = 0
    """The number of incidents that had their own message, before it was clear that there are many."""
    sent_at: datetime
    messages: int = 0
    title: str | None = None


@dataclass(frozen=True)
class GroupMessage:
    group: Group
    """The group as it is once the channel has this message."""
    event: Event
    replaces: Sequence[Message]
    lists: Sequence[Message] = ()

    def notification(self, digest: Notification | None) -> Notification:
        """Builds the notification from that for the messages which it lists, if it lists any."""
        group, entries = self.group, (digest.entries or (digest,)) if digest else ()
        total = counted(group.told_before + len(group.members) + len(group.endings), "table")
        if group.told_before and self.event != "opened":  # Those have their own reminders and endings.
            total = f"{len(group.members) + len(group.endings):,} of {total}"
        lead = {
            "opened": "Unrelated tables changed alike, as on a holiday. The asset sentinel/incidents lists them.",
            "reminder": f"{len(group.members):,} of them still {'fails' if len(group.members) == 1 else 'fail'}.",
            "resolved": f"{tally(group.endings)}.",
        }[self.event]
        return Notification(
            id=f"{group.id}-{group.messages}-{self.event}",
            event=self.event,
            incident=group.id,
            asset=digest.asset if digest else group.asset,
            severity=digest.severity if digest else group.severity,
            at=group.sent_at,
            opened_at=group.opened_at,
            owners=tuple(dict.fromkeys(owner for entry in entries for owner in entry.owners)),
            first_title=group.title,
            findings=tuple(anomaly for entry in entries for anomaly in (*entry.findings, *entry.symptoms)[:1]),
            findings_left_out=len(self.lists) - len(entries),
            heading=f"{total} at once",
            notes=(lead,),
            ending=_ending(group.endings) if self.event == "resolved" else None,
            entries=entries,
            entries_left_out=len(self.lists) - len(entries),
        )


@dataclass(frozen=True)
class Grouper:
    """Sorts one channel's due messages. What needs no message is noted at once, in `groups` and `last_sent`."""

    groups: dict[str, Group]
    last_sent: dict[str, LastSent]
    incidents: Mapping[str, Incident]
    wanted: ChannelFilter
    now: datetime

    def split(self, chains: Iterable[Chain]) -> tuple[list[Chain], list[GroupMessage]]:
        """Gives the messages that are still sent one by one, and those about groups."""
        homes = {name: group for group in self.groups.values() for name in group.members}
        singles, grouped = [], defaultdict[str, list[Message]](list)
        for chain in chains:
            incident, event = chain[0].incident, chain[0].event
            if (group := homes.get(incident.id)) is None:
                if group := self._joined_by(chain):
                    group.members.append(incident.id)
            elif event == "updated" and not self._belongs(incident, group):
                group.members.remove(incident.id)
                group.endings.append(_APART)
                del self.last_sent[incident.id]
                chain, group = due(chain[0].incident.as_it_began, None, self.wanted, self.now), None
            if group:
                grouped[group.id] += chain
            elif chain:
                singles.append(chain)
        messages = [each for group in self.groups.values() if (each := self._next(group, grouped[group.id]))]
        if opening := self._opening([chain[0] for chain in singles if _is_news(chain)], homes):
            singles = [chain for chain in singles if chain[0].incident.id not in opening.group.members]
            messages.append(opening)
        return singles, messages

    def _joined_by(self, chain: Chain) -> Group | None:
        """Finds the group that a new incident joins with no message. That needs reminders, which will name it."""
        if _is_news(chain) and self.wanted.remind_after is not None:
            return next((group for group in self.groups.values() if self._belongs(chain[0].incident, group)), None)
        return None

    def _belongs(self, incident: Incident, group: Group) -> bool:
        is_today = abs(self.now - group.opened_at) < ONE_DAY
        return is_today and incident.severity <= group.severity and _is_explained(incident, group.kinds)

    def _opening(self, news: Sequence[Message], grouped: Collection[str]) -> GroupMessage | None:
        """Makes a group of new incidents, if enough of them and of those that were told today are alike."""
        if not news:
            return None
        heard = {name for name, sent in self.last_sent.items() if sent.heard and name not in grouped}
        told = [each for name, each in self.incidents.items() if name in heard and self.now - each.opened_at < ONE_DAY]
        counts = Counter(kind for each in (*told, *(message.incident for message in news)) for kind in _kinds(each))
        kinds = tuple(sorted(kind for kind, count in counts.items() if count >= MANY))
        members = [message for message in news if _is_explained(message.incident, kinds)]
        alike = sum(not _kinds(each).isdisjoint(kinds) for each in told)
        if len(members) + alike < MANY or all(_kinds(message.incident).isdisjoint(kinds) for message in members):
            return None
        first = min((message.incident for message in members), key=lambda each: (each.opened_at, each.id))
        worst = max(members, key=lambda message: message.sent.severity)
        group = Group(
            id=short_hash(("group", first.id)),
            asset=worst.incident.asset,
            opened_at=self.now,
            severity=worst.sent.severity,
            kinds=kinds,
            members=[message.incident.id for message in members],
            told_before=alike,
            sent_at=self.now,
        )
        return GroupMessage(group, "opened", members, members)

    def _next(self, group: Group, messages: Sequence[Message]) -> GroupMessage | None:
        """Gives a group's reminder or its end, if one is due. Otherwise its incidents' messages count as sent."""
        ended = {message.incident.id: message.incident.ending for message in messages if message.event == "resolved"}
        members = [self.incidents[name] for name in group.members if name not in ended and name in self.incidents]
        members = [each for each in members if not each.closed]
        changes = {"members": [each.id for each in members], "endings": [*group.endings, *ended.values()]}
        after = group.model_copy(update=changes | {"sent_at": self.now, "messages": group.messages + 1})
        if not members:
            return GroupMessage(after, "resolved", messages)
        wait = self.wanted.remind_after
        if wait and self.now >= group.sent_at + wait and any(message.event == "reminder" for message in messages):
            failing = (each for each in members if self.wanted.matching(each, still_failing(each)))
            return GroupMessage(after, "reminder", messages, [self._reminder(each) for each in failing])
        group.members, group.endings = after.members, after.endings
        self.last_sent.update({message.incident.id: message.sent for message in messages})
        return None

    def _reminder(self, incident: Incident) -> Message:
        return replace(reminder_of(incident, self.now), silenced=self.wanted.silenced)


def _is_news(chain: Chain) -> bool:
    return [message.event for message in chain] == ["opened"]


def _kinds(incident: Incident) -> set[str]:
    """Gives the kinds of anomaly at an incident's origin, or none if anything in it breaks a rule."""
    return set(filter(None, map(_kind, _at_origin(incident)))) if _breaks_no_rule(incident) else set()


def _breaks_no_rule(incident: Incident) -> bool:
    return all(check_named(each.check) and all(map(_may_be_the_day, each.latest.findings)) for each in incident.active)


def _is_explained(incident: Incident, kinds: Collection[str]) -> bool:
    """Says whether each anomaly at the origin is like those of many tables, or is a mild one that a holiday brings."""
    return _breaks_no_rule(incident) and all(
        _kind(each) in kinds or (CHECKS[each.check].follows_calendar and not (each.severity or Severity.LOW).is_error)
        for each in _at_origin(incident)
    )


def _at_origin(incident: Incident) -> Iterator[Finding]:
    return (finding for failure in incident.at_origin if not failure.ending for finding in failure.latest.findings)


def _may_be_the_day(finding: Finding) -> bool:
    """Says whether an unusual day can cause an anomaly, as it can't a dropped column or a repeated key."""
    is_learned = finding.status == "fail" and finding.rule not in _DECLARED_LIMITS and not finding.origin
    return is_learned and (CHECKS[finding.check].follows_calendar or finding.rule == "rate")


def _kind(finding: Finding) -> str | None:
    """Names the check and the direction of an anomaly, if it has one. An empty table is unlike a quiet one."""
    if finding.value is None or finding.expected is None:
        return None
    direction = "low" if finding.value < finding.expected else "high"
    return f"{finding.check} {direction}" + " critical" * (finding.severity == Severity.CRITICAL)


def _ending(endings: Collection[str]) -> Ending | None:
    """Gives a group's ending. It has recovered only if none of its tables may still be off."""
    ranked: tuple[Ending, ...] = ("accepted", "adopted", "recovered", "removed")
    return None if _APART in endings else next((ending for ending in ranked if ending in endings), None)
