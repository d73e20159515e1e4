"""What an asset returned: measured as it is, or, where it is lazy, as it was written."""

from typing import Any

import dagster as dg

from ...profiling import is_table, profile, profile_parts
from ...profiling.kinds import is_lazy, is_one_shot, kind_of
from ...records.policy import Policy
from ...records.profile import Profile
from ...records.wording import cause, counted
from .read_back import NotReadBack, read_back

Split = tuple[Any, dict[str, Any]]
Measured = Profile | dict[str, Profile]


def measure_output(
    manager: dg.IOManager, output: dg.OutputContext, obj: Any, policy: Policy, split: Split | None
) -> Measured | None:
    """Called once the manager has written `obj`. None where it is no table."""
    if not is_table(obj):
        return None
    if split is None and output.has_asset_partitions and len(output.asset_partition_keys) > 1:
        return Profile()  # No partition could use it, and capture says why.
    if not is_lazy(obj):
        return measure_table(obj, policy, split)
    try:
        return _measure_written(manager, output, obj, policy, split)
    except Exception as error:
        why = str(error) if isinstance(error, NotReadBack) else f"reading it back failed with {cause(error)}"
    if is_one_shot(obj):
        raise ValueError(f"A stream can be read only once, and {why}. Point Policy(source=…) at what was written.")
    if not policy.rerun_lazy:
        raise ValueError(
            f"The output is lazy, rerun_lazy is off, and {why}. Point Policy(source=…) at what was written."
        )
    return _noted(measure_table(obj, policy, split), f"The plan was run again to measure it, because {why}.")


def measure_table(table: Any, policy: Policy, split: Split | None) -> Measured:
    """Of a table that holds the rows of this run, and no others."""
    if split is None:
        return profile(table, policy=policy)
    profiles = profile_parts(table, *split, policy=policy)
    if kind_of(table) not in ("pandas", "polars", "arrow"):
        return profiles
    strays = len(table) - sum(part.rows or 0 for part in profiles.values())
    if strays and strays == len(table):
        raise ValueError(f"No row belongs to any partition of this run, by the column {split[0]!r}.")
    note = f"Left out {counted(strays, 'row')} of {len(table):,}, which no partition of this run holds."
    return _noted(profiles, note) if strays else profiles


def _measure_written(
    manager: dg.IOManager, output: dg.OutputContext, obj: Any, policy: Policy, split: Split | None
) -> Measured:
    if split is None:
        return profile(read_back(manager, output, obj), policy=policy)
    column, parts = split
    profiles = profile_parts(read_back(manager, output, obj), column, parts, policy=policy)
    # Asked for a range, dagster-deltalake loads only its first partition.
    for key in [key for key, part in profiles.items() if not part.rows]:
        profiles |= profile_parts(read_back(manager, output, obj, key), column, {key: parts[key]}, policy=policy)
    return profiles


def _noted(measured: Measured, note: str) -> Measured:
    if isinstance(measured, Profile):
        return _with_note(measured, note)
    return {key: _with_note(part, note) for key, part in measured.items()}


def _with_note(measured: Profile, note: str) -> Profile:
    return measured.model_copy(update={"notes": (*measured.notes, note)})
