"""Puts each output's profile into its materialization."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import dagster as dg

from ...profiling.kinds import is_lazy
from ...profiling.sql import SqlTable
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.unmeasured import failed_measurement, unmeasured
from ...records.wording import counted
from .. import internals
from ..definitions.partitions import Split, partitions_in_run, split_of
from ..definitions.project import Project
from ..definitions.registry import project_with
from ..guard import guarded
from ..internals import default_io_manager, metadata_added, nested_by_identity, resource_definition, step_starts
from ..store.events import COLUMN_SCHEMA, PARTITION_ROW_COUNT, PROFILE, ROW_COUNT, as_metadata
from ..store.recent import measuring_policy
from ..store.refusals import unless_refused
from ..workers import within_patience
from .bill import billed
from .dbt_artifacts import record_commands
from .proxy import observed

Measure = Callable[[Policy, Split | None], Profile | Mapping[str, Profile] | None]
"""A function that profiles a table whole, or each partition of it. It gives None for what is no table."""
Judge = Callable[[dg.AssetExecutionContext, Project, str, Mapping[str | None, Profile], Any], None]
"""A function that judges an asset's profiles, by partition. It also gets the table that they describe."""

# To ask Dagster reads all of the step's materializations, which for each output would cost the square of their number.
_starts: WeakKeyDictionary[dg.AssetExecutionContext, float] = WeakKeyDictionary()


def capturing_managers(project: Project, judge: Judge, jobs: Iterable[Any]) -> dict[str, dg.ResourceDefinition]:
    """Gives stand-ins for the IO managers of the monitored assets, by resource key. `jobs` are the user's own."""
    keys = {manager_key(project, asset) for asset in project.policies if asset in project.definitions}
    resources = {"io_manager": _implicit_manager(jobs), **project.resources}
    on_start, after_write = partial(_on_start, project), partial(_after_write, project, judge)
    return {
        key: observed(resources[key], on_start, after_write)
        for key in keys
        if key in resources and not _is_nested(project, key)
    }


def _implicit_manager(jobs: Iterable[Any]) -> dg.ResourceDefinition:
    """Gives Dagster's default IO manager. As without us, a job of ops that runs in process keeps values in memory."""
    default, op_jobs = default_io_manager(), {job.name for job in jobs if internals.uses_default_manager(job)}

    def make(context: dg.InitResourceContext) -> Any:
        if context.run and context.run.job_name in op_jobs and internals.is_in_process(context.run):
            return dg.InMemoryIOManager()  # type: ignore[no-untyped-call]
        return internals.resource_fn(default)(context)

    return internals.with_resource_fn(default, make)


def is_captured(project: Project, asset: str) -> bool:
    """Says whether the asset's IO manager is one that we can stand in for."""
    key = manager_key(project, asset)
    provided = key == "io_manager" or key in project.resources
    return provided and key not in project.definitions[asset].resource_defs and not _is_nested(project, key)


def manager_key(project: Project, asset: str) -> str:
    return internals.io_manager_key(project.definitions[asset], project.key(asset))


def attach_profile(
    context: dg.AssetExecutionContext, key: dg.AssetKey, table: Any, measure: Measure, judge: Judge
) -> None:
    """Measures a table for the materialization that this step is about to record. Never raises."""
    task = f"record the profile of {key.to_user_string()}"
    with guarded(context.log, task):
        project = project_with(key, context)
        asset = project.name(key)
        with guarded(context.log, task, project.policy(asset)), project.own_work():
            if not _profile_and_judge(context, project, asset, table, measure, judge, ()):
                context.log.warning(
                    "sentinel left out a further table for %s: attach one table that holds every row.", asset
                )


def unsplittable(partitions: int) -> Profile:
    return unmeasured(
        f"One run wrote {counted(partitions, 'partition')}, and their rows can't be split: "
        'name the column in Policy(partition_column=…) or in the asset\'s "partition_expr" metadata.'
    )


def seconds_in_step(instance: dg.DagsterInstance, run_id: str, step_key: str, until: float) -> float | None:
    """Gives how long a step had run by some time. A graph asset counts from its first step."""
    graph, dot, _ = step_key.partition(".")
    read = partial(step_starts, instance, run_id, None if dot else [step_key])
    starts = unless_refused(instance, read, "the times of steps") or {}
    own = [start for step, start in starts.items() if step.partition(".")[0] == graph]
    return round(max(until - min(own), 0), 3) if own else None


def _on_start(project: Project, context: dg.InitResourceContext) -> None:
    record_commands(project, context)
    for feature in project.features:
        feature.on_start(project, context)


