"""Lists the names that we need and Dagster doesn't mark public, and finds those that a release has moved."""

from pkgutil import resolve_name

import dagster as dg

UNMARKED = {
    "dagster:AssetCheckEvaluation": "asset_check_key",
    "dagster:AssetKey": "to_user_string to_python_identifier",
    "dagster:AssetExecutionContext": "get run",
    "dagster:AssetObservation": "with_metadata",
    "dagster:AssetSelection": "from_string resolve",
    "dagster:AssetsDefinition": "check_keys is_materializable is_subset specs specs_by_key",
    "dagster:DagsterInstance": "from_config",
    "dagster:EnvVar": "get_value",
    "dagster:EventLogRecord": "asset_key asset_materialization asset_observation partition_key run_id timestamp",
    "dagster:InitResourceContext": "replace_config",
    "dagster:MultiPartitionsDefinition": "partition_dimension_names partitions_defs",
    "dagster:OpExecutionContext": "get",
    "dagster:PartitionsDefinition": "get_last_partition_key get_partition_keys_in_range has_partition_key",
    "dagster:TimeWindowPartitionsDefinition": (
        "get_partition_key_for_timestamp start_time_for_partition_key time_window_for_partition_key"
    ),
}
"""The plain accessors of public classes that only lack the mark. We use them without a wrapper."""

WRAPPED = {
    "dagster:AssetExecutionContext": "get_step_execution_context",
    "dagster:AssetRecordsFilter": "_replace",
    "dagster:AssetsDefinition": "get_io_manager_key_for_asset_key get_output_name_for_asset_key node_def",
    "dagster:DagsterInstance": (
        "add_event_listener get_materialized_partitions get_records_for_run get_run_step_stats report_dagster_event"
    ),
    "dagster:AutomationCondition": "children",
    "dagster:DagsterRun": "job_code_origin remote_job_origin",
    "dagster:EventLogEntry": "get_dagster_event",
    "dagster:JobDefinition": "asset_layer",
    "dagster:OpDefinition": "output_def_named resolve_output_to_origin_op_def",
    "dagster:OutputContext": "get_logged_metadata step_context",
    "dagster:PartitionsDefinition": "subset_with_partition_keys",
    "dagster:ResourceDefinition": "get_required_resource_keys resource_fn",
    "dagster:SensorEvaluationContext": "code_location_origin",
    "dagster._core.definitions.asset_checks.asset_check_evaluation": "AssetCheckEvaluationTargetMaterializationData",
    "dagster._core.definitions.assets.graph.asset_graph:AssetGraph": (
        "asset_check_keys assets_defs from_assets get_parent_partition_keys_for_child"
    ),
    "dagster._core.definitions.job_definition": (
        "default_job_io_manager default_job_io_manager_with_fs_io_manager_schema"
    ),
    "dagster._core.definitions.partitions.utils.mapping": "infer_partition_mapping",
    "dagster._core.definitions.target:AutomationTarget": "resolvable_to_job",
    "dagster._core.event_api:EventLogCursor": "from_storage_id to_string",
    "dagster._core.events": "AssetObservationData",
    "dagster._core.execution.build_resources": "wrap_resource_for_execution",
    "dagster._core.execution.context.system:StepExecutionContext": "get_asset_metadata step",
    "dagster._core.storage.db_io_manager:DbIOManager": "_get_table_slice",
    "dagster_shared.record": "replace",
}
"""The names that only `internals` uses, by the module or class that holds them."""


def moved_names() -> list[str]:
    """Gives each listed name that the installed Dagster doesn't have."""
    moved = []
    for home, names in (*UNMARKED.items(), *WRAPPED.items()):
        try:
            holder = resolve_name(home if ":" in home else f"{home}:")
        except (ImportError, AttributeError):
            moved.append(home)
        else:
            moved += [f"{home}.{name}" for name in names.split() if not hasattr(holder, name)]
    if not hasattr(dg.ResourceDefinition(lambda: None), "_resource_fn"):  # Only an instance has it.
        moved.append("dagster:ResourceDefinition._resource_fn")
    return [name.replace(":", ".") for name in moved]
