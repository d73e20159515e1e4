"""Every use of a name that Dagster doesn't mark public. tests/orchestration/test_internals.py watches each."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph
from dagster._core.definitions.job_definition import default_job_io_manager_with_fs_io_manager_schema
from dagster._core.execution.build_resources import wrap_resource_for_execution

# `FilesystemIOManager` is no substitute: the implicit default honours DAGSTER_DEFAULT_IO_MANAGER_MODULE.
DEFAULT_IO_MANAGER = default_job_io_manager_with_fs_io_manager_schema


def asset_graph(assets: Iterable[dg.AssetsDefinition | dg.SourceAsset]) -> AssetGraph:
    """The public way resolves the whole repository: slow, and it fails while a resource is still to be merged in."""
    return AssetGraph.from_assets(assets)


def resource_definition(resource: object) -> dg.ResourceDefinition:
    """A resource comes in five forms, and only this function knows them all."""
    return wrap_resource_for_execution(resource)


def with_resource_fn(definition: dg.ResourceDefinition, make: Callable[..., Any]) -> dg.ResourceDefinition:
    """A copy keeps the config schema and nested resources, which a new definition that delegates would lose."""
    copied = copy.copy(definition)
    copied._resource_fn = make
    return copied


def nested_by_identity(definition: dg.ResourceDefinition) -> list[dg.ResourceDefinition]:
    """The resources, configured at launch, that this one finds by identity, so that a copy would be lost to it."""
    nested = getattr(definition, "nested_partial_resources", {})
    return [resource_definition(resource) for resource in nested.values()]


def metadata_added(context: dg.AssetExecutionContext, key: dg.AssetKey, partition: str | None) -> set[str]:
    """The entries that `add_asset_metadata` was given so far, which has no public reader."""
    step = context.get_step_execution_context()
    return {entry for scope in {None, partition} for entry in step.get_asset_metadata(key, scope) or ()}


def step_starts(instance: dg.DagsterInstance, run_id: str, step_keys: Sequence[str] | None) -> dict[str, float]:
    """When each step's last attempt began. No context knows it."""
    starts = {
        stats.step_key: stats.attempts_list[-1].start_time if stats.attempts_list else stats.start_time
        for stats in instance.get_run_step_stats(run_id, step_keys)
    }
    return {step: start for step, start in starts.items() if start is not None}


def evaluation_target(materialization: dg.EventLogRecord) -> AssetCheckEvaluationTargetMaterializationData:
    """Without a target, the UI doesn't count an evaluation as that of the latest materialization."""
    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=materialization.storage_id, run_id=materialization.run_id, timestamp=materialization.timestamp
    )


def listen(instance: dg.DagsterInstance, run_id: str, listener: Callable[[dg.EventLogEntry], None]) -> None:
    """The only notice, in a step's own process, of its start and of an output that no IO manager stores."""
    instance.add_event_listener(run_id, listener)
