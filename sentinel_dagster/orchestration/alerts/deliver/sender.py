"""Sends one channel its messages during one tick, with digests, pauses and retries."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from time import monotonic, sleep
from typing import Literal

from ....channels.channel import Route
from ....channels.delivery import record, send
from ....channels.errors import Refused, RetryLater
from ....channels.wording import one_line, title
from ....incidents.backoff import MAX_WAIT, next_retry, waiting
from ....incidents.notify_policy import ChannelFilter, Message, due
from ....incidents.widespread import Grouper, GroupMessage
from ....records.alerts.incident import Incident
from ....records.alerts.notification import Notification
from ....records.judgement import Judgement
from ....records.wording import listed
from ...store.sensor_state import ChannelState

MAX_SINGLE_MESSAGES = 10
"""The most messages that people get one by one, in a tick or in `_FLOOD_WINDOW`. More become a digest."""
_FLOOD_WINDOW = timedelta(minutes=5)
_BETWEEN_DIGESTS = timedelta(minutes=1)
"""The least time between two digests while a flood lasts."""
SENDING_SECONDS = 25
"""The time for which a tick keeps starting sends to one channel, so that a slow one doesn't hold up the next tick."""
_FAILURES_IN_A_ROW = 5
"""The number of failed sends after which the whole channel is paused."""

Outcome = Literal["delivered", "refused", "failed"]
Clock = Callable[[], datetime]
Compose = Callable[[Sequence[Message]], Notification]


def due_messages(
    incidents: Iterable[Incident], channel: ChannelState, wanted: ChannelFilter, now: datetime
) -> list[list[Message]]:
    """Lists each incident's due messages. The worst incident comes first, and those whose sends have failed last."""
    chains = filter(None, (due(incident, channel.last_sent.get(incident.id), wanted, now) for incident in incidents))

    def urgency(chain: list[Message]) -> tuple[int, bool, int]:
        retry = channel.retries.get(chain[0].incident.id)
        return retry.failures if retry else 0, chain[0].event == "resolved", -chain[0].sent.severity.rank

    return sorted(chains, key=urgency)


