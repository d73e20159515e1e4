"""Loads an output from its IO manager, as a downstream asset would."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import dagster as dg

from ...profiling import is_table
from ...profiling.kinds import is_one_shot, kind_of
from ..internals import running_resources


class NotReadBack(Exception):
    """Its text goes after "because"."""


def read_back(manager: dg.IOManager, output: dg.OutputContext, obj: Any, partition: str | None = None) -> Any:
    """Loads the table that was written for `obj`, in all of the run's partitions or in one."""
    if _appends(output) and not is_one_shot(obj):
        raise NotReadBack("the IO manager appends, and would load earlier rows too")
    with _as_our_work(obj):
        loaded = manager.load_input(_input_context(output, obj, partition))
    if not is_table(loaded):
        raise NotReadBack("the IO manager loads no table back")
    if loaded is obj or _is_same_plan(loaded, obj):
        raise NotReadBack("the IO manager keeps the object and not its rows")
    return loaded


def _as_our_work(obj: Any) -> AbstractContextManager[None]:
    """Tags the Spark jobs of a block as ours, so that they count against no budget."""
    if kind_of(obj) != "spark":
        return nullcontext()
    from ...profiling.spark.tagging import PROFILING_TAG, job_tag

    return job_tag(obj.sparkSession, PROFILING_TAG)


def _input_context(output: dg.OutputContext, obj: Any, partition: str | None) -> dg.InputContext:
    partitions: dict[str, Any] = {}
    if output.has_asset_partitions:
        keys = output.asset_partition_keys
        keys = [key for key in keys if partition in (None, key)]
        partitions = {
            "partition_key": keys[0] if len(keys) == 1 else None,
            "asset_partition_key_range": dg.PartitionKeyRange(keys[0], keys[-1]),
            "asset_partitions_def": output.asset_partitions_def,
        }
    # These are running already: handed over as they are, they would be set up and torn down once more.
    running = running_resources(output)
    return dg.build_input_context(
        name=output.asset_key.path[-1],
        asset_key=output.asset_key,
        upstream_output=output,
        dagster_type=dg.PythonObjectDagsterType(_public_type(obj)),
        resource_config=output.resource_config,
        resources={key: dg.ResourceDefinition.hardcoded_resource(value) for key, value in running.items()},
        instance=dg.AssetExecutionContext.get().instance,
        **partitions,
    )


def _public_type(obj: Any) -> type:
    """Gives the type that a downstream asset would ask for, such as Spark's DataFrame and not a subclass of it."""
    names = ("DataFrame", "Dataset")
    return next((kind for kind in reversed(type(obj).__mro__) if kind.__name__ in names), type(obj))


def _appends(output: dg.OutputContext) -> bool:
    config = output.resource_config if isinstance(output.resource_config, dict) else {}
    mode = (output.definition_metadata or {}).get("mode") or config.get("mode")
    return str(getattr(mode, "value", mode)).lower() == "append"


def _is_same_plan(loaded: Any, obj: Any) -> bool:
    """Says whether a manager gave back the same lazy Polars plan, as one that pickles does, and not its rows."""
    if not kind_of(loaded) == kind_of(obj) == "lazy":
        return False
    plan: str = obj.explain(optimized=False)
    return plan == loaded.explain(optimized=False) and not plan.startswith("DF ")
