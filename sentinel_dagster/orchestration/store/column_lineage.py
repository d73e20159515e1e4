"""Reads which columns each column is made from."""

from collections.abc import Collection

import dagster as dg

from ...records.alerts.graph import ColumnLineage
from ..definitions.project import Project
from ..internals import last_materialization_records
from .events import COLUMN_LINEAGE


def column_lineage(assets: Collection[str], instance: dg.DagsterInstance, project: Project) -> dict[str, ColumnLineage]:
    """Reads each asset's column lineage from its latest materialization, or else from its definition."""
    given = {asset: project.specs[asset].metadata.get(COLUMN_LINEAGE) for asset in assets}
    for event in last_materialization_records(instance, [project.key(asset) for asset in assets]) if assets else ():
        if (made := event.asset_materialization) and COLUMN_LINEAGE in made.metadata:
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
