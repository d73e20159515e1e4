"""Every use of a name that Dagster doesn't mark public. `private_names` lists them, and tests watch each.

They are imported where they are used, so that one that has moved can't stop a user's code from loading.
"""

import copy
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import dagster as dg

if TYPE_CHECKING:
    from dagster._core.definitions.assets.graph.asset_graph import AssetGraph


def default_io_manager() -> dg.IOManagerDefinition:
    """Gives the IO manager of assets that name none. Unlike `FilesystemIOManager`, the environment can replace it."""
    from dagster._core.definitions.job_definition import default_job_io_manager_with_fs_io_manager_schema

    return default_job_io_manager_with_fs_io_manager_schema


def narrowed(records: dg.AssetRecordsFilter, **fields: Any) -> dg.AssetRecordsFilter:
    """Copies a filter of events with other bounds."""
    return records._replace(**fields)


def targeted_assets(defs: dg.Definitions) -> list[dg.AssetsDefinition | dg.SourceAsset]:
    """Lists the assets that the definitions hold only as the target of a schedule or a sensor."""
    schedules = [each.target for each in defs.schedules or () if isinstance(each, dg.ScheduleDefinition)]
    sensors = [target for sensor in defs.sensors or () for target in sensor.targets]
    return [asset for target in (*schedules, *sensors) for asset in target.assets_defs]


def resolved_assets(assets: Iterable[dg.AssetsDefinition | dg.SourceAsset]) -> list[dg.AssetsDefinition]:
    """Resolves the assets' dependencies, and adds a stub for each asset that is only named."""
    return list(asset_graph(assets).assets_defs)


def annotated_type(definition: dg.AssetsDefinition, key: dg.AssetKey) -> Any:
    """Gives the Python type that an asset says it returns."""
    return definition.node_def.output_def_named(definition.get_output_name_for_asset_key(key)).dagster_type.typing_type


def io_manager_key(definition: dg.AssetsDefinition, key: dg.AssetKey) -> str:
    """Gives the key of an asset's IO manager, which its spec holds only if the user set it there."""
    return definition.get_io_manager_key_for_asset_key(key)


def last_materialization_records(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetKey] | None = None
) -> list[dg.EventLogRecord]:
    """Reads the newest materialization of many assets, or of all, in one public query whose records aren't public."""
    records = (record.asset_entry.last_materialization_record for record in instance.get_asset_records(keys))
    return [record for record in records if record]


def last_runs(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetKey]
) -> dict[str, tuple[str | None, dg.EventLogEntry | None]]:
    """Reads, for many assets in one query, the id of the last run that planned each, and its last materialization."""
    entries = (record.asset_entry for record in instance.get_asset_records(keys))
    return {entry.asset_key.to_user_string(): (entry.last_run_id, entry.last_materialization) for entry in entries}


def planned_asset(event: dg.EventLogRecord) -> tuple[str, str | None, str | None]:
    """Gives the asset that a run planned, its partition unless the run has a range of them, and its step."""
    planned: Any = event.event_log_entry.get_dagster_event()
    return planned.asset_key.to_user_string(), planned.partition, planned.step_key


def step_key(context: dg.AssetExecutionContext, output: dg.OutputContext | None = None) -> str | None:
    """Gives the running step's key, or None if `output` is of another step, as in a run inside an asset's body."""
    step = context.get_step_execution_context()
    return step.step.key if output is None or output.step_context is step else None


def running_instance() -> dg.DagsterInstance | None:
    """Gives the instance of the step whose body is running. There is none at load, or in a sensor."""
    with suppress(dg.DagsterInvariantViolationError):
        return dg.OpExecutionContext.get().instance
    return None


def logged_metadata(context: dg.OutputContext) -> Mapping[str, Any]:
    """Gives the metadata that an IO manager has added to its output so far."""
    return context.get_logged_metadata()


def running_resources(context: dg.OutputContext) -> dict[str, Any]:
    """Gives the started resources that an IO manager was handed, by key."""
    return dict(context.resources._asdict()) if context.resources else {}


def resource_fn(definition: dg.ResourceDefinition) -> Callable[..., Any]:
    """Gives the function that starts a resource."""
    return definition.resource_fn


def resources_needed(definition: dg.ResourceDefinition, among: Mapping[str, Any]) -> Iterable[str]:
    """Lists the resources that one needs, with the nested ones that `required_resource_keys` leaves out."""
    return definition.get_required_resource_keys(among)