class ChannelSender:
    """Sends to one channel and updates its state. The last send ends by `deadline`, on the monotonic clock."""

    def __init__(self, route: Route, channel: ChannelState, log: logging.Logger, clock: Clock, deadline: float) -> None:
        self.route = route
        self.channel = channel
        self._log = log
        self._clock = clock
        self._deadline = deadline
        self._last_start = min(monotonic() + SENDING_SECONDS, deadline - 1)
        self._not_before = 0.0
        self._failures = 0
        self.delivered = 0

    @property
    def ready(self) -> bool:
        return monotonic() < self._last_start and not waiting(self.channel.pause, self._clock())

    def notify(self, chains: Sequence[Sequence[Message]], compose: Compose, grouper: Grouper | None = None) -> None:
        """Sends each incident's due messages: in a group, one by one, in a digest, or in the incident's thread."""
        now = self._clock()
        chains = [chain for chain in chains if not waiting(self.channel.retries.get(chain[0].incident.id), now)]
        chains, about_groups = grouper.split(chains) if grouper else (chains, [])
        for about_group in about_groups:
            self._send_group(about_group, compose)
        replies = [chain[0] for chain in chains if self._stays_in_thread(chain[0])]
        chains = [chain for chain in chains if not self._stays_in_thread(chain[0])]
        everything = [message for chain in chains for message in chain]
        sent = self.channel.sent
        flooded = len(sent) == MAX_SINGLE_MESSAGES and now - sent[0] < _FLOOD_WINDOW
        if not (self.route.digests and (flooded or len(everything) > MAX_SINGLE_MESSAGES)):
            for chain in chains:
                all(self._send([each], compose) == "delivered" for each in chain)  # Stops at the first that fails.
        elif len(everything) > MAX_SINGLE_MESSAGES or (everything and now - sent[-1] >= _BETWEEN_DIGESTS):
            self._send(everything, compose)
        for message in replies:
            self._send([message], compose)

    def send_summaries(self) -> None:
        """Sends the waiting summaries in order, and drops one that is refused."""
        while self.channel.summaries and self.ready:
            first = self.channel.summaries[0]
            outcome = self._attempt(partial(send, notification=first), f"The message was {first.id}.")
            if outcome == "failed":
                self._pause()
                return
            self.delivered += outcome == "delivered"
            del self.channel.summaries[0]

    def record(self, judgements: Sequence[Judgement]) -> bool:
        """Hands judgements to a recorder, and says whether it stored them. If it refuses them, they wait."""
        outcome = self._attempt(lambda route: record(route, judgements), "Its records wait.")
        if outcome != "delivered":
            self._pause(MAX_WAIT.total_seconds() if outcome == "refused" else None)
        return outcome == "delivered"

    def _stays_in_thread(self, message: Message) -> bool:
        """Says whether a message adds nothing to the channel itself, and so is no part of a flood."""
        return message.event in ("reminder", "resolved") and message.incident.id in self.channel.threads

    def _pause(self, seconds: float | None = None) -> None:
        if not waiting(self.channel.pause, self._clock()):
            self.channel.pause = next_retry(self.channel.pause, self._clock(), seconds)

    def _send_group(self, message: GroupMessage, compose: Compose) -> None:
        group, channel = message.group, self.channel

        def word(_: Sequence[Message]) -> Notification:
            notification = message.notification(compose(message.lists) if message.lists else None)
            group.title = group.title or title(notification)
            return notification

        outcome = self._send(message.replaces, word)
        if outcome != "failed" and message.event == "resolved":
            del channel.groups[group.id]
            channel.threads.pop(group.id, None)
        elif outcome == "delivered" or (outcome == "refused" and message.event == "reminder"):
            channel.groups[group.id] = group

    def _send(self, messages: Sequence[Message], compose: Compose) -> Outcome:
        if not self.ready or self._failures >= _FAILURES_IN_A_ROW:
            return "failed"
        composed, channel, is_reply = [], self.channel, all(map(self._stays_in_thread, messages))

        def deliver(route: Route) -> None:
            try:
                composed.append(compose(messages))
            except Exception as error:  # One message that can't be worded must hold up no other.
                raise RetryLater(f"the message could not be worded ({type(error).__name__})") from None
            name = composed[0].incident
            if (thread := send(route, composed[0], channel.threads.get(name))) and composed[0].event != "digest":
                channel.threads[name] = thread

        outcome = self._attempt(deliver, f"The message was {listed((message.id for message in messages), most=1)}.")
        for message in messages:
            incident, sent = message.incident.id, message.sent
            if outcome == "failed":
                channel.retries[incident] = next_retry(channel.retries.get(incident), self._clock())
                continue
            channel.retries.pop(incident, None)
            if outcome == "refused":  # It is not tried again, but the next reminder or worsening is.
                before = channel.last_sent.get(incident)
                sent = sent.model_copy(update={"heard": bool(before and before.heard)})
            elif len(messages) == 1 and not sent.title:
                sent = sent.model_copy(update={"title": title(composed[0])})
            channel.last_sent[incident] = sent
        self.delivered += outcome == "delivered"
        if outcome == "delivered" and not is_reply:
            channel.sent = [*channel.sent, self._clock()][-MAX_SINGLE_MESSAGES:]
        return outcome

    def _attempt(self, deliver: Callable[[Route], object], about: str) -> Outcome:
        route, channel = self.route, self.channel
        sleep(max(0, self._not_before - monotonic()))
        try:
            deliver(replace(route, timeout=max(1, min(route.timeout, self._deadline - monotonic()))))
        except Refused as error:
            channel.problem = f"{route.id} refused a delivery: {_reason(error)}."
            self._log.error(f"{channel.problem} {about}")
            return "refused"
        except RetryLater as error:
            channel.problem = f"{route.id} failed, and will be tried again: {_reason(error)}."
            self._log.warning(f"{channel.problem} {about}")
            self._failures += 1
            if error.retry_after is not None or self._failures >= _FAILURES_IN_A_ROW:
                channel.pause = next_retry(channel.pause, self._clock(), error.retry_after)
            return "failed"
        finally:
            self._not_before = monotonic() + route.pause
        self._failures, channel.pause, channel.problem = 0, None, None
        return "delivered"


def _reason(error: Exception) -> str:
    return one_line(str(error), 300).rstrip(".")
