"""Defines each asset's checks: one op for them all, since every op is a process under the default executor."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import dagster as dg

from ...records.policy import CHECK_PREFIX
from ..definitions.project import Project
from .step import run_checks

DESCRIPTIONS = {
    "volume": "Fails when the row count is out of line with earlier batches.",
    "nulls": "Fails when a column has more nulls than usual.",
    "duplicates": "Fails when a key repeats, or more rows do than usual.",
    "schema": "Fails when a column is added, dropped or retyped.",
    "distribution": "Fails when a column's values are unlike those of earlier batches.",
    "duration": "Fails when the run takes much longer than usual, or than its budget.",
    "quarantine": "Fails when the share of rejected rows passes its limit, or creeps toward it.",
    "spark": "Fails when the step's Spark jobs breach a budget.",
    "lineage": "Fails when the step reads what it doesn't declare.",
    "model": "Fails when the data that the model was trained on has changed shape.",
}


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
            description=DESCRIPTIONS[check],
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
        pending += bound[key].get_required_resource_keys(bound)
    return needed
