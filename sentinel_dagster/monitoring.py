"""Defines `monitor()`, which adds the checks, sensors and jobs to a project's definitions."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import dagster as dg

from .orchestration import alerts
from .orchestration.actions import report_job as reporting
from .orchestration.actions.accept_job import accept_job
from .orchestration.actions.summary_job import summary_definitions
from .orchestration.capture.io_managers import capturing_managers
from .orchestration.capture.stored.locating import possible_connectors
from .orchestration.check_step import external
from .orchestration.check_step.asset_step import judge_in_step
from .orchestration.check_step.definitions import catch_up_definitions, check_definitions
from .orchestration.definitions.dbt_nodes import dbt_nodes
from .orchestration.definitions.feature import all_features
from .orchestration.definitions.lineage import assets_of, graph_of, specs_of
from .orchestration.definitions.policies import PolicyLike, Selection, checks_for, resolve_policies
from .orchestration.definitions.project import Project, Settings
from .orchestration.definitions.references import declared_references
from .orchestration.definitions.registry import is_monitored, register
from .orchestration.definitions.user_jobs import UserJobs, jobs_of
from .orchestration.private_names import moved_names
from .records.finding import Severity

if TYPE_CHECKING:
    from .channels.channel import Destination


def monitor(
    defs: dg.Definitions | Callable[[], dg.Definitions],
    *,
    selection: Selection | None = None,
    policy: PolicyLike | None = None,
    overrides: Mapping[Any, PolicyLike] | None = None,
    channels: Sequence["Destination"] = (),
    min_severity: Severity | str = Severity.MEDIUM,
    webserver_url: str | None = None,
    remind_after: timedelta | None = timedelta(hours=24),
    other_checks: bool = True,
    late_data: bool = True,
    external_schedule: str | None = None,
    max_daily_scan_gb: float = 100,
    max_daily_query_minutes: float = 60,
    summary: str | None = None,
    report_path: str | None = None,
    report_schedule: str | None = None,
    judge: str | None = None,
) -> dg.Definitions:
    """Gives the same definitions, with checks on every selected asset and the sensors that alert on them.

    Call it last, after every merge. docs/policies.md explains each option.
    """
    defs = defs() if callable(defs) else defs
    if not isinstance(defs, dg.Definitions):
        raise TypeError(f"monitor() takes a dagster.Definitions, not {type(defs).__name__}.")
    if is_monitored(defs):
        raise ValueError("These definitions are already monitored: call monitor() once, after every merge.")
    if moved := moved_names():
        return _unmonitored(defs, moved)
    settings = Settings(
        channels=tuple(channels),
        min_severity=Severity(min_severity),
        webserver_url=webserver_url,
        remind_after=remind_after,
        other_checks=other_checks,
        late_data=late_data,
        external_schedule=external_schedule,
        max_daily_scan_gb=max_daily_scan_gb,
        max_daily_query_minutes=max_daily_query_minutes,
        summary=summary,
        report_path=report_path,
        report_schedule=report_schedule,
        judge=judge,
    )
    with warnings.catch_warnings():
        # The features that we use, such as partitioned checks, are no concern of the user's.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        project = _with_references(_project(defs, selection, policy, overrides or {}, settings))
        checks = check_definitions(project)
        additions = _additions(project, checks)
    jobs = UserJobs(project, {each.op.name for each in checks})
    theirs = dg.Definitions(
        assets=defs.assets,
        asset_checks=defs.asset_checks,
        jobs=list(map(jobs.job, defs.jobs or ())),
        schedules=list(map(jobs.automation, defs.schedules or ())),
        sensors=list(map(jobs.automation, defs.sensors or ())),
        resources={**project.resources, **capturing_managers(project, judge_in_step, jobs_of(defs))},
        executor=defs.executor,
        loggers=defs.loggers,
        metadata=defs.metadata,
        component_tree=defs.component_tree,
    )
    return dg.Definitions.merge(theirs, *additions, register(project))


def _unmonitored(defs: dg.Definitions, moved: Sequence[str]) -> dg.Definitions:
    """Leaves the definitions as they are. A warning at load is easily missed, so the sensor's ticks fail too."""
    problem = (
        f"Nothing is monitored: Dagster {version('dagster')} no longer has {', '.join(moved)}. "
        "Upgrade sentinel_dagster, or go back to an earlier Dagster."
    )
    warnings.warn(problem, stacklevel=3)

    @dg.sensor(description=problem, minimum_interval_seconds=3600, default_status=dg.DefaultSensorStatus.RUNNING)
    def sentinel_alerts() -> None:
        raise RuntimeError(problem)

    return dg.Definitions.merge(defs, dg.Definitions(sensors=[sentinel_alerts]))


def _project(
    defs: dg.Definitions,
    selection: Selection | None,
    policy: PolicyLike | None,
    overrides: Mapping[Any, PolicyLike],
    settings: Settings,
) -> Project:
    assets = assets_of(defs)
    specs = specs_of(assets)
    definitions = {key.to_user_string(): asset for asset in assets if asset.is_materializable for key in asset.keys}
    nodes = dbt_nodes(specs)
    graph = graph_of(specs)
    policies, readers, undeclared = resolve_policies(assets, specs, selection, policy, overrides, nodes, graph)
    features = all_features()
    for feature in features:
        policies |= feature.changed_policies(policies, specs)
    checks = {
        name: checks_for(own, definitions.get(name), specs[name].key, nodes.get(name))
        for name, own in policies.items()
        if _can_have_checks(name)
    }
    return Project(
        assets=assets,
        specs=specs,
        definitions=definitions,
        resources=defs.resources or {},
        graph=graph,
        policies={name: policies[name] for name in checks if checks[name]},
        checks={name: own for name, own in checks.items() if own},
        settings=settings,
        dbt_nodes=nodes,
        source_readers={
            source: [name for name in names if checks.get(name)]
            for source, names in readers.items()
            if checks.get(source)
        },
        undeclared=undeclared,
        features=[each for each in features if any(check in own for own in checks.values() for check in each.checks)],
    )


def _with_references(project: Project) -> Project:
    """Adds the check of references to each table that is read in a database, where its orphans can be counted."""
    policies, checks = dict(project.policies), dict(project.checks)
    for name, policy in project.policies.items():
        declared_references(name, policy, project.specs)
        if policy.references is None and possible_connectors(project, name):
            policies[name] = policy.model_copy(update={"references": {}})
            definition, node = project.definitions.get(name), project.dbt_nodes.get(name)
            checks[name] = checks_for(policies[name], definition, project.key(name), node)
    return replace(project, policies=policies, checks=checks)


def _can_have_checks(asset: str) -> bool:
    if re.fullmatch(r"[\w./-]+", asset, flags=re.ASCII):
        return True
    warnings.warn(f"{asset!r} is not monitored: Dagster allows no check on a key with such characters.", stacklevel=5)
    return False


def _additions(project: Project, checks: Sequence[dg.AssetChecksDefinition]) -> list[dg.Definitions]:
    additions = [
        dg.Definitions(asset_checks=checks, jobs=[accept_job(project)]),
        alerts.definitions(project),
        summary_definitions(project),
        catch_up_definitions(project),
        external.definitions(project),
        reporting.definitions(project),
    ]
    return additions + [feature.definitions(project) for feature in project.features]
