"""The asset graph of a project."""

from collections.abc import Mapping, Sequence

import dagster as dg

from ...records.alerts.graph import Graph
from ..internals import resolved_assets, targeted_assets
from .project import KeyLike, known_name


def downstream(defs: dg.Definitions, key: KeyLike) -> list[dg.AssetKey]:
    """Lists every asset that depends on this one, however far below, nearest first."""
    specs = specs_of(assets_of(defs))
    return [specs[name].key for name in graph_of(specs).downstream(known_name(key, specs))]


def upstream(defs: dg.Definitions, key: KeyLike) -> list[dg.AssetKey]:
    """Lists every asset that this one depends on, however far above, nearest first."""
    specs = specs_of(assets_of(defs))
    return [specs[name].key for name in graph_of(specs).upstream(known_name(key, specs))]


def assets_of(defs: dg.Definitions) -> list[dg.AssetsDefinition]:
    """Assets and checks in one form, with dependencies resolved and a stub for each that is only named."""
    given = [*(defs.assets or ()), *(defs.asset_checks or ()), *targeted_assets(defs)]
    definitions: list[dg.AssetsDefinition | dg.SourceAsset] = []
    for asset in {id(asset): asset for asset in given}.values():
        if isinstance(asset, dg.AssetSpec):
            definitions.append(dg.AssetsDefinition(specs=[asset]))
        elif isinstance(asset, dg.AssetsDefinition | dg.SourceAsset):
            definitions.append(asset)
    return resolved_assets(definitions)


def specs_of(assets: Sequence[dg.AssetsDefinition]) -> dict[str, dg.AssetSpec]:
    specs = {spec.key.to_user_string(): spec for asset in assets for spec in asset.specs if spec.key in asset.keys}
    return dict(sorted(specs.items()))


def graph_of(specs: Mapping[str, dg.AssetSpec]) -> Graph:
    return Graph(
        parents={name: sorted(dep.asset_key.to_user_string() for dep in spec.deps) for name, spec in specs.items()},
        owners={name: tuple(spec.owners) for name, spec in specs.items() if spec.owners},
    )
