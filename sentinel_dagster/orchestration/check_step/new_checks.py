"""Passes the checks that a deploy has added, since automation that waits for all checks would stall on them.

Events say which checks each asset has had. The cursor only holds a checksum of them, so an idle tick reads nothing.
"""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from zlib import crc32

import dagster as dg

from ...records.stored import Record, Stored, UnreadableRecord
from ..definitions.partitions import start_of
from ..definitions.project import Project
from ..guard import guarded
from ..internals import condition_names
from ..judging.acquire import acquire_latest
from ..store.events import as_metadata, in_partition, newest_first, stored_in
from ..store.materializations import MAX_SEARCHED, newest_partitions
from ..store.reserved import STATE, reserved_observation
from .runless import RunlessWriter, results_so_far

MAX_RESULTS = 300
"""The most results that one tick writes."""
RECENT_PARTITIONS, AWAITED_PARTITIONS, ALL_PARTITIONS = 7, 100, 10_000
"""How many of the newest partitions are passed: if nothing here waits for their checks, if a condition waits for the
latest time window, and if it waits for any.
"""
PAUSE_SECONDS = 900
"""How long an asset is left alone while the run that wrote it is still in progress."""
REASON = "It is judged from the asset's next materialization."

_ENTRY, _PARTITION = "sentinel/checks", "(known checks)"


class KnownChecks(Stored):
    """The checks that have had their first result, and for how many partitions, by asset."""

    assets: dict[str, tuple[tuple[str, ...], int]] = {}


class Progress(Record):
    """How far the sensor has got with a deploy's new checks."""

    checksum: int = 0
    """The checksum of the checks that the project had at the last tick."""
    due: float | None = None
    """When to go on, or None once every check has had its result."""
    current: tuple[str, int] = ("", 0)
    """The asset at which the last tick stopped, and how many of its partitions were done."""
    blocking_added_at: float = 0
    """When a blocking check was last added. A run from before that didn't leave it out on purpose."""


class NewChecks:
    """One tick's work on the new checks."""

    def __init__(self, instance: dg.DagsterInstance, log: logging.Logger, project: Project, writer: RunlessWriter):
        self._instance, self._log, self._project, self._writer = instance, log, project, writer
        self._wanted = {asset: (checks, _partition_limit(project, asset)) for asset, checks in project.checks.items()}

    def noticed(self, progress: Progress, now: float) -> Progress:
        """Gives the progress anew if the project's checks have changed."""
        if (checksum := crc32(repr(self._wanted).encode())) == progress.checksum:
            return progress
        policies = self._project.policies
        blocks = any(policies[asset].blocks(check) for asset, checks in self._new().items() for check in checks)
        return Progress(checksum=checksum, due=now, blocking_added_at=now if blocks else progress.blocking_added_at)

    def continued(self, progress: Progress, now: float, has_time: Callable[[], bool]) -> Progress:
        """Passes new checks until the tick's time or its number of results is used up."""
        if progress.due is None or 0 < progress.due - now <= PAUSE_SECONDS:
            return progress
        most, done, current, due = self._writer.results + MAX_RESULTS, {}, ("", 0), None
        for asset, checks in self._new().items():
            with guarded(self._log, f"pass the new checks of {asset}"):
                partitions = self._partitions(asset)
                count = progress.current[1] if progress.current[0] == asset else 0
                is_running = False
                while count < len(partitions) and self._writer.results < most and has_time():
                    is_running |= not self._pass(asset, partitions[count], checks)
                    count += 1
                if count < len(partitions):
                    current, due = (asset, count), now
                    break
                if is_running:
                    due = now + PAUSE_SECONDS
                    continue
            done[asset] = self._wanted[asset]
        if done:
            record = {_ENTRY: as_metadata(KnownChecks(assets=done))}
            self._instance.report_runless_asset_event(reserved_observation(STATE, record, partition=_PARTITION))
        return progress.model_copy(update={"due": due, "current": current})

    def _new(self) -> dict[str, Sequence[str]]:
        """Gives each asset's checks that have had no result yet, or not on as many partitions as are awaited now."""
        known = KnownChecks().assets
        for event in islice(
            newest_first(self._instance.fetch_observations, in_partition(STATE, _PARTITION)), MAX_SEARCHED
        ):
            with suppress(UnreadableRecord):
                known = (stored_in(event, _ENTRY, KnownChecks) or KnownChecks()).assets | known
        new: dict[str, Sequence[str]] = {}
        for asset, (checks, limit) in self._wanted.items():
            had, had_limit = known.get(asset, ((), 0))
            if added := [check for check in checks if check not in had or limit > had_limit]:
                new[asset] = added
        return new

    def _pass(self, asset: str, partition: str | None, checks: Sequence[str]) -> bool:
        """Passes those of the checks that judged nothing in the newest batch. Gives False if its run is in progress."""
        acquired = acquire_latest(self._instance, self._project, asset, partition)
        if acquired.materialization and self._writer.is_running(acquired.materialization):
            return False
        # Earlier releases skipped the checks that had nothing to measure, so those get a result too.
        measured = {finding.check for finding in acquired.stored.findings if finding.status != "unchecked"}
        unmeasured = [check for check in checks if check not in measured]
        self._writer.write(results_so_far(self._project, asset, acquired, unmeasured, REASON))
        return True

    def _partitions(self, asset: str) -> Sequence[str | None]:
        """Lists the partitions whose checks automation may wait for, newest first."""
        spec, limit = self._project.specs[asset], self._wanted[asset][1]
        if (partitions := spec.partitions_def) is None:
            return [None]
        with dg.partition_loading_context(dynamic_partitions_store=self._instance):
            if limit > RECENT_PARTITIONS:  # A condition can hold for a partition that was never written.
                keys = [str(key) for key in partitions.get_partition_keys()][::-1]
                has_time = bool(keys and start_of(partitions, keys[0]))
                return [*keys[: limit if has_time else ALL_PARTITIONS]] or [None]
            written = newest_partitions(self._instance, spec)[:limit]
            return [*filter(partitions.has_partition_key, written)] or [None]


def _partition_limit(project: Project, asset: str) -> int:
    """Says for how many partitions the asset's checks need a first result, by the conditions on it and its children."""
    if project.specs[asset].partitions_def is None:
        return 1
    conditions = (project.specs[name].automation_condition for name in (asset, *project.graph.children[asset]))
    parts = [" ".join(condition_names(each)) for each in conditions if each]
    waiting = (names for names in parts if "ChecksCondition" in names)
    limits = (AWAITED_PARTITIONS if "InLatestTimeWindow" in names else ALL_PARTITIONS for names in waiting)
    return max(limits, default=RECENT_PARTITIONS)
