"""Gives every channel what it is owed, all at once, so that none waits for another."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import dagster as dg

from ....channels.channel import Route
from ....incidents.notify_policy import ChannelFilter, Message, reminder_at
from ....incidents.summaries import RunSummary, run_notification
from ....records.alerts.incident import Incident
from ....records.judgement import Judgement
from ....records.wording import counted, listed
from ...definitions.project import Project
from ...store.sensor_state import ChannelState, SensorState
from ..enrich.locations import link_to
from ..routing import project_routes
from .incidents_asset import TickLog
from .recording import catch_up, enqueue
from .sender import ChannelSender, Clock, Compose, due_messages

GIVE_UP_AFTER = timedelta(days=7)
"""From an incident's end. For as long, rerunning one of its flagged partitions is no news."""
KEEP_ENDED, MAX_ENDED = timedelta(days=35), 5000
"""So that a monthly summary can still count them."""
MAX_SUMMARIES = 20


@dataclass
class Dispatcher:
    instance: dg.DagsterInstance
    project: Project
    state: SensorState
    log: logging.Logger
    clock: Clock

    def __post_init__(self) -> None:
        self._all = [Route(channel=TickLog(self.log), id="(log)"), *project_routes(self.project)]
        self._listeners = [each for each in self._all if not each.records]
        self._behind: list[ChannelState] = []
        known = self.state.channels
        self.state.channels = {each.id: known.get(each.id) or ChannelState() for each in self._all}

    def queue(self, judgements: Sequence[Judgement]) -> None:
        """For the recorders, which find all other judgements in the outbox."""
        for each in self._all:
            if each.records and (lost := enqueue(self.state.channels[each.id], each, judgements)):
                self.log.error(f"{each.id} is too far behind, and will miss {counted(lost, 'judgement')}.")

    def queue_summaries(self, runs: Sequence[tuple[RunSummary, Judgement]], now: datetime) -> None:
        """Queues one for each run, however many partitions it had. A channel that is down keeps only the latest."""
        for words, judgement in runs:
            asset, run_id = judgement.asset, judgement.run_id or ""
            if self.state.summarized_runs.get(asset) != run_id and asset not in self.state.silences:
                self.state.summarized_runs[asset] = run_id
                summary = run_notification(words, judgement, partial(link_to, self.project), now)
                for channel in (self.state.channels[r.id] for r in self._listeners if r.summaries and r.wants(asset)):
                    channel.summaries = [*channel.summaries, summary][-MAX_SUMMARIES:]

    def pending(self, now: datetime) -> dict[str, list[str]]:
        """By channel, a few words for each message that it is owed."""
        return {
            each.id: [f"{m.incident.asset} ({m.event})" for chain in self._due(each, now) for m in chain]
            for each in self._listeners
        }

    def deliver(self, compose: Compose, now: datetime, deadline: float) -> int:
        """Gives the number of messages that got through, the log's aside."""

        def serve(each: Route) -> int:
            channel = self.state.channels[each.id]
            sender = ChannelSender(each, channel, self.log, self.clock, deadline)
            if not each.records:
                sender.notify(self._due(each, now), compose)
                sender.send_summaries()
            elif not catch_up(self.instance, self.project, sender, now):
                self._behind.append(channel)
            return sender.delivered

        with ThreadPoolExecutor(len(self._all)) as pool:
            _, *delivered = pool.map(serve, self._all)
        return sum(delivered)

    def pack(self, now: datetime) -> list[datetime]:
        """Packs the incidents away until they next need a look. Gives the times at which to try what is owed."""
        owed = defaultdict(list)
        for each in self._listeners:
            for first, *_ in self._due(each, now):
                owed[first.incident.id].append(each.id)
        channels = self.state.channels
        waits = [(channels[key].pause, channels[key].retries.get(name)) for name, keys in owed.items() for key in keys]
        waits += [
            (channel.pause, None) for channel in channels.values() if channel.summaries or channel in self._behind
        ]
        self._close_finished(owed, now)
        oldest = (now - KEEP_ENDED).timestamp()
        self.state.ended = {name: end for name, end in list(self.state.ended.items())[-MAX_ENDED:] if end[0] > oldest}
        self.state.pack_incidents(lambda incident: 0 if incident.id in owed else self._wake_at(incident))
        return [max([now, *(wait.at for wait in pair if wait)]) for pair in waits]

    def _close_finished(self, owed: Mapping[str, list[str]], now: datetime) -> None:
        """Closes the incidents that have ended, once every channel knows, and forgets those of no further use."""
        for name, incident in list(self.state.incidents.items()):
            expired = incident.resolved_at and now - incident.resolved_at >= GIVE_UP_AFTER
            if not incident.resolved_at or (name in owed and not expired):
                continue
            if name in owed:
                self.log.error(f"Gave up telling {listed(owed[name])} of {incident.asset}, after a week.")
            if not incident.closed:
                self.state.ended[name] = incident.resolved_at.timestamp(), incident.asset, incident.ending
            incident.closed = True
            for channel in self.state.channels.values():
                channel.last_sent.pop(name, None)
                channel.retries.pop(name, None)
            if expired or not any(failure.flagged for failure in incident.failures):
                del self.state.incidents[name]

    def _wake_at(self, incident: Incident) -> float | None:
        if incident.held_since:
            return 0
        sent = ((each, self.state.channels[each.id].last_sent.get(incident.id)) for each in self._listeners)
        reminders = filter(None, (reminder_at(incident, last, self._filter(each)) for each, last in sent if last))
        at = incident.resolved_at + GIVE_UP_AFTER if incident.resolved_at else min(reminders, default=None)
        return at.timestamp() if at else None

    def _due(self, route: Route, now: datetime) -> list[list[Message]]:
        return due_messages(self.state.incidents.values(), self.state.channels[route.id], self._filter(route), now)

    def _filter(self, route: Route) -> ChannelFilter:
        settings = self.project.settings
        return ChannelFilter(
            min_severity=route.min_severity or settings.min_severity,
            assets=route.assets,
            silenced=self.state.silences,
            remind_after=settings.remind_after,
        )