def _after_write(
    project: Project, judge: Judge, manager: dg.IOManager, output: dg.OutputContext, obj: Any, manager_entries: set[str]
) -> None:
    asset = _asset_being_written(project, output)
    if asset is None:
        return
    context = dg.AssetExecutionContext.get()
    with guarded(context.log, f"measure and judge {asset} in its step", project.policies[asset]), project.own_work():
        for feature in project.features:
            feature.after_write(project, context, asset, obj)
        policy = project.policies[asset]
        if project.has_table_checks(asset) and policy.source is None and policy.table is None:
            from .outputs import measure_output
            from .read_back import read_back

            taken = {*manager_entries, *(output.output_metadata or ())}
            written = partial(read_back, manager, output, obj) if is_lazy(obj) else obj
            _profile_and_judge(
                context, project, asset, written, partial(measure_output, manager, output, obj), judge, taken
            )


def _asset_being_written(project: Project, output: dg.OutputContext) -> str | None:
    """Gives the monitored asset that the running step is storing, or None for any other use of the manager."""
    try:
        asset = output.asset_key.to_user_string()
        in_step = internals.step_key(dg.AssetExecutionContext.get(), output) is not None
    except (dg.DagsterError, AttributeError):
        return None
    return asset if in_step and asset in project.policies else None


def _profile_and_judge(
    context: dg.AssetExecutionContext,
    project: Project,
    asset: str,
    table: Any,
    measure: Measure,
    judge: Judge,
    taken: Collection[str],
) -> bool:
    """Measures and judges a table, or gives False if the step already has a profile for the asset.

    `taken` names the metadata entries that the user or their manager gave.
    """
    spec = project.specs[asset]
    partitions = partitions_in_run(context, spec)
    if PROFILE in metadata_added(context, spec.key, partitions[0] if partitions else None):
        return False
    bill = billed(context.instance, project, asset, partitions) if isinstance(table, SqlTable) else nullcontext()
    with _clock_stopped(context) as seconds, bill:
        policy = measuring_policy(context.instance, spec, project.policy(asset))
        profiles = _measure(context, spec, policy, partitions, table, measure, seconds or 0)
        if len(partitions) <= 1 and profiles:  # One run time for many partitions says nothing of any of them.
            profiles = {None: profiles[None].model_copy(update={"seconds": seconds})}
        for partition, profile in profiles.items():
            theirs = {*taken, *metadata_added(context, spec.key, partition)}
            ours = {name: value for name, value in _standard(profile, bool(partitions)).items() if name not in theirs}
            context.add_asset_metadata({**ours, PROFILE: as_metadata(profile)}, spec.key, partition)
        if profiles:
            judge(context, project, asset, profiles, table)
    return True


@contextmanager
def _clock_stopped(context: dg.AssetExecutionContext) -> Iterator[float | None]:
    """Gives the step's run time so far. The block is our work, so it won't count for the step's later outputs."""
    now = time.time()
    if (start := _starts.get(context)) is None:
        seconds = seconds_in_step(context.instance, context.run.run_id, internals.step_key(context) or "", now)
    else:
        seconds = round(max(now - start, 0), 3)
    try:
        yield seconds
    finally:
        if seconds is not None:
            _starts[context] = time.time() - seconds


def _measure(
    context: dg.AssetExecutionContext,
    spec: dg.AssetSpec,
    policy: Policy,
    partitions: list[str],
    table: Any,
    measure: Measure,
    seconds: float,
) -> Mapping[str | None, Profile]:
    """Profiles a table for each partition of a range. A profile under None is for all of the step's partitions."""
    with guarded(context.log, f"measure {spec.key.to_user_string()}", policy) as attempt:
        split = split_of(spec, policy, partitions) if len(partitions) > 1 else None
        measured = within_patience(seconds, lambda: measure(policy, split), table)
        if isinstance(measured, Profile):
            return {None: unsplittable(len(partitions)) if len(partitions) > 1 else measured}
        return {partition: measured[partition] for partition in partitions} if measured else {}
    return {None: failed_measurement(attempt.cause)}


def _standard(profile: Profile, partitioned: bool) -> dict[str, Any]:
    if profile.rows is None:
        return {}
    columns = [dg.TableColumn(name, column.type) for name, column in profile.columns.items()]
    return {PARTITION_ROW_COUNT if partitioned else ROW_COUNT: profile.rows, COLUMN_SCHEMA: dg.TableSchema(columns)}


def _is_nested(project: Project, key: str) -> bool:
    if key not in project.resources:
        return False
    manager = resource_definition(project.resources[key])
    others = map(resource_definition, project.resources.values())
    return any(nested is manager for other in others for nested in nested_by_identity(other))
