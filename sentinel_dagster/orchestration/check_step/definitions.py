"""Defines the checks, on as few ops as can be, since every op is a process or a pod."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX, CHECKS
from ..capture.stored.locating import possible_connectors
from ..definitions.project import Project
from ..internals import op_of, resources_needed
from .table_location import may_read_table

SHARED_OP = "sentinel_checks"
CATCH_UP = "sentinel_catch_up"
CATCH_UP_SECONDS = 25
MAX_WAITS = 5_000
"""About the most dependencies that a step gets on other assets. Each slows the loading of every step."""
_LABELS = ("dagster/compute_kind", "kind")


def check_definitions(project: Project) -> list[dg.AssetChecksDefinition]:
    """Gives an op to each asset with a blocking check. The rest share one, or one for each partitioning and pod."""
    groups: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    last: set[str] = set()
    for asset, checks in project.declared_checks.items():
        blocking = any(map(project.policies[asset].blocks, checks))
        spec, (pool, tags) = project.specs[asset], _pod(project, asset)
        if not blocking and any(each.locks_file for each in possible_connectors(project, asset)):
            last.add(asset)
        # Dagster skips a whole op when one of its assets is skipped.
        groups[asset if blocking else None, spec.partitions_def, pool, tags, asset in last or spec.skippable].append(
            asset
        )
    stems = {group: f"{_identifier(group[0])}_sentinel" if group[0] else SHARED_OP for group in groups}
    uses, resources = Counter(stems.values()), _bound_default_manager(project)
    definitions = []
    for group, assets in groups.items():
        name = stems[group] + ("" if uses[stems[group]] == 1 else f"_{zlib.crc32(assets[0].encode()):x}")
        after = _assets_to_wait_for(project, [asset for asset in assets if asset in last])
        specs = [
            _spec(project, asset, check, [] if n else after.get(asset, []))
            for asset in assets
            for n, check in enumerate(project.declared_checks[asset])
        ]

        @dg.multi_asset_check(
            name=name, specs=specs, can_subset=True, resource_defs=resources, pool=group[2], op_tags=dict(group[3])
        )
        def check_step(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
            """Runs the sentinel checks that could not run in their asset's own step."""
            from .check_op import run_checks

            yield from run_checks(context, project)

        definitions.append(check_step)
    return definitions


def catch_up_definitions(project: Project) -> dg.Definitions:
    """Gives the sensor that judges what no step did, and the job that it launches to read tables."""
    keys = [
        dg.AssetCheckKey(project.key(a), CHECK_PREFIX + c)
        for a, checks in project.declared_checks.items()
        for c in checks
    ]
    if not keys:
        return dg.Definitions()
    description = "Judges the batches that no step did, and gives new checks a first result."
    job = dg.define_asset_job(f"{CATCH_UP}_job", dg.AssetSelection.checks(*keys), description=description)

    @dg.sensor(
        name=CATCH_UP,
        job=job,
        minimum_interval_seconds=CATCH_UP_SECONDS,
        default_status=dg.DefaultSensorStatus.RUNNING,
        description=description,
    )
    def sensor(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        from .catch_up import catch_up

        return catch_up(context, project) or dg.SkipReason("No table is waiting to be read.")

    return dg.Definitions(sensors=[sensor], jobs=[job])


def _spec(project: Project, asset: str, check: str, after: Sequence[dg.AssetKey]) -> dg.AssetCheckSpec:
    waits_for = [key for each in project.features if check in each.checks for key in each.waits_for(project, asset)]
    return dg.AssetCheckSpec(
        CHECK_PREFIX + check,
        asset=project.key(asset),
        description=CHECKS[check].description,
        blocking=project.policies[asset].blocks(check),
        partitions_def=project.specs[asset].partitions_def,
        additional_deps=list(dict.fromkeys([*waits_for, *after])),
    )


def _assets_to_wait_for(project: Project, readers: Sequence[str]) -> dict[str, list[dg.AssetKey]]:
    """Maps each asset in a DuckDB file to the assets that must finish before its checks open, and so lock, the file.

    Above `MAX_WAITS` dependencies, each waits only for its children and a share of the rest. A step waits for whatever
    its selected checks name, so in a run of everything that is still all of them.
    """
    own = set(readers)
    steps = {id(project.definitions[asset]) for asset in readers if asset in project.definitions}
    others = [name for name in project.definitions if name not in own] if readers else []
    if len(steps) == 1:  # The step has ended by the time that any of its assets is read.
        others = [name for name in others if id(project.definitions[name]) not in steps]
    shares = min(math.ceil(len(readers) * len(others) / MAX_WAITS), len(readers))
    is_other, children = set(others).__contains__, project.graph.children
    return {
        asset: list(
            map(project.key, dict.fromkeys([*filter(is_other, children[asset]), *others[n % shares :: shares]]))
        )
        for n, asset in enumerate(readers if others else ())
    }


def _pod(project: Project, asset: str) -> tuple[str | None, tuple[tuple[str, str], ...]]:
    """Gives the asset's pool and op tags, if we may read its table: that takes as large a pod, and the same lock."""
    if asset not in project.definitions or not may_read_table(project, asset):
        return None, ()
    op = op_of(project.definitions[asset], project.key(asset))
    return op.pool, tuple(sorted((tag, value) for tag, value in op.tags.items() if tag not in _LABELS))


def _identifier(asset: str) -> str:
    return re.sub(r"\W", "_", asset.replace("/", "__"), flags=re.ASCII)


def _bound_default_manager(project: Project) -> dict[str, Any]:
    """Gives the default IO manager that `with_resources` bound to assets, since a job may not have a second one."""
    bound = next((asset.resource_defs for asset in project.assets if "io_manager" in asset.resource_defs), {})
    needed, pending = {}, ["io_manager"] if bound else []
    while pending:
        key = pending.pop()
        needed[key] = bound[key]
        pending += resources_needed(bound[key], bound)
    return needed
