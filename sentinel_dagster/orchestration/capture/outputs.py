"""What an asset returned: measured as it is, or, where it is lazy, as it was written."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from ...profiling import is_table, profile, profile_partitions
from ...profiling.kinds import NoPartitionColumn, is_in_memory, is_lazy, is_one_shot
from ...records.errors import Unmeasurable, safe_cause
from ...records.profile import Profile
from ...records.settings.policy import Policy
from ...records.wording import counted
from ..definitions.partitions import Split, split_of
from .read_back import NotReadBack, read_back

Measured = Profile | dict[str, Profile]


def measure_output(
    manager: dg.IOManager, output: dg.OutputContext, obj: Any, policy: Policy, split: Split | None
) -> Measured | None:
    """Profiles an output that its IO manager has just written, or gives None if it is no table."""
    if not is_table(obj):
        return None
    partitions = output.asset_partition_keys if output.has_asset_partitions else []
    if split is None and len(partitions) > 1:
        return Profile()  # No partition could use it, and capture says why.
    if not is_lazy(obj):
        return measure_table(obj, output.asset_spec, policy, partitions, split)
    try:
        return _measure_written(manager, output, obj, policy, split)
    except Exception as error:
        why = (
            str(error) if isinstance(error, NotReadBack) else f"reading it back failed with {safe_cause(error, policy)}"
        )
    if is_one_shot(obj):
        raise Unmeasurable(f"A stream can be read only once, and {why}. Point Policy(source=…) at what was written.")
    if not policy.rerun_lazy:
        raise Unmeasurable(
            f"The output is lazy, rerun_lazy is off, and {why}. Point Policy(source=…) at what was written."
        )
    return _noted(_measure_batch(obj, policy, split), f"The plan was run again to measure it, because {why}.")


def measure_table(
    table: Any, spec: dg.AssetSpec, policy: Policy, partitions: Sequence[str], split: Split | None
) -> Measured:
    """Profiles this run's rows: all of a table in memory, or the run's partitions of a stored one."""
    if len(partitions) == 1 and not is_in_memory(table):
        return measure_partition(table, spec, policy, partitions[0])
    return _measure_batch(table, policy, split)


def measure_partition(table: Any, spec: dg.AssetSpec, policy: Policy, partition: str | None) -> Profile:
    """Profiles one partition of a table. A table without the partition column counts whole."""
    if partition is None or not (split := split_of(spec, policy, [partition])):
        return profile(table, policy=policy)
    try:
        return profile_partitions(table, *split, policy=policy)[partition]
    except NoPartitionColumn:
        note = f"The whole table counts as this partition, since it has no column {split[0]!r}."
        return _with_note(profile(table, policy=policy), note)


def _measure_batch(table: Any, policy: Policy, split: Split | None) -> Measured:
    if split is None:
        return profile(table, policy=policy)
    profiles = profile_partitions(table, *split, policy=policy)
    if not is_in_memory(table):
        return profiles
    strays = len(table) - sum(part.rows or 0 for part in profiles.values())
    if strays and strays == len(table):
        raise Unmeasurable(f"No row belongs to any partition of this run, by the column {split[0]!r}.")
    note = f"Left out {counted(strays, 'row')} of {len(table):,}, which no partition of this run holds."
    return _noted(profiles, note) if strays else profiles


def _measure_written(
    manager: dg.IOManager, output: dg.OutputContext, obj: Any, policy: Policy, split: Split | None
) -> Measured:
    if split is None:
        return profile(read_back(manager, output, obj), policy=policy)
    column, parts = split
    profiles = profile_partitions(read_back(manager, output, obj), column, parts, policy=policy)
    # Asked for a range, dagster-deltalake loads only its first partition.
    for key in [key for key, part in profiles.items() if not part.rows]:
        profiles |= profile_partitions(read_back(manager, output, obj, key), column, {key: parts[key]}, policy=policy)
    return profiles


def _noted(measured: Measured, note: str) -> Measured:
    if isinstance(measured, Profile):
        return _with_note(measured, note)
    return {key: _with_note(part, note) for key, part in measured.items()}


def _with_note(measured: Profile, note: str) -> Profile:
    return measured.model_copy(update={"notes": (*measured.notes, note)})
