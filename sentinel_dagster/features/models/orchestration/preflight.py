"""Tries a planned change against the stored baselines. It records nothing."""

from datetime import UTC, datetime

import dagster as dg

from ....orchestration.alerts.enrich.consumers import Catalogs
from ....orchestration.definitions.project import Project
from ....orchestration.store.column_lineage import column_lineage
from ....records.alerts.consumers import Consumers
from ....records.profile import Profile
from ..inputs import private_above
from ..preflight import PlannedChange, Preflight, assets_below
from ..records import LEVELS, worst
from .event_log import EventLog
from .verdicts import inputs_of, models_of


def _latest_profile(log: EventLog, asset: str) -> Profile:
    for partition in [*log.newest_partitions(asset), None]:
        version, _ = log.versions(asset, partition).latest()
        if version and version.profile:
            return version.profile
    raise ValueError(f"{asset} has no profile to compare a change with. Monitor it, and materialize it once.")


def preflight(instance: dg.DagsterInstance, project: Project, plan: PlannedChange) -> Preflight:
    log, below, now = EventLog(instance, project), project.graph.downstream(plan.asset), datetime.now(UTC)
    latest = _latest_profile(log, plan.asset)
    plan.check_columns(latest)
    changes = plan.changes(latest, private_above(plan.asset, project.graph, project.policies))
    verdicts = [
        plan.verdict(inputs_of(log, model, partition)[0], now)
        for model in models_of(project)
        if model in below
        for partition in log.newest_partitions(model)
    ]
    reported = column_lineage(below, instance, project)
    at_risk, unaffected = assets_below(project.graph, plan.asset, changes, reported, project.sql.hit)
    harmful = any(change.kind != "added" for change in changes)
    consumers = Catalogs(project).below([plan.asset, *(entry.asset for entry in at_risk)]) if harmful else Consumers()
    return Preflight(
        asset=plan.asset,
        level=worst(verdict.level for verdict in verdicts),
        changes=tuple(change.evidence for change in changes),
        unverified=(*plan.doubts(latest), *consumers.gaps),
        models=tuple(sorted(verdicts, key=lambda verdict: -LEVELS.index(verdict.level))),
        at_risk=at_risk,
        unaffected=unaffected,
        consumers=consumers.found,
    )
