"""Defines each asset's checks: one op for them all, since every op is a process under the default executor."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from ...records.checks import CHECK_PREFIX, CHECKS
from ..definitions.project import Project
from ..internals import resources_needed
from .step import run_checks


def check_definitions(project: Project) -> list[dg.AssetChecksDefinition]:
    stems = {asset: re.sub(r"\W", "_", asset.replace("/", "__"), flags=re.ASCII) for asset in project.checks}
    uses = Counter(stems.values())
    resources = _bound_default_manager(project)
    return [
        _definition(project, asset, stem if uses[stem] == 1 else f"{stem}_{zlib.crc32(asset.encode()):x}", resources)
        for asset, stem in stems.items()
    ]


def _definition(project: Project, asset: str, stem: str, resources: dict[str, Any]) -> dg.AssetChecksDefinition:
    spec, policy = project.specs[asset], project.policies[asset]
    specs = [
        dg.AssetCheckSpec(
            CHECK_PREFIX + check,
            asset=spec.key,
            description=CHECKS[check].description,
            blocking=policy.blocks(check),
            partitions_def=spec.partitions_def,
            additional_deps=_rejected_to_wait_for(project, asset) if check == "quarantine" else None,
        )
        for check in project.checks[asset]
    ]

    @dg.multi_asset_check(name=f"{stem}_sentinel", specs=specs, can_subset=True, resource_defs=resources)
    def check_step(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
        yield from run_checks(context, project, asset)

    return check_step


def _rejected_to_wait_for(project: Project, asset: str) -> list[dg.AssetKey]:
    """Never one that may be skipped: Dagster would then skip all of the asset's checks."""
    rejected = project.policies[asset].rejected
    if rejected is None or project.specs[rejected].skippable:
        return []
    return [] if project.definitions.get(rejected) is project.definitions.get(asset) else [project.key(rejected)]


def _bound_default_manager(project: Project) -> dict[str, Any]:
    """Where `with_resources` gave assets their own default manager, Dagster allows no second one in a job."""
    bound = next((asset.resource_defs for asset in project.assets if "io_manager" in asset.resource_defs), {})
    needed, pending = {}, ["io_manager"] if bound else []
    while pending:
        key = pending.pop()
        needed[key] = bound[key]
        pending += resources_needed(bound[key], bound)
    return needed
