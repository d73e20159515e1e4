"""Measures the table that `Policy(source=…)` points at."""

import re

import dagster as dg

from ...profiling import profile, profile_partitions
from ...profiling.sql.deadlines import WATCHDOG, Watchdog, shortly_after
from ...records.errors import TryLater, Unmeasurable
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ..definitions.partitions import split_of, timeline_of
from ..definitions.project import Project
from ..store.recent import measuring_policy
from .outputs import measure_partition
from .source_context import SourceContext

_FIELD = re.compile(r"\{(\w+)(?::([^{}]*))?\}")


def measure_source(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
) -> Profile:
    """Measures the table that the policy's function gives, or that lies at its path. `TableReader` sets a deadline."""
    spec = project.specs[asset]
    policy = measuring_policy(context.instance, spec, project.policies[asset])
    if not callable(policy.source):
        return _measure_files(spec, policy, partition)
    late = TryLater("The source function did not return within query_timeout", was_tried=True)
    with SourceContext(context, project, asset, partition) as source_context:
        with (WATCHDOG.get() or Watchdog()).deadline(shortly_after(policy.query_timeout), late):
            table = source_context.call(policy.source)
        if table is None:
            raise Unmeasurable("The source function returned None, and not a table.")
        return measure_partition(table, spec, policy, partition)


def _measure_files(spec: dg.AssetSpec, policy: Policy, partition: str | None) -> Profile:
    template = str(policy.source)
    path = source_path(template, spec, partition)
    if partition is None or path != source_path(template, spec, None):
        return profile(path, policy=policy)
    if split := split_of(spec, policy, [partition]):
        return profile_partitions(path, *split, policy=policy)[partition]
    raise Unmeasurable(
        f"Nothing says where partition {partition} lies in the source: put {{partition}} in its path, "
        "or name the column in Policy(partition_column=…)."
    )


def source_path(template: str, spec: dg.AssetSpec, partition: str | None) -> str:
    """Gives the template with its fields filled in. Braces around anything but a known field stay as they are."""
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
