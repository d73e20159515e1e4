"""Feeds a recorder, such as a Delta log, from its own place in the outbox."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from itertools import islice

import dagster as dg

from ....channels.channel import Route
from ....incidents.repeats import was_recorded
from ....records.judgement import Judgement
from ...definitions.project import Project
from ...store.feeds import JUDGEMENTS, Position, Reader
from ...store.sensor_state import LOOKBACK, ChannelState
from ..ingest.check_events import UNREADABLE, own_judgement
from .sender import ChannelSender

BATCH = 500
MAX_QUEUE = 10_000


def enqueue(channel: ChannelState, route: Route, judgements: Iterable[Judgement]) -> int:
    """Adds to a recorder's queue. A full one drops passes, then the oldest. Gives the number of failures dropped."""
    channel.queue += [judgement for judgement in judgements if route.wants(judgement.asset)]
    if len(channel.queue) <= MAX_QUEUE:
        return 0
    failed = [judgement for judgement in channel.queue if any(finding.failed for finding in judgement.findings)]
    channel.queue = failed[-MAX_QUEUE:]
    return len(failed) - len(channel.queue)


def send_backlog(instance: dg.DagsterInstance, project: Project, sender: ChannelSender, now: datetime) -> bool:
    """Sends a recorder what it lacks, and says whether that was all. After a failure it sends less at a time."""
    route, channel = sender.route, sender.channel
    channel.position = channel.position or Position(since=(now - LOOKBACK).timestamp())
    size = max(BATCH >> (channel.pause.failures if channel.pause else 0), 10)
    reader = Reader(instance, JUDGEMENTS, channel.position, now.timestamp())
    unread = iter(reader)
    while sender.ready:
        events, queued = list(islice(unread, size)), channel.queue[:size]
        batch, recorded = [*queued], dict(channel.recorded)
        for event in events:
            reader.mark(event)
            with suppress(*UNREADABLE):  # The ingester has reported it.
                judgement = own_judgement(event, project)
                if judgement and route.wants(judgement.asset) and not was_recorded(recorded, judgement):
                    batch.append(judgement)
        if batch and not sender.record(batch):
            return False
        channel.position, channel.queue, channel.recorded = reader.position, channel.queue[size:], recorded
        if len(events) < size and not channel.queue:
            return True
    return False
