"""Measures a stored table, whole or by partition."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from ....profiling import profile, profile_partitions
from ....profiling.kinds import NoPartitionColumn
from ....profiling.sql.metering import METER, Refusal
from ....records.columns import find_column
from ....records.profile import NotScanned, Profile
from ....records.settings.policy import Policy
from ...definitions.partitions import split_of
from .dlt import DltTable
from .files import listing_of, most_bytes, opened
from .location import Location

NO_PARTITION_COLUMN = "The partition's rows can't be told from the table's others."
NAME_THE_COLUMN = (
    "Name the column in Policy(partition_column=…), or that of each dimension in the metadata partition_expr."
)

_ABSENT = re.compile(r"does not exist|There is no table|Not found", re.I)


Profiles = Mapping[str | None, Profile]
"""A profile for each partition. There are none where the table turned out not to exist."""


def policy_at(location: Location, policy: Policy) -> Policy:
    """Gives the policy with the key, and the partition, time and ignored columns, that dbt or a loader adds."""
    return policy.with_hints(time_column=location.time_column).model_copy(
        update={
            "key": policy.key or location.key,
            "ignore": (*policy.ignore, *location.bookkeeping),
            "partition_column": policy.partition_column or location.partition_column,
            "loaded_at": policy.loaded_at or location.loaded_at,
        }
    )


def measure_table(
    table: Any, location: Location, spec: dg.AssetSpec, policy: Policy, partitions: Sequence[str | None]
) -> Profiles:
    """Measures the partitions of an opened table in one pass, by the asset's own policy."""
    if isinstance(table, DltTable) and table.is_load:
        location = replace(location, is_one_batch=True)
    try:
        profiles = _measure(table, location, spec, policy_at(location, policy), partitions)
    except Exception as error:
        if location.is_guess and _ABSENT.search(str(error)):
            return {}
        raise
    if location.is_partition_column_found:
        profiles = {key: _found_by(each, str(location.partition_column)) for key, each in profiles.items()}
    if len(location.key) == 1 and not policy.key:
        return {partition: _without_null_keys(each) for partition, each in profiles.items()}
    return profiles


def measure_files(location: Location, spec: dg.AssetSpec, policy: Policy, partitions: Sequence[str | None]) -> Profiles:
    """Measures the partitions of a table in files in one pass, unless the files are too large."""
    listing = listing_of(location)
    if listing is None:
        return {}
    refusal = None
    if policy.scan == "metadata":
        refusal = Refusal('the policy has scan="metadata"')
    elif policy.scan == "auto" and listing.size > most_bytes(location.name):
        refusal = Refusal("they are too large to scan by default")
    elif "://" in location.name:  # Local files cost nothing.
        refusal = METER.get().reserve(listing.size, passes=1)
        METER.get().charge(0 if refusal else listing.size, 0)
    if refusal:
        notes = (f"The files were not read, since {refusal.reason}.", refusal.advice)
        why, today = refusal.recorded(notes[0]), refusal.scanned_today
        return dict.fromkeys(partitions, Profile(scan="schema", notes=notes, not_scanned=why, scanned_today=today))
    location = replace(location, is_one_batch=not listing.is_shared(partitions))
    files = opened(location.name)
    profiles = measure_table(files.table, replace(location, is_guess=False), spec, policy, partitions)
    return {partition: files.described(each) for partition, each in profiles.items()}


def _measure(
    table: Any, location: Location, spec: dg.AssetSpec, policy: Policy, partitions: Sequence[str | None]
) -> dict[str | None, Profile]:
    keys = [partition for partition in partitions if partition is not None]
    split = split_of(spec, policy, keys) if keys else None
    # In a table of all partitions, the column of one dimension would take in the rows of the other.
    needs_both = isinstance(spec.partitions_def, dg.MultiPartitionsDefinition) and not location.is_one_batch
    if split and not (needs_both and isinstance(split[0], str)):
        try:
            return {**profile_partitions(table, *split, policy=policy)}  # type: ignore[dict-item]
        except NoPartitionColumn:
            if not location.is_one_batch:
                raise
    if not keys or (len(keys) == 1 and (location.is_one_batch or policy.scan == "full")):
        return {partitions[0]: _with_nested(profile(table, policy=policy), table, policy)}
    # To scan the whole table for each partition would make a backfill cost the square of its length.
    unscanned = Policy(scan="metadata", ignore=policy.ignore, query_timeout=policy.query_timeout)
    columns = profile(table, policy=unscanned).columns if location.connector else {}
    why = NotScanned(reason=NO_PARTITION_COLUMN, remedy="partition_column")
    notes = (NO_PARTITION_COLUMN, NAME_THE_COLUMN)
    return dict.fromkeys(partitions, Profile(columns=columns, scan="schema", notes=notes, not_scanned=why))


def _with_nested(measured: Profile, table: Any, policy: Policy) -> Profile:
    if not isinstance(table, DltTable) or measured.scan != "full" or "nulls" in policy.skip:
        return measured
    from ....profiling.sql.side_queries import with_nested_tables

    return with_nested_tables(measured, table.nested, policy)


def _found_by(measured: Profile, column: str) -> Profile:
    note = f"The partition's rows were told by {column}, whose times fit the partitions."
    return measured.model_copy(update={"partitioned_by": column, "notes": (*measured.notes, note)})


def _without_null_keys(measured: Profile) -> Profile:
    name = find_column(measured.key[0], measured.columns) if measured.key else None
    if name is None or not measured.duplicates:
        return measured
    repeated_nulls = max((measured.columns[name].nulls or 0) - 1, 0)
    return measured.model_copy(update={"duplicates": measured.duplicates - repeated_nulls})
