"""A monitored project on a real instance, whose sensor is ticked by hand."""

import time
from datetime import UTC, datetime, timedelta
from typing import ClassVar

import dagster as dg
from dagster._core.events import AssetObservationData, StepMaterializationData
from dagster._core.remote_origin import RegisteredCodeLocationOrigin
from dagster._core.storage.event_log.schema import SqlEventLogStorageTable

import sentinel_dagster as sentinel
from sentinel_dagster.channels.channel import ChannelOptions
from sentinel_dagster.orchestration.alerts.sensor import evaluate
from sentinel_dagster.orchestration.definitions.registry import project_of
from sentinel_dagster.orchestration.store.events import JUDGEMENT, OUTBOX, as_metadata
from sentinel_dagster.records.judgement import Judgement

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Inbox(list):
    """A channel of a user's own."""

    def __init__(self, **options):
        super().__init__()
        vars(self).update(options)

    def send(self, notification):
        self.append(notification)

    @property
    def events(self):
        return [(each.event, each.asset) for each in self]


def chat(inbox):
    """A channel that people read, whose messages land in `inbox`."""

    class Chat(ChannelOptions):
        DIGESTS: ClassVar[bool] = True

        def send(self, notification):
            inbox.send(notification)

    return Chat()


def blank(name, **spec):
    """An asset that returns nothing."""
    return dg.asset(name=name, **spec)(lambda: None)


def many(specs):
    return dg.multi_asset(name="many", specs=list(specs), can_subset=True)(lambda: None)


def entry(event, *, at=None, run_id=""):
    """A materialization or an observation as the event log holds it, at any time."""
    observed = isinstance(event, dg.AssetObservation)
    kind = dg.DagsterEventType.ASSET_OBSERVATION if observed else dg.DagsterEventType.ASSET_MATERIALIZATION
    data = AssetObservationData(event) if observed else StepMaterializationData(event)
    return dg.EventLogEntry(
        error_info=None,
        level="DEBUG",
        user_message="",
        run_id=run_id,
        timestamp=at or time.time(),
        dagster_event=dg.DagsterEvent(kind.value, "job", event_specific_data=data),
    )


def judged(asset, *findings, at=None, run_id="", batch_at=None, **more):
    """The outbox event of one judgement."""
    day = more.get("partition", "").startswith("20") and datetime.fromisoformat(more["partition"]).replace(tzinfo=UTC)
    judgement = Judgement(
        asset=asset, at=day or batch_at or datetime.now(UTC), findings=findings, run_id=run_id or None, **more
    )
    return entry(dg.AssetObservation(OUTBOX, metadata={JUDGEMENT: as_metadata(judgement)}), at=at, run_id=run_id)


def insert(instance, entries):
    """Straight into the table: Dagster takes minutes to store thousands of events."""
    storage = instance.event_log_storage
    with storage.index_connection() as connection:
        connection.execute(SqlEventLogStorageTable.insert(), [storage._event_to_row(each) for each in entries])


class Site:
    def __init__(self, instance, assets, *, checks=(), resources=None, **options):
        self.instance = instance
        self.inbox = Inbox()
        options.setdefault("channels", [self.inbox])
        self.defs = sentinel.monitor(dg.Definitions(assets, asset_checks=checks, resources=resources), **options)
        self.project = project_of(self.defs)
        self.cursor = None

    def judge(self, asset, *findings, **more):
        self.instance.store_event(judged(asset, *findings, **more))

    def located(self, name, **times):
        """A context as the code server of the location `name` builds it."""
        where = {"repository_name": "r", "code_location_origin": RegisteredCodeLocationOrigin(name)}
        return dg.SensorEvaluationContext(None, instance=self.instance, definitions=self.defs, **where, **times)

    def tick_in(self, location):
        return evaluate(self.located(location, last_sensor_start_time=1.0), self.project)

    def run(self, *assets, checks=True, **options):
        selection = dg.AssetSelection.assets(*assets) if assets else dg.AssetSelection.all()
        selection = selection if checks else selection.without_checks()
        defs = dg.Definitions.merge(self.defs, dg.Definitions(jobs=[dg.define_asset_job("job", selection)]))
        job = defs.resolve_job_def("job")
        return job.execute_in_process(instance=self.instance, raise_on_error=False, run_config=QUIET, **options)

    def tick(self, **later):
        """The tick's sentence. `later` puts the clock forward, as in `hours=2`."""
        with dg.build_sensor_context(instance=self.instance, cursor=self.cursor) as context:
            said = evaluate(context, self.project, lambda: datetime.now(UTC) + timedelta(**later))
        self.cursor = context.cursor
        return said
