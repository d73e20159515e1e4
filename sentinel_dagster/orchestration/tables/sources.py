"""The table that `Policy(source=…)` points at."""

import re
from typing import Any

import dagster as dg

from ...profiling import profile, profile_parts
from ...profiling.kinds import NoPartitionColumn
from ...records.policy import Policy
from ...records.profile import Profile
from ..partitions import split_of, timeline_of
from ..project import Project
from .source_context import SourceContext

_FIELD = re.compile(r"\{(\w+)(?::([^{}]*))?\}")


def measure_source(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
) -> Profile:
    spec, policy = project.specs[asset], project.policies[asset]
    if callable(policy.source):
        with SourceContext(context, project, asset, partition) as source_context:
            return _measure_returned(source_context.call(policy.source), spec, policy, partition)
    template = str(policy.source)
    path = _filled(template, spec, partition)
    if partition is None or path != _filled(template, spec, None):
        return profile(path, policy=policy)
    if split := split_of(spec, policy, [partition]):
        return profile_parts(path, *split, policy=policy)[partition]
    raise ValueError(
        f"Nothing says where partition {partition} lies in the source: put {{partition}} in its path, "
        "or name the column in Policy(partition_column=…)."
    )


def _measure_returned(table: Any, spec: dg.AssetSpec, policy: Policy, partition: str | None) -> Profile:
    """A function may return every partition or just this one, and then even without the partition column."""
    if table is None:
        raise TypeError("The source function returned None, and not a table.")
    if partition is None or not (split := split_of(spec, policy, [partition])):
        return profile(table, policy=policy)
    try:
        return profile_parts(table, *split, policy=policy)[partition]
    except NoPartitionColumn:
        note = f"All that the source returned counts as this partition, since it has no column {split[0]!r}."
        return profile(table, policy=policy).model_copy(update={"notes": (note,)})


def _filled(template: str, spec: dg.AssetSpec, partition: str | None) -> str:
    """Braces around anything but a known field stay as they are."""
    fields: dict[str, object] = {"asset": spec.key.to_user_string()}
    if partition is not None:
        if isinstance(spec.partitions_def, dg.MultiPartitionsDefinition):
            fields |= zip(spec.partitions_def.partition_dimension_names, partition.split("|"), strict=True)
        if timeline := timeline_of(spec.partitions_def, partition):
            fields["start"] = timeline.start_of(partition)
        fields["partition"] = partition
    return _FIELD.sub(
        lambda field: format(fields[field[1]], field[2] or "") if field[1] in fields else field[0], template
    )
