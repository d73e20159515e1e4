"""What a run's tags say of it."""

import dagster as dg

_LAUNCHERS = ("schedule_name", "sensor_name", "auto_materialize", "from_automation_condition")
_RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")


def is_automated(run: dg.DagsterRun) -> bool:
    """Says whether a schedule, a sensor or an automation condition launched a run, and not a person."""
    return any(f"dagster/{tag}" in run.tags for tag in _LAUNCHERS)


def is_range(run: dg.DagsterRun | None) -> bool:
    """Says whether a run is for several partitions."""
    return run is not None and len({run.tags.get(tag) for tag in _RANGE_TAGS}) > 1


def partitions_of_run(instance: dg.DagsterInstance, run: dg.DagsterRun, spec: dg.AssetSpec) -> list[str]:
    """Lists the partitions of an asset that a run was for."""
    first, last = (run.tags.get(tag) or run.tags.get("dagster/partition") for tag in _RANGE_TAGS)
    if spec.partitions_def is None or first is None or last is None:
        return []
    if first == last:
        return [first]
    with dg.partition_loading_context(dynamic_partitions_store=instance):
        return list(spec.partitions_def.get_partition_keys_in_range(dg.PartitionKeyRange(first, last)))
