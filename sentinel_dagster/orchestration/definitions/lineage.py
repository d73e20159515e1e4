"""The asset graph of a project."""

from collections.abc import Collection, Mapping, Sequence

import dagster as dg

from ...records.graph import ColumnLineage, Graph
from ..internals import asset_graph
from ..store.events import COLUMN_LINEAGE
from .project import KeyLike, Project, known_name


def downstream(defs: dg.Definitions, key: KeyLike) -> list[dg.AssetKey]:
    """Every asset that depends on this one, however far below, nearest first."""
    specs = specs_of(assets_of(defs))
    return [specs[name].key for name in graph_of(specs).downstream(known_name(key, specs))]


def upstream(defs: dg.Definitions, key: KeyLike) -> list[dg.AssetKey]:
    """Every asset that this one depends on, however far above, nearest first."""
    specs = specs_of(assets_of(defs))
    return [specs[name].key for name in graph_of(specs).upstream(known_name(key, specs))]


def assets_of(defs: dg.Definitions) -> list[dg.AssetsDefinition]:
    """Assets and checks in one form, with dependencies resolved and a stub for each that is only named."""
    targets = [
        *(schedule.target for schedule in defs.schedules or () if isinstance(schedule, dg.ScheduleDefinition)),
        *(target for sensor in defs.sensors or () for target in sensor.targets),
    ]
    given = [*(defs.assets or ()), *(defs.asset_checks or ()), *(a for target in targets for a in target.assets_defs)]
    definitions: list[dg.AssetsDefinition | dg.SourceAsset] = []
    for asset in {id(asset): asset for asset in given}.values():
        if isinstance(asset, dg.AssetSpec):
            definitions.append(dg.AssetsDefinition(specs=[asset]))
        elif isinstance(asset, dg.AssetsDefinition | dg.SourceAsset):
            definitions.append(asset)
    return list(asset_graph(definitions).assets_defs)


def specs_of(assets: Sequence[dg.AssetsDefinition]) -> dict[str, dg.AssetSpec]:
    specs = {spec.key.to_user_string(): spec for asset in assets for spec in asset.specs if spec.key in asset.keys}
    return dict(sorted(specs.items()))


def graph_of(specs: Mapping[str, dg.AssetSpec]) -> Graph:
    return Graph(
        parents={name: sorted(dep.asset_key.to_user_string() for dep in spec.deps) for name, spec in specs.items()},
        owners={name: tuple(spec.owners) for name, spec in specs.items() if spec.owners},
    )


def column_lineage(assets: Collection[str], instance: dg.DagsterInstance, project: Project) -> dict[str, ColumnLineage]:
    """From each asset's latest materialization, as dbt reports it, or else from its definition."""
    given = {asset: project.specs[asset].metadata.get(COLUMN_LINEAGE) for asset in assets}
    for record in instance.get_asset_records([project.key(asset) for asset in assets]) if assets else ():
        event = record.asset_entry.last_materialization
        if event and (made := event.asset_materialization) and COLUMN_LINEAGE in made.metadata:
            given[made.asset_key.to_user_string()] = made.metadata[COLUMN_LINEAGE]
    unwrapped = {asset: each.value if isinstance(each, dg.MetadataValue) else each for asset, each in given.items()}
    return {
        asset: {
            column: [(dep.asset_key.to_user_string(), dep.column_name) for dep in deps]
            for column, deps in each.deps_by_column.items()
        }
        for asset, each in unwrapped.items()
        if isinstance(each, dg.TableColumnLineage)
    }
