"""Gathers and sends the project's summary."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

import dagster as dg

from ...channels.channel import Route
from ...incidents.message import as_it_stands
from ...incidents.summaries import budget_findings, project_summary
from ...records.alerts.notification import Notification
from ...records.finding import Finding
from ...records.judgement import Judgement
from ..check_step.coverage import coverage
from ..definitions.project import SENSOR_NAME, Project
from ..internals import location_of_run
from ..store.events import JUDGEMENT, newest_first, stored_in
from .deliver.direct import send_now
from .enrich.locations import link_to
from .routing import project_routes
from .status import current_state, worst_first

_STALLED_AFTER = timedelta(hours=2)
"""A running sensor stores how far it has read about once an hour."""


def send_summary(
    instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun
) -> tuple[Notification, dict[str, str | None]]:
    """Sends each channel that takes summaries the one of its assets. Gives the project's, and each channel's error."""
    now, link = datetime.now(UTC), partial(link_to, project)
    since = _last_sent(instance, run) or now - timedelta(days=1)
    state, unread_since = current_state(instance, project)
    problems = [channel.problem for channel in state.channels.values() if channel.problem]
    if state.saved_at is None or (unread_since and now.timestamp() - unread_since > _STALLED_AFTER.total_seconds()):
        problems.insert(0, f"No alerts are being sent: the sensor {SENSOR_NAME} is not reading results. Is it running?")
    measured = {each.asset: each.measured for each in coverage(instance, project) if each.monitored}
    incidents = [as_it_stands(each, project.graph, link, now) for each in worst_first(state)]
    budgets = list(_budgets(instance, project, since))

    def summary(route: Route | None) -> Notification:
        wants = route.wants if route else lambda asset: True
        return project_summary(
            name=f"summary-{run.run_id[:12]}",
            now=now,
            since=since,
            measured={asset: how for asset, how in measured.items() if wants(asset)},
            open_incidents=[
                each for each in incidents if any(wants(a.asset) for a in (*each.findings, *each.symptoms))
            ],
            endings=[ending for at, asset, ending in state.ended.values() if at > since.timestamp() and wants(asset)],
            budgets=[(asset, finding) for asset, finding in budgets if wants(asset)],
            problems=problems,
            url=link("sentinel/incidents", None),
        )

    return summary(None), send_now([route for route in project_routes(project) if route.summaries], summary, tries=3)


def _last_sent(instance: dg.DagsterInstance, run: dg.DagsterRun) -> datetime | None:
    """When this code location's summary last got through."""
    earlier = instance.get_run_records(
        dg.RunsFilter(job_name=run.job_name, statuses=[dg.DagsterRunStatus.SUCCESS]), 100
    )
    started = (each.start_time for each in earlier if location_of_run(each.dagster_run) == location_of_run(run))
    return next((datetime.fromtimestamp(at, UTC) for at in started if at), None)


def _budgets(instance: dg.DagsterInstance, project: Project, since: datetime) -> Iterator[tuple[str, Finding]]:
    """Yields each Spark budget's outcome in each run since then."""
    for asset in (asset for asset, checks in project.checks.items() if "spark" in checks):
        recent = dg.AssetRecordsFilter(project.key(asset), after_timestamp=since.timestamp())
        events = [
            e
            for fetch in (instance.fetch_observations, instance.fetch_materializations)
            for e in newest_first(fetch, recent)
        ]
        stored = (stored_in(event, JUDGEMENT, Judgement) for event in events)
        judgements = (each for each in stored if each and each.is_of_a_check)
        by_run = {(each.run_id, finding.rule): finding for each in judgements for finding in budget_findings(each)}
        yield from ((asset, finding) for finding in by_run.values())
