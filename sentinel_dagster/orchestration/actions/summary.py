"""Gathers and sends the project's summary."""

from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import dagster as dg

from ...channels.channel import Route
from ...incidents.message import as_it_stands
from ...incidents.summaries import period_since, project_summary
from ...records.alerts.notification import Notification
from ...records.judgement import Judgement
from ...records.wording import listed
from ...report.snapshot import Snapshot
from ..alerts.deliver.direct import send_now
from ..alerts.enrich.locations import link_to
from ..alerts.routing import project_routes
from ..alerts.status import current_state
from ..definitions.feature import Feature
from ..definitions.project import SENSOR_NAME, Project
from ..internals import location_of_run
from ..store.events import JUDGEMENT, newest_first, stored_in
from ..store.spending import recent_spending
from .snapshot import snapshot_of

_DOUBTS = {
    "flagged data": "Flagged and never mended",
    "old data": "Old data, since a run failed",
    "unusual data": "Unusual, and being watched",
    "could not be checked": "Could not be checked",
    "never ran": "Never ran",
    "still learning": "Still learning",
}
_STALLED_AFTER = timedelta(hours=2)
"""The age of an unread result at which the sensor counts as stopped. It saves its place about once an hour."""


def send_summary(
    instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun
) -> tuple[Notification, dict[str, str | None]]:
    """Sends each channel a summary of its assets. Gives the whole project's summary, and each channel's error."""
    now, link = datetime.now(UTC), partial(link_to, project)
    since = _last_sent(instance, run) or now - timedelta(days=1)
    state, unread_since = current_state(instance, project)
    problems = [channel.problem for channel in state.channels.values() if channel.problem]
    if state.saved_at is None or (unread_since and now.timestamp() - unread_since > _STALLED_AFTER.total_seconds()):
        problems.insert(0, f"No alerts are being sent: the sensor {SENSOR_NAME} is not reading results. Is it running?")
    snapshot = snapshot_of(instance, project, state=state, in_full=0)
    measured = {name: each.coverage.measured for name, each in snapshot.assets.items() if each.coverage.monitored}
    incidents = [as_it_stands(each, project.graph, link, now) for each in snapshot.worst_first]
    spending = recent_spending(instance, project)
    judged = cache(lambda asset: _judgements_since(instance, project.key(asset), since))

    def lines_of(feature: Feature, wants: Callable[[str], bool]) -> list[str]:
        assets = (asset for asset, checks in project.checks.items() if wants(asset) and {*checks} & {*feature.checks})
        return feature.summary_lines((each for asset in assets for each in judged(asset)), period_since(since))

    def summary(route: Route | None) -> Notification:
        wants = route.wants if route else lambda asset: True
        return project_summary(
            name=f"summary-{run.run_id[:12]}",
            now=now,
            since=since,
            measured={asset: how for asset, how in measured.items() if wants(asset)},
            open_incidents=[
                each
                for each in incidents
                if wants(each.asset) or any(wants(a.asset) for a in (*each.findings, *each.symptoms))
            ],
            endings=[ending for at, asset, ending in state.ended.values() if at > since.timestamp() and wants(asset)],
            feature_lines=[line for feature in project.features for line in lines_of(feature, wants)],
            spending=[spent.sentence(when, wants) for when, spent in spending.items()],
            problems=problems,
            doubts=_doubts(snapshot, wants),
            url=link("sentinel/incidents", None),
        )

    return summary(None), send_now([route for route in project_routes(project) if route.summaries], summary, tries=3)


def _doubts(snapshot: Snapshot, wants: Callable[[str], bool]) -> list[str]:
    """Names the measured assets that no incident is about and that aren't healthy, in a sentence for each reason."""
    named: dict[str, list[str]] = defaultdict(list)
    for name in filter(wants, snapshot.health):
        asset = snapshot.assets[name]
        for doubt in (*asset.concerns, *(asset.gaps if asset.coverage.measured != "none" else ())):
            if doubt.kind in _DOUBTS:
                named[doubt.kind].append(f"{name} ({listed(doubt.partitions, 3)})" if doubt.partitions else name)
    return [f"{words}: {listed(named[kind], 3)}." for kind, words in _DOUBTS.items() if named[kind]]


def _last_sent(instance: dg.DagsterInstance, run: dg.DagsterRun) -> datetime | None:
    """Gives the time at which this code location's summary last got through."""
    earlier = instance.get_run_records(
        dg.RunsFilter(job_name=run.job_name, statuses=[dg.DagsterRunStatus.SUCCESS]), 100
    )
    started = (each.start_time for each in earlier if location_of_run(each.dagster_run) == location_of_run(run))
    return next((datetime.fromtimestamp(at, UTC) for at in started if at), None)


def _judgements_since(instance: dg.DagsterInstance, key: dg.AssetKey, since: datetime) -> list[Judgement]:
    """Reads what the asset's checks have found since a time."""
    recent = dg.AssetRecordsFilter(key, after_timestamp=since.timestamp())
    fetches = (instance.fetch_observations, instance.fetch_materializations)
    stored = (stored_in(event, JUDGEMENT, Judgement) for fetch in fetches for event in newest_first(fetch, recent))
    return [each for each in stored if each and each.is_of_a_check]