def asset_graph(assets: Iterable[dg.AssetsDefinition | dg.SourceAsset]) -> "AssetGraph":
    """Builds the graph of some assets. The public way is slow, and fails while a resource is still missing."""
    from dagster._core.definitions.assets.graph.asset_graph import AssetGraph

    return AssetGraph.from_assets(assets)


def resource_definition(resource: object) -> dg.ResourceDefinition:
    """Turns a resource, in any of the forms that Dagster accepts, into its definition."""
    from dagster._core.execution.build_resources import wrap_resource_for_execution

    return wrap_resource_for_execution(resource)


def with_resource_fn(definition: dg.ResourceDefinition, make: Callable[..., Any]) -> dg.ResourceDefinition:
    """Copies a resource with another function to start it. The copy keeps the config schema and nested resources."""
    copied = copy.copy(definition)
    copied._resource_fn = make
    return copied


def nested_by_identity(definition: dg.ResourceDefinition) -> list[dg.ResourceDefinition]:
    """Lists the nested resources that this one finds by identity, and so would not find if we replaced them."""
    nested = getattr(definition, "nested_partial_resources", {})
    return [resource_definition(resource) for resource in nested.values()]


def parameter_resource(built: Any, key: str) -> Any:
    """Gives the resource as an asset's parameter gets it. The public attribute can be its client instead."""
    return built.original_resource_dict[key]


def metadata_added(context: dg.AssetExecutionContext, key: dg.AssetKey, partition: str | None) -> set[str]:
    """Names the metadata entries that `add_asset_metadata` was given so far."""
    step = context.get_step_execution_context()
    return {entry for scope in {None, partition} for entry in step.get_asset_metadata(key, scope) or ()}


def step_starts(instance: dg.DagsterInstance, run_id: str, step_keys: Sequence[str] | None) -> dict[str, float]:
    """Gives the time at which each step's last attempt began."""
    starts = {
        stats.step_key: stats.attempts_list[-1].start_time if stats.attempts_list else stats.start_time
        for stats in instance.get_run_step_stats(run_id, step_keys)
    }
    return {step: start for step, start in starts.items() if start is not None}


def evaluation_target(materialization: dg.EventLogRecord) -> Any:
    """Gives the reference by which Dagster knows which materialization a check's result is about."""
    from dagster._core.definitions.asset_checks.asset_check_evaluation import (
        AssetCheckEvaluationTargetMaterializationData,
    )

    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=materialization.storage_id, run_id=materialization.run_id, timestamp=materialization.timestamp
    )


def listen(instance: dg.DagsterInstance, run_id: str, listener: Callable[[dg.EventLogEntry], None]) -> None:
    """Has a function called with each event that this process stores for a run."""
    instance.add_event_listener(run_id, listener)


def record_in_run(
    context: dg.OpExecutionContext | dg.AssetExecutionContext, data: dg.AssetObservation | dg.AssetCheckEvaluation
) -> None:
    """Stores an event from inside a listener, where Dagster's logger would drop what `log_event` is given."""
    op = context.op_execution_context if isinstance(context, dg.AssetExecutionContext) else context
    if isinstance(data, dg.AssetCheckEvaluation):
        # This stores nothing here, but puts the check into the result of `execute_in_process`.
        op.log_event(data)  # type: ignore[arg-type]
    add_to_run(op.instance, op.run.run_id, op.job_name, data, op.get_step_execution_context().step.key)


def add_to_run(
    instance: dg.DagsterInstance,
    run_id: str,
    job_name: str,
    data: dg.AssetObservation | dg.AssetCheckEvaluation,
    step_key: str | None = None,
) -> None:
    """Stores an event in a run's log, also after its end. A result fills in the check that the run planned."""
    from dagster._core.events import AssetObservationData

    if isinstance(data, dg.AssetObservation):
        event = dg.DagsterEvent("ASSET_OBSERVATION", job_name, event_specific_data=AssetObservationData(data))
    else:
        said = f"{data.check_name} {'passed' if data.passed else 'failed'}."
        event = dg.DagsterEvent(
            "ASSET_CHECK_EVALUATION", job_name, event_specific_data=data, message=said, step_key=step_key
        )
    instance.report_dagster_event(event, run_id, logging.DEBUG)


def is_in_job(context: dg.AssetExecutionContext | dg.AssetCheckExecutionContext, check: dg.AssetCheckKey) -> bool:
    """Says whether the running job selects a check. A context knows only those of its own op."""
    return check in context.job_def.asset_layer.asset_graph.asset_check_keys


