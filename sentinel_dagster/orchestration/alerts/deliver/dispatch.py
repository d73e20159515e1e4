"""Gives every channel what it is owed, all at once, so that none waits for another."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime, timedelta

import dagster as dg

from ....incidents.notify_policy import Audience
from ....records.judgement import Judgement
from ....records.wording import counted
from ...definitions.project import Project
from ...store.sensor_state import ChannelState, SensorState
from .incidents_asset import TickLog
from .recording import catch_up, enqueue
from .routing import Subscription, subscriptions
from .sender import ChannelSender, Clock, Compose, next_turn, owed

GIVE_UP_AFTER = timedelta(days=7)
"""From an incident's end."""


@dataclass
class Dispatch:
    instance: dg.DagsterInstance
    project: Project
    ledger: SensorState
    log: logging.Logger
    clock: Clock

    def __post_init__(self) -> None:
        self._all = [Subscription(TickLog(self.log).route), *subscriptions(self.project)]
        self._listeners = [each for each in self._all if not each.records]
        self._behind: list[ChannelState] = []
        known = self.ledger.accounts
        self.ledger.accounts = {each.route.id: known.get(each.route.id) or ChannelState() for each in self._all}

    def queue(self, judgements: Sequence[Judgement]) -> None:
        """For the recorders, which find all other judgements in the outbox."""
        for each in self._all:
            if each.records and (lost := enqueue(self._account(each), each, judgements)):
                self.log.error(f"{each.route.id} is too far behind, and will miss {counted(lost, 'judgement')}.")

    def pending(self, now: datetime) -> dict[str, list[str]]:
        """By channel, a few words for each message that it is owed."""
        incidents = self.ledger.incidents.values()
        return {
            each.route.id: [
                f"{message.incident.asset} ({message.event})"
                for chain in owed(incidents, self._account(each), self._audience(each), now)
                for message in chain
            ]
            for each in self._listeners
        }

    def deliver(self, compose: Compose, now: datetime, deadline: float) -> int:
        """Gives the number of messages that got through, the log's aside."""

        def serve(each: Subscription) -> int:
            account = self._account(each)
            sender = ChannelSender(each.route, account, self.log, self.clock, deadline)
            if not each.records:
                sender.tell(owed(self.ledger.incidents.values(), account, self._audience(each), now), compose)
            elif not catch_up(self.instance, self.project, each, account, sender, now):
                self._behind.append(account)
            return sender.delivered

        with ThreadPoolExecutor(len(self._all)) as pool:
            _, *delivered = pool.map(serve, self._all)
        return sum(delivered)

    def close_finished(self, now: datetime) -> None:
        """Forget the incidents that have ended, once every channel knows."""
        ended = {name: i.resolved_at for name, i in self.ledger.incidents.items() if i.resolved_at}
        for each in self._listeners:
            incidents = [self.ledger.incidents[name] for name in ended]
            for first, *_ in owed(incidents, self._account(each), self._audience(each), now):
                if now - ended[first.incident.id] < GIVE_UP_AFTER:
                    del ended[first.incident.id]
                else:
                    self.log.error(f"Gave up telling {each.route.id} of {first.incident.asset}, after a week.")
        for name in ended:
            del self.ledger.incidents[name]
            for account in self.ledger.accounts.values():
                account.told.pop(name, None)
                account.retries.pop(name, None)

    def next_turns(self, now: datetime) -> list[datetime]:
        turns = [account.pause.at if account.pause else now for account in self._behind]
        for each in self._listeners:
            turns += next_turn(self.ledger.incidents, self._account(each), self._audience(each), now)
        return turns

    def _account(self, subscription: Subscription) -> ChannelState:
        return self.ledger.accounts[subscription.route.id]

    def _audience(self, subscription: Subscription) -> Audience:
        settings = self.project.settings
        return Audience(
            least=subscription.route.min_severity or settings.min_severity,
            assets=subscription.assets,
            silenced=self.ledger.silences,
            remind_after=settings.remind_after,
        )
