"""Many seeded sequences without Dagster, in which the checks of a run also report in any order."""

from datetime import UTC, datetime, timedelta

from sentinel_dagster.incidents.check_event import CheckEvent
from sentinel_dagster.incidents.message import notification_of
from sentinel_dagster.incidents.notify_policy import ChannelFilter, due
from sentinel_dagster.incidents.repeats import SeenResults
from sentinel_dagster.incidents.tracker import Tracker
from sentinel_dagster.records.alerts.graph import Graph
from sentinel_dagster.records.finding import Severity
from sentinel_dagster.records.judgement import Judgement
from tests.incidents.truth import CHECKS, PARENTS, Player, seeds
from tests.incidents.world import START
from tests.support.incidents import failed, passed

GRAPH = Graph(PARENTS)


class InMemory(Player):
    def __init__(self, seed):
        super().__init__(seed)
        self.incidents, self.sent, self.seen, self.unread, self.run_of = {}, {}, SeenResults(), [], {}

    def clock(self):
        return START + timedelta(seconds=next(self.numbers))

    def do_launch(self, partition, assets, builds, backfill):
        run, at = backfill or f"run{next(self.numbers)}", datetime.fromisoformat(partition).replace(tzinfo=UTC)
        for asset in self.random.sample(assets, len(assets)):
            place = asset, partition
            findings = [(failed if check in self.faults[place] else passed)(check) for check in CHECKS]
            self.run_of[place] = run if builds else self.run_of[place]
            batch = {"at": at, "partition": partition, "storage_id": self.written[place], "run_id": self.run_of[place]}
            judgement = Judgement(asset=asset, findings=findings, **batch)
            self.unread.append(CheckEvent(judgement=judgement, seen_at=self.clock(), run_id=run))
            yield from ((asset, finding.check, not finding.failed) for finding in findings)

    def do_tick(self):
        def reach(asset, partitions):
            return dict.fromkeys(GRAPH.downstream(asset), partitions)

        now, wanted = self.clock(), ChannelFilter(min_severity=Severity.MEDIUM, silenced=self.silenced)
        tracker = Tracker(self.incidents, GRAPH, reach, Severity.MEDIUM, now, seen=self.seen)
        while self.unread:
            tracker.observe(self.unread.pop(0))
        tracker.release(running=lambda run: False)
        for name, incident in self.incidents.items():
            for message in due(incident, self.sent.get(name), wanted, now):
                self.sent[name] = message.sent
                yield notification_of(message, GRAPH, lambda *_: None, now)
            incident.closed = incident.resolved_at is not None
            incident.unheard = incident.closed and name not in self.sent

    def do_accept(self, asset, undo):
        return []

    def do_silence(self, asset):
        """The channel's filter holds the model's own set."""

    def do_purge(self):
        """Nothing here is kept in a run."""


def test_every_fault_is_said_once_unless_silenced_and_every_recovery_is_true():
    for seed in seeds(100):
        print("seed", seed)
        InMemory(seed).play(steps=25)
