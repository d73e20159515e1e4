"""A project with one channel, driven without Dagster. Times are hours from `START`."""

from datetime import UTC, datetime, timedelta

from sentinel_dagster.incidents.check_event import CheckEvent
from sentinel_dagster.incidents.message import notification_of
from sentinel_dagster.incidents.notify_policy import ChannelFilter, due
from sentinel_dagster.incidents.propagation import partitions_reached
from sentinel_dagster.incidents.tracker import Tracker
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.finding import Severity
from sentinel_dagster.records.judgement import Judgement

START = datetime(2024, 3, 1, tzinfo=UTC)
GRAPH = Graph({"source": [], "other": [], "silver": ["source"], "gold": ["silver", "other"], "report": ["gold"]})


class World:
    def __init__(self, min_severity=Severity.MEDIUM, **channel_filter):
        self.channel_filter = ChannelFilter(
            min_severity=min_severity, **{"remind_after": timedelta(hours=24), **channel_filter}
        )
        self.incidents = {}
        self.told = {}
        self.now = START

    def judge(self, asset, *findings, hour=None, day=None, static=None, run=None, foreign=False, **more):
        """`day` names a time partition, and `static` a static one."""
        self._advance(hour)
        at = self.now if day is None else datetime(2024, 2, day, tzinfo=UTC)
        partition = static if day is None else f"{at:%Y-%m-%d}"
        judgement = Judgement(asset=asset, at=at, findings=findings, partition=partition, run_id=run, **more)
        check_event = CheckEvent(
            judgement=judgement, seen_at=self.now, series=static or "", run_id=run, foreign=foreign
        )
        self.tracker.observe(check_event)

    def tick(self, hour=None, running=()):
        """The notifications that the channel gets."""
        self._advance(hour)
        self.tracker.release(running=running.__contains__)
        sent = []
        for incident in self.incidents.values():
            for message in due(incident, self.told.get(incident.id), self.channel_filter, self.now):
                self.told[incident.id] = message.sent
                sent.append(notification_of(message, GRAPH, lambda *_: None, self.now))
        return sent

    def events(self, hour=None, running=()):
        return [(each.event, each.asset) for each in self.tick(hour, running)]

    @property
    def tracker(self):
        def reach(asset, partitions):
            return partitions_reached(GRAPH, asset, partitions, lambda parent, child, keys: keys)

        return Tracker(self.incidents, graph=GRAPH, reach=reach, min_severity=Severity.MEDIUM, now=self.now)

    def _advance(self, hour):
        self.now = self.now + timedelta(seconds=1) if hour is None else START + timedelta(hours=hour)