def op_of(definition: dg.AssetsDefinition, key: dg.AssetKey) -> dg.OpDefinition:
    """Gives the op that writes an asset, also where that is inside a graph."""
    op: dg.OpDefinition = definition.node_def.resolve_output_to_origin_op_def(
        definition.get_output_name_for_asset_key(key)
    )
    return op


def planned_check(event: dg.EventLogRecord) -> tuple[dg.AssetKey, str]:
    """Gives the asset and the name of the check that a run planned. A run lists its checks only if it is a subset."""
    planned: Any = event.event_log_entry.get_dagster_event().event_specific_data
    return planned.asset_key, planned.check_name


def is_planned_for(event: dg.EventLogRecord, partition: str | None) -> bool:
    """Says whether a run planned a check for this partition. Any plan of it counts for the whole asset."""
    subset = getattr(event.event_log_entry.get_dagster_event().event_specific_data, "partitions_subset", None)
    return partition is None or (subset is not None and partition in subset)


def materialized_partitions(instance: dg.DagsterInstance, key: dg.AssetKey, before: int | None = None) -> set[str]:
    """Gives an asset's materialized partitions, or those that it had before a storage id."""
    return instance.get_materialized_partitions(key, before_cursor=before)


def partitions_read(graph: "AssetGraph", child: dg.AssetKey, partition: str | None, parent: dg.AssetKey) -> set[str]:
    """Gives the parent's partitions that one partition of a child reads."""
    read = graph.get_parent_partition_keys_for_child(partition, parent, child)
    return set(read.partitions_subset.get_partition_keys())


def partitions_below(
    instance: dg.DagsterInstance, parent: dg.AssetSpec, child: dg.AssetSpec, keys: Iterable[str]
) -> Iterable[str]:
    """Gives the child's partitions that read these partitions of the parent."""
    from dagster._core.definitions.partitions.utils.mapping import infer_partition_mapping

    above, below = parent.partitions_def, child.partitions_def
    assert above is not None and below is not None
    declared = next((dep.partition_mapping for dep in child.deps if dep.asset_key == parent.key), None)
    with dg.partition_loading_context(dynamic_partitions_store=instance):
        mapping = infer_partition_mapping(declared, below, above)
        subset = mapping.get_downstream_partitions_for_partitions(above.subset_with_partition_keys(keys), above, below)
        return list(subset.get_partition_keys())


def kept_value(instance: dg.DagsterInstance, key: str) -> str | None:
    """Reads a value from the key-value table, where the first release kept its state. Dagster+ has no such table."""
    with suppress(NotImplementedError):
        values = instance.daemon_cursor_storage.get_cursor_values({key})
        return values.get(key) if isinstance(values, Mapping) else None
    return None


def keep_value(instance: dg.DagsterInstance, key: str, value: str) -> None:
    instance.daemon_cursor_storage.set_cursor_values({key: value})


def run_events(
    instance: dg.DagsterInstance, run_id: str, types: set[dg.DagsterEventType], limit: int | None = None
) -> Sequence[dg.EventLogRecord]:
    """Reads a run's events of some types. This is the only way to read its checks' results."""
    return instance.get_records_for_run(run_id, of_type=types, limit=limit).records


def runless_events(
    instance: dg.DagsterInstance,
    types: Iterable[dg.DagsterEventType],
    limit: int,
    after: int | None = None,
    before: int | None = None,
) -> Sequence[dg.EventLogRecord]:
    """Reads the log of the run "", which holds the events outside runs: forwards from `after`, or else backwards."""
    from dagster._core.event_api import EventLogCursor

    cursor = EventLogCursor.from_storage_id(start).to_string() if (start := after or before) else None
    return instance.get_records_for_run("", cursor, set(types), limit, ascending=after is not None).records


def wiped_in(event: dg.EventLogRecord) -> tuple[str, Sequence[str] | None] | None:
    """Gives the asset that an event wipes, with the partitions or None for all. A record has no accessor for it."""
    data: Any = event.event_log_entry.get_dagster_event().event_specific_data
    is_wipe = event.event_log_entry.dagster_event_type == dg.DagsterEventType.ASSET_WIPED
    return (data.asset_key.to_user_string(), data.partition_keys) if is_wipe else None


def evaluation_in(event: dg.EventLogRecord) -> dg.AssetCheckEvaluation | None:
    """Gives the check result that an event holds, if it holds one."""
    data = event.event_log_entry.get_dagster_event().event_specific_data
    return data if isinstance(data, dg.AssetCheckEvaluation) else None


