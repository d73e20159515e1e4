"""Gives every channel what it is owed, all at once, so that none waits for another."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

import dagster as dg

from ....incidents.notify_policy import ChannelFilter
from ....records.judgement import Judgement
from ....records.wording import counted
from ...definitions.project import Project
from ...store.sensor_state import ChannelState, SensorState
from ..routing import Subscription, subscriptions
from .incidents_asset import TickLog
from .recording import catch_up, enqueue
from .sender import ChannelSender, Clock, Compose, due_messages, next_send_times

GIVE_UP_AFTER = timedelta(days=7)
"""From an incident's end."""


@dataclass
class Dispatcher:
    instance: dg.DagsterInstance
    project: Project
    state: SensorState
    log: logging.Logger
    clock: Clock

    def __post_init__(self) -> None:
        self._all = [Subscription(TickLog(self.log).route), *subscriptions(self.project)]
        self._listeners = [each for each in self._all if not each.records]
        self._behind: list[ChannelState] = []
        known = self.state.accounts
        self.state.accounts = {each.route.id: known.get(each.route.id) or ChannelState() for each in self._all}

    def queue(self, judgements: Sequence[Judgement]) -> None:
        """For the recorders, which find all other judgements in the outbox."""
        for each in self._all:
            if each.records and (lost := enqueue(self._channel_state(each), each, judgements)):
                self.log.error(f"{each.route.id} is too far behind, and will miss {counted(lost, 'judgement')}.")

    def pending(self, now: datetime) -> dict[str, list[str]]:
        """By channel, a few words for each message that it is owed."""
        incidents = self.state.incidents.values()
        return {
            each.route.id: [
                f"{message.incident.asset} ({message.event})"
                for chain in due_messages(incidents, self._channel_state(each), self._filter(each), now)
                for message in chain
            ]
            for each in self._listeners
        }

    def deliver(self, compose: Compose, now: datetime, deadline: float) -> int:
        """Gives the number of messages that got through, the log's aside."""

        def serve(each: Subscription) -> int:
            channel_state = self._channel_state(each)
            sender = ChannelSender(each.route, channel_state, self.log, self.clock, deadline)
            if not each.records:
                sender.notify(
                    due_messages(self.state.incidents.values(), channel_state, self._filter(each), now), compose
                )
            elif not catch_up(self.instance, self.project, each, channel_state, sender, now):
                self._behind.append(channel_state)
            return sender.delivered

        with ThreadPoolExecutor(len(self._all)) as pool:
            _, *delivered = pool.map(serve, self._all)
        return sum(delivered)

    def close_finished(self, now: datetime) -> None:
        """Forget the incidents that have ended, once every channel knows."""
        ended = {name: i.resolved_at for name, i in self.state.incidents.items() if i.resolved_at}
        for each in self._listeners:
            incidents = [self.state.incidents[name] for name in ended]
            for first, *_ in due_messages(incidents, self._channel_state(each), self._filter(each), now):
                if now - ended[first.incident.id] < GIVE_UP_AFTER:
                    del ended[first.incident.id]
                else:
                    self.log.error(f"Gave up telling {each.route.id} of {first.incident.asset}, after a week.")
        for name in ended:
            del self.state.incidents[name]
            for channel_state in self.state.accounts.values():
                channel_state.told.pop(name, None)
                channel_state.retries.pop(name, None)

    def next_send_times(self, now: datetime) -> list[datetime]:
        turns = [channel_state.pause.at if channel_state.pause else now for channel_state in self._behind]
        for each in self._listeners:
            turns += next_send_times(self.state.incidents, self._channel_state(each), self._filter(each), now)
        return turns

    def _channel_state(self, subscription: Subscription) -> ChannelState:
        return self.state.accounts[subscription.route.id]

    def _filter(self, subscription: Subscription) -> ChannelFilter:
        settings = self.project.settings
        return ChannelFilter(
            min_severity=subscription.route.min_severity or settings.min_severity,
            assets=subscription.assets,
            silenced=self.state.silences,
            remind_after=settings.remind_after,
        )
