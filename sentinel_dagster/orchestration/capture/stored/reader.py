"""Measures stored tables for one check step, over as few connections as can be."""

import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from time import monotonic, sleep
from typing import Any, NamedTuple, Self

import dagster as dg

from ....profiling import profile, profile_partitions
from ....profiling.kinds import NoPartitionColumn
from ....records.columns import find_column
from ....records.errors import Unmeasurable
from ....records.profile import Profile
from ....records.settings.policy import Policy
from ...definitions.partitions import split_of
from ...definitions.project import Project
from ...guard import guarded, within_patience
from ...store.recent import measuring_policy
from ..resources import Resources, resources_of
from ..secrets import cause_without_secrets
from .files import listing_of, most_bytes, opened
from .location import Connector, Location, Tables

LOCK_PATIENCE_SECONDS = 120
"""How long another process may hold a DuckDB file before we give up."""
NO_PARTITION_COLUMN = (
    "The partition's rows can't be told from the table's others: name the column in Policy(partition_column=…), "
    "or that of each dimension in the metadata partition_expr."
)

_ABSENT = re.compile(r"does not exist|There is no table|Not found", re.I)


class Reading(NamedTuple):
    profiles: Mapping[str | None, Profile]
    """By partition. Empty where there turned out to be no table."""
    table: Any = None
    """It can be queried until another asset is read."""
    policy: Policy | None = None
    """With what the location adds to it."""


@dataclass
class _Connection:
    running: ExitStack
    tables: Tables | None = None
    failure: str = ""
    """Kept, since two hundred tries with a wrong password would lock the account."""


class TableReader:
    """Connects when a table is first read, and closes everything at its end."""

    def __init__(self, context: dg.AssetCheckExecutionContext, project: Project) -> None:
        self._context, self._project = context, project
        self._connections: dict[Connector, _Connection] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for connector in list(self._connections):
            self._close(connector)

    def read(self, asset: str, location: Location, partitions: Sequence[str | None]) -> Reading:
        """Measures the partitions in one pass."""
        spec = self._project.specs[asset]
        policy = _policy_at(location, measuring_policy(self._context.instance, spec, self._project.policies[asset]))
        if location.connector is None:
            return within_patience(policy.query_timeout, lambda: _read_files(location, spec, policy, partitions))
        table = self._table(asset, location, location.connector)
        try:
            profiles = _measure(table, location, spec, policy, partitions)
        except Exception as error:
            if location.is_guess and _ABSENT.search(str(error)):
                return Reading({})
            raise
        if len(location.key) == 1 and not self._project.policies[asset].key:
            profiles = {partition: _without_null_keys(each) for partition, each in profiles.items()}
        return Reading(profiles, table, policy)

    def _table(self, asset: str, location: Location, connector: Connector) -> Any:
        if connector not in self._connections:
            # One process can't open a DuckDB file both read-only and not.
            for other in [each for each, made in self._connections.items() if each.locks_file and made.tables]:
                self._close(other)
            self._connections[connector] = self._connect(asset, location, connector)
        connection = self._connections[connector]
        if connection.tables is None:
            raise Unmeasurable(connection.failure)
        return connection.tables(location)

    def _connect(self, asset: str, location: Location, connector: Connector) -> _Connection:
        node, deadline = self._project.dbt_nodes.get(asset), monotonic() + LOCK_PATIENCE_SECONDS
        bound = resources_of(self._project, node.owner.key.to_user_string()) if node else {}
        while True:
            settings: list[Any] = []
            try:
                with ExitStack() as stack:
                    resources = Resources(self._context, bound | resources_of(self._project, asset), stack)
                    tables = stack.enter_context(connector.open(resources, settings))
                    tables(location)  # Some connect only now.
                    return _Connection(stack.pop_all(), tables)
            except Unmeasurable as error:
                return _Connection(ExitStack(), failure=str(error))
            except Exception as error:
                if "Could not set lock" not in str(error) or monotonic() > deadline:
                    return _Connection(ExitStack(), failure=f"No connection: {cause_without_secrets(error, settings)}")
            sleep(1)

    def _close(self, connector: Connector) -> None:
        with guarded(self._context.log, "close a connection"):
            self._connections.pop(connector).running.close()


def _policy_at(location: Location, policy: Policy) -> Policy:
    return policy.model_copy(
        update={
            "key": policy.key or location.key,
            "ignore": (*policy.ignore, *location.bookkeeping),
            "partition_column": policy.partition_column or location.partition_column,
        }
    )


def _read_files(location: Location, spec: dg.AssetSpec, policy: Policy, partitions: Sequence[str | None]) -> Reading:
    listing = listing_of(location)
    if listing is None:
        return Reading({})
    if policy.scan == "metadata" or (policy.scan == "auto" and listing.size > most_bytes(location.name)):
        why = 'the policy has scan="metadata"' if policy.scan == "metadata" else "they are too large to scan by default"
        note = f'The files were not read, since {why}. Policy(scan="full") would measure every row.'
        return Reading(dict.fromkeys(partitions, Profile(scan="schema", notes=(note,))))
    table = opened(location.name)
    location = replace(location, is_one_batch=not listing.is_shared(partitions))
    return Reading(_measure(table, location, spec, policy, partitions), table)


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
        return {partitions[0]: profile(table, policy=policy)}
    # To scan the whole table for each partition would make a backfill cost the square of its length.
    unscanned = Policy(scan="metadata", ignore=policy.ignore, query_timeout=policy.query_timeout)
    columns = profile(table, policy=unscanned).columns if location.connector else {}
    return dict.fromkeys(partitions, Profile(columns=columns, scan="schema", notes=(NO_PARTITION_COLUMN,)))


def _without_null_keys(measured: Profile) -> Profile:
    name = find_column(measured.key[0], measured.columns) if measured.key else None
    if name is None or not measured.duplicates:
        return measured
    repeated_nulls = max((measured.columns[name].nulls or 0) - 1, 0)
    return measured.model_copy(update={"duplicates": measured.duplicates - repeated_nulls})