def failure_in(event: dg.EventLogRecord) -> str:
    """Gives the class of the error that failed a step. Its text is the user's, and may hold a secret."""
    error = getattr(event.event_log_entry.get_dagster_event().event_specific_data, "error", None)
    return (error and (error.cause or error).cls_name) or "an error"


def condition_names(condition: dg.AutomationCondition[Any]) -> Iterator[str]:
    """Yields the class name of an automation condition, and of each that it is made of."""
    yield type(condition).__name__
    for part in (*condition.children, *filter(None, [getattr(condition, "operand", None)])):
        yield from condition_names(part)


def is_in_process(run: dg.DagsterRun) -> bool:
    """Says whether a run was started by `execute_in_process`, and so has no code that another process could load."""
    return run.job_code_origin is None


def with_hook_fn(hook: dg.HookDefinition, hook_fn: Callable[..., Any]) -> dg.HookDefinition:
    """Copies a hook with another function."""
    return hook._replace(hook_fn=hook_fn)


def location_of_run(run: dg.DagsterRun) -> str | None:
    """Gives the name of the code location that launched a run. One that was executed in process has none."""
    return run.remote_job_origin.location_name if run.remote_job_origin else None


def code_location_of(context: dg.SensorEvaluationContext) -> str | None:
    """Gives the name of a sensor's code location. A context from `build_sensor_context` has none."""
    return context.code_location_origin.location_name if context.code_location_origin else None


def resource_classes(resource: object) -> list[Any]:
    """Lists a resource's class and its bases, or the function that makes it, without starting it."""
    made_by = getattr(resource, "resource_cls", None) or getattr(resource, "configurable_resource_cls", None)
    if made_by is None and isinstance(resource, dg.ResourceDefinition):
        return [resource.resource_fn]
    return list((made_by or type(resource)).__mro__)


def managed_table(manager: Any, output: dg.OutputContext) -> str:
    """Gives the name of the table in which a database IO manager keeps an asset, from its SELECT statement."""
    select: str = manager._db_client.get_select_statement(manager._get_table_slice(output, output))
    return select.partition(" FROM ")[2]


def managed_connection(manager: Any, output: dg.OutputContext) -> Any:
    """Gives a context manager that connects as a database IO manager does."""
    return manager._db_client.connect(output, manager._get_table_slice(output, output))


def dbt_asset_key(translator: Any, manifest: Mapping[str, Any], unique_id: str, project: Any) -> dg.AssetKey:
    """Asks dbt's translator for the asset key of a source, since no spec says which source it stands for."""
    key: dg.AssetKey = translator.get_asset_spec(manifest, unique_id, project).key
    return key


def with_fields(record: Any, **fields: Any) -> Any:
    """Copies one of Dagster's frozen records, such as a selection or an asset job, with other fields."""
    from dagster_shared.record import replace

    return replace(record, **fields)


def jobs_targeted(automation: Any) -> list[Any]:
    """Lists the jobs that a schedule or a sensor launches. The public accessors raise where it has none, or several."""
    if isinstance(automation, dg.ScheduleDefinition):
        return [automation.target.resolvable_to_job]
    if isinstance(automation, dg.SensorDefinition):
        return [target.resolvable_to_job for target in automation.targets]
    return [automation.job]


def uses_default_manager(job: Any) -> bool:
    """Says whether this is a job of ops that names no IO manager, and so takes any that its definitions have."""
    from dagster._core.definitions.job_definition import default_job_io_manager

    return isinstance(job, dg.JobDefinition) and job.resource_defs.get("io_manager") is default_job_io_manager


def with_jobs(automation: Any, change: Callable[[Any], Any]) -> Any:
    """Copies a schedule or a sensor with its jobs changed. Dagster's own copy would lose a sensor's class."""
    if not isinstance(automation, dg.ScheduleDefinition | dg.SensorDefinition):  # Built from a partitioned job.
        job = change(automation.job)
        return automation if job is automation.job else with_fields(automation, job=job)
    targets = [automation.target] if isinstance(automation, dg.ScheduleDefinition) else automation.targets
    if all(change(target.resolvable_to_job) is target.resolvable_to_job for target in targets):
        return automation
    changed = [target._replace(resolvable_to_job=change(target.resolvable_to_job)) for target in targets]
    copied = copy.copy(automation)
    if isinstance(copied, dg.ScheduleDefinition):
        copied._target = changed[0]
    else:
        copied._targets = changed
    return copied
