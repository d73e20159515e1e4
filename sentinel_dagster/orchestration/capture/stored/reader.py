"""Reads the tables of one check step, several at a time and within deadlines."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from importlib import import_module
from time import monotonic
from typing import Any, NamedTuple, Self, TypeVar

import dagster as dg

from ....records.heavy_imports import collector_paused
from ....records.settings.policy import Policy
from ...definitions.project import Project
from ...guard import guarded
from ...workers import patience
from ..bill import Bill
from ..resources import Resources, resources_of
from .files import opened
from .location import Connection, Location
from .measure import Profiles, measure_files, measure_table, policy_at
from .partition_column import with_partition_column
from .pool import Pool, Read
from .related import RelatedTables
from .sql_resources import sqlite_connection

T = TypeVar("T")

STEP_SECONDS = 1800
"""The time that a step has for all its reads. A long `query_timeout` extends it."""
REVISIT_SECONDS = 120
FILE_THREADS = 2
"""Few, since a file may be held in memory, and is already read on every core."""
MAX_THREADS = 64
MIN_SLOW_SECONDS = 30
"""The least time that a `source` function runs alone, since it may not be safe beside another."""

_LOCAL = "local"
"""The pool of the reads that may open a DuckDB file, which take turns."""


class Reading(NamedTuple):
    """What was measured of one table."""

    profiles: Profiles
    policy: Policy | None = None
    """The policy that it was measured with, including what the location adds."""
    revisit: Callable[[Callable[[Any], Any]], Any] | None = None
    """Calls a function with the table, ahead of the queue, and gives its result. None where there is no table."""


class TableReader:
    """Connects when a table is first read, and at its end gives up on what is left and closes everything."""

    def __init__(self, context: dg.AssetCheckExecutionContext, project: Project, assets: Collection[str] = ()) -> None:
        self._context, self._project = context, project
        self.related = RelatedTables(context, project, assets)
        self._bill = Bill(context.instance, project)
        self._pools: dict[object, Pool] = {}
        self._started, self._seconds = monotonic(), float(STEP_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for pool in self._pools.values():
            pool.close()
        with guarded(self._context.log, "record what its queries cost"):
            self._bill.store()

    def start(
        self,
        asset: str,
        location: Location,
        partitions: Sequence[str | None],
        *,
        must_scan: bool = False,
        build: dg.EventLogRecord | None = None,
    ) -> Callable[[], Reading]:
        """Queues the read of a table, and gives the function that waits for it.

        That function raises `TryLater` where another try may work. With `must_scan`, a large table is scanned even
        if it was already scanned today. `build` tells for which dbt target its parents are looked up.
        """
        spec, connector = self._project.specs[asset], location.connector
        pool = _LOCAL if connector and connector.locks_file else connector

        def revisit(function: Callable[[Any], T]) -> T:
            def work(table: Any, _: object) -> T:
                with self._bill.metering(asset, (), must_scan=True):
                    return function(table or opened(location.name).table)

            return self._queue(pool, asset, location, work, REVISIT_SECONDS, first=True)()

        def read(table: Any, connection: Connection) -> Reading:
            policy = self.related.policy(asset, location, build, lambda other: connection.table(other))
            measure = partial(measure_table, table) if table else measure_files
            with self._bill.metering(asset, partitions, must_scan=must_scan):
                found = with_partition_column(self._context.instance, self._project, asset, table, location, partitions)
                profiles = measure(found, spec, policy, partitions)
            return Reading(profiles, policy_at(found, policy), revisit if profiles else None)

        seconds = math.inf if connector else patience(self._project.policies[asset].query_timeout)
        return self._queue(pool, asset, location, read, seconds)

    def start_source(self, asset: str, partition: str | None, *, must_scan: bool = False) -> Callable[[], Reading]:
        """Queues the read of the table that `Policy(source=…)` points at, as `start` does for a stored one."""
        from ..sources import measure_source, source_path

        spec, policy, nowhere = self._project.specs[asset], self._project.policies[asset], Location(asset)
        pool = _LOCAL if callable(policy.source) else None

        def revisit(function: Callable[[Any], T]) -> T:
            path = source_path(str(policy.source), spec, partition)
            return self._queue(pool, asset, nowhere, lambda *_: function(path), REVISIT_SECONDS, first=True)()

        def read(*_: None) -> Reading:
            with self._bill.metering(asset, [partition], must_scan=must_scan):
                profile = measure_source(self._context, self._project, asset, partition)
            return Reading({partition: profile}, policy, None if callable(policy.source) else revisit)

        return self._queue(pool, asset, nowhere, read, patience(3 * policy.query_timeout))

    def _queue(
        self,
        pool: object,
        asset: str,
        where: Location,
        work: Callable[[Any, Any], T],
        seconds: float,
        first: bool = False,
    ) -> Callable[[], T]:
        if connection := sqlite_connection(self._project, asset, where.connector):
            return lambda: work(where.table(connection), Connection(lambda other: other.table(connection)))
        if pool not in self._pools:
            with collector_paused():  # Two threads that import the same packages can see them half loaded.
                import_module("....profiling.sql.engine" if where.connector else "....profiling.dispatch", __package__)
            threads = 1 if pool == _LOCAL else MAX_THREADS if pool else FILE_THREADS
            self._pools[pool] = Pool(self._seconds_left, threads)
        timeout, node = self._project.policies[asset].query_timeout, self._project.dbt_nodes.get(asset)
        self._seconds = max(self._seconds, 4 * timeout)
        bound = resources_of(self._project, node.owner.key.to_user_string()) if node else {}
        resources = partial(Resources, self._context, {**bound, **resources_of(self._project, asset)})
        slow = max(timeout / 3, MIN_SLOW_SECONDS) if pool == _LOCAL and not where.connector else None
        return self._pools[pool].submit(Read(work, where, resources, timeout, seconds, slow), first=first)

    def _seconds_left(self) -> float:
        return self._started + self._seconds - monotonic()
