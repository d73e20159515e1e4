"""Sends every channel the messages that are due, all channels at once, so that none waits for another."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import dagster as dg

from ....channels.channel import Route
from ....incidents.notify_policy import ChannelFilter, Message
from ....incidents.summaries import RunSummary, run_notification
from ....incidents.widespread import Grouper
from ....records.alerts.incident import Incident
from ....records.alerts.notification import Notification
from ....records.judgement import Judgement
from ....records.settings.checks import SMALL_PROJECT
from ....records.wording import counted, listed
from ...definitions.project import Project
from ...store.notices import Notice
from ...store.sensor_state import ChannelState, SensorState
from ..enrich.locations import link_to
from ..routing import project_routes
from .incidents_asset import TickLog
from .recording import enqueue, send_backlog
from .sender import ChannelSender, Clock, Compose, due_messages

GIVE_UP_AFTER = timedelta(days=7)
"""How long after its end an incident is kept, to retry its messages and to recognize reruns of its partitions."""
MIN_TRIES = 100
"""The failed sends that it also takes to give up, so that a clock that jumps forward drops no message."""
KEEP_ENDED, MAX_ENDED = timedelta(days=35), 5000
"""How long and how many endings are kept, so that a monthly summary can still count them."""
MAX_SUMMARIES = 20
"""The most summaries that wait for a channel that is down."""
_REMEMBERED_IDS = 200


@dataclass
class Dispatcher:
    """Works out what each channel is due in one tick, and delivers it."""

    instance: dg.DagsterInstance
    project: Project
    state: SensorState
    log: logging.Logger
    clock: Clock
    now: datetime

    def __post_init__(self) -> None:
        self._routes = [Route(channel=TickLog(self.log), id="(log)"), *project_routes(self.project)]
        known = self.state.channels
        self._channels = self.state.channels = {each.id: known.get(each.id) or ChannelState() for each in self._routes}
        self._due = {r.id: self._due_to(r, self.state.incidents.values()) for r in self._routes if not r.records}
        """The messages that have not got through yet: for each channel, one list for each incident."""
        self._lagging_recorders: set[str] = set()

    def pending(self) -> dict[str, list[str]]:
        """Gives a few words for each message that is due, by channel."""
        words = {
            key: [f"{m.incident.asset} ({m.event})" for each in due for m in each] for key, due in self._due.items()
        }
        return {key: messages for key, messages in words.items() if messages}

    def queue_records(self, judgements: Sequence[Judgement]) -> None:
        """Queues for the recorders those judgements that they won't find in the outbox."""
        for route in self._routes:
            if route.records and (lost := enqueue(self._channels[route.id], route, judgements)):
                self.log.error(f"{route.id} is too far behind, and will miss {counted(lost, 'judgement')}.")

    def queue_summaries(self, runs: Sequence[tuple[RunSummary, Judgement]]) -> None:
        """Queues one summary for each run, however many partitions it had and however often it was published."""
        for words, judgement in runs:
            routes = [
                r for r in self._routes if r.wants(judgement.asset) and judgement.asset not in self.state.silences
            ]
            summary = run_notification(words, judgement, partial(link_to, self.project), self.now)
            self._queue_once(summary, self.state.summary_ids, routes)

    def queue_notices(self, notices: Sequence[Notice]) -> None:
        """Queues each notice whose key is new. It is about the whole project, so no selection or silence applies."""
        for notice in notices:
            message = Notification.for_summary(notice.key, notice.asset, self.now, notice.title, [notice.text])
            self._queue_once(message, self.state.notice_keys, self._routes)

    def deliver(self, compose: Compose, deadline: float) -> int:
        """Sends what is due. Gives the number of messages that got through, without those to the log."""

        def serve(route: Route) -> int:
            sender = ChannelSender(route, self._channels[route.id], self.log, self.clock, deadline)
            if not route.records:
                sender.notify(self._due[route.id], compose, self._grouper(route))
                sender.send_summaries()
                self._due[route.id] = self._due_to(route, (first.incident for first, *_ in self._due[route.id]))
            elif not send_backlog(self.instance, self.project, sender, self.now):
                self._lagging_recorders.add(route.id)
            return sender.delivered

        with ThreadPoolExecutor(len(self._routes)) as pool:
            _, *delivered = pool.map(serve, self._routes)
        return sum(delivered)

    def close_ended_incidents(self) -> None:
        """Closes the incidents whose end every channel knows, and forgets those of no further use."""
        state, unsent = self.state, {key: {first.incident.id for first, *_ in due} for key, due in self._due.items()}
        for name, incident in list(state.incidents.items()):
            if not incident.resolved_at:
                continue
            expired = self.now - incident.resolved_at >= GIVE_UP_AFTER
            if untold := [key for key, names in unsent.items() if name in names]:
                if not expired or any(self._channels[key].failures(name) < MIN_TRIES for key in untold):
                    continue
                self.log.error(f"Gave up telling {listed(untold)} of {incident.asset}, after a week.")
            if not incident.closed:
                state.ended[name] = incident.resolved_at.timestamp(), incident.asset, incident.ending
                incident.unheard = not any(name in channel.last_sent for channel in self._channels.values())
            incident.closed = True
            for channel in self._channels.values():
                channel.last_sent.pop(name, None)
                channel.retries.pop(name, None)
                channel.threads.pop(name, None)
            if expired or not any(failure.flagged for failure in incident.failures):
                del state.incidents[name]
        oldest = (self.now - KEEP_ENDED).timestamp()
        state.ended = {name: end for name, end in list(state.ended.items())[-MAX_ENDED:] if end[0] > oldest}

    def wake_times(self) -> Iterator[datetime]:
        """Yields the times at which a message is to be tried again, or a reminder may be due."""
        remind_after = self.project.settings.remind_after
        for key, channel in self._channels.items():
            resume_at = channel.pause.at if channel.pause else self.now
            if channel.summaries or key in self._lagging_recorders:
                yield resume_at
            for first, *_ in self._due.get(key, ()):
                retry = channel.retries.get(first.incident.id)
                yield max(resume_at, retry.at if retry else self.now)
            if remind_after is not None:
                reminders = (last.at + remind_after for last in channel.last_sent.values())
                yield from (at for at in reminders if at > self.now)

    def _queue_once(self, message: Notification, known_ids: list[str], routes: Iterable[Route]) -> None:
        if message.id not in known_ids:
            known_ids[:] = [*known_ids, message.id][-_REMEMBERED_IDS:]
            for channel in (self._channels[route.id] for route in routes if route.summaries):
                channel.summaries = [*channel.summaries, message][-MAX_SUMMARIES:]

    def _due_to(self, route: Route, incidents: Iterable[Incident]) -> list[list[Message]]:
        return due_messages(incidents, self._channels[route.id], self._wanted_by(route), self.now)

    def _grouper(self, route: Route) -> Grouper | None:
        """Gives what groups a channel's messages about many tables. The log has every one, as has a small project."""
        channel = self._channels[route.id]
        if isinstance(route.channel, TickLog) or (self.project.table_count <= SMALL_PROJECT and not channel.groups):
            return None
        return Grouper(channel.groups, channel.last_sent, self.state.incidents, self._wanted_by(route), self.now)

    def _wanted_by(self, route: Route) -> ChannelFilter:
        settings = self.project.settings
        return ChannelFilter(
            min_severity=route.min_severity or settings.min_severity,
            assets=route.assets,
            silenced=self.state.silences,
            remind_after=settings.remind_after,
        )
