"""Passes the checks that a deploy has added, since automation that waits for all checks would stall on them.

The assets are dealt into a few groups, each with a checksum of its checks. So the sensor's cursor stays small, and a
deploy that adds one model has few others looked at again.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from zlib import crc32

import dagster as dg

from ...records.stored import Record
from ..definitions.project import Project
from ..internals import condition_names
from ..judging.acquire import acquire_latest
from ..store.materializations import newest_partitions
from .runless import RunlessWriter, results_so_far

GROUPS = 64
MAX_RESULTS = 300
"""A tick stops after writing so many."""
MAX_AWAITED_PARTITIONS = 1000
MAX_OTHER_PARTITIONS = 7
"""The newest partitions are passed even if nothing here waits for them, since another code location may."""
REASON = "It is judged from the asset's next materialization."


class Progress(Record):
    """How far the checks have been passed."""

    done: dict[int, int] = {}
    """The checksum of each finished group, by its number."""
    current: tuple[int, int] = (0, 0)
    """The checksum of the unfinished group, and how many of its batches are done."""


def pass_new_checks(
    instance: dg.DagsterInstance,
    project: Project,
    writer: RunlessWriter,
    progress: Progress,
    has_time: Callable[[], bool],
) -> Progress:
    """Goes on through the groups whose checks have changed, for one tick. With none, it reads nothing."""
    groups, done, most = defaultdict(list), dict(progress.done), writer.results + MAX_RESULTS
    for asset in project.checks:
        groups[crc32(asset.encode()) % GROUPS].append(asset)
    for group, assets in sorted(groups.items()):
        checksum = crc32(repr([(asset, project.checks[asset]) for asset in sorted(assets)]).encode())
        if done.get(group) == checksum:
            continue
        start = progress.current[1] if progress.current[0] == checksum else 0
        batches = (
            (asset, partition) for asset in sorted(assets) for partition in _partitions(instance, project, asset)
        )
        for count, (asset, partition) in enumerate(islice(batches, start, None), start):
            if writer.results >= most or not has_time():
                return Progress(done=done, current=(checksum, count))
            _pass(instance, project, writer, asset, partition)
        done[group] = checksum
    return Progress(done=done)


def _pass(
    instance: dg.DagsterInstance, project: Project, writer: RunlessWriter, asset: str, partition: str | None
) -> None:
    acquired = acquire_latest(instance, project, asset, partition)
    if acquired.materialization and writer.is_running(acquired.materialization.run_id):
        return  # The sensor comes to it when that run ends.
    # Earlier releases skipped the checks that had nothing to measure, so those get a result too.
    measured = {finding.check for finding in acquired.stored.findings if finding.status != "unchecked"}
    checks = [check for check in project.checks[asset] if check not in measured]
    writer.write(results_so_far(project, asset, acquired, checks, REASON))


def _partitions(instance: dg.DagsterInstance, project: Project, asset: str) -> Sequence[str | None]:
    """Lists the partitions whose checks automation may wait for."""
    spec = project.specs[asset]
    if spec.partitions_def is None:
        return [None]
    conditions = (project.specs[name].automation_condition for name in (asset, *project.graph.children[asset]))
    is_awaited = any("ChecksCondition" in name for each in filter(None, conditions) for name in condition_names(each))
    return [*newest_partitions(instance, spec)[: MAX_AWAITED_PARTITIONS if is_awaited else MAX_OTHER_PARTITIONS]] or [
        None
    ]
