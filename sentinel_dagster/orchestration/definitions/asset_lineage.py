"""Column lineage between assets, from the SQL of those that dbt builds."""

from collections.abc import Collection, Mapping
from functools import lru_cache

from ...incidents.faults import Columns, is_hit
from ...incidents.propagation import columns_hit
from ...records.alerts.graph import Graph
from ...relations.from_dbt import DbtRelations
from ...sql_lineage.manifest import SqlLineage
from .dbt_nodes import DbtNode


class AssetLineage:
    """Translates between assets and dbt's nodes. It reads no events, and parses a model when first asked of it."""

    def __init__(self, nodes: Mapping[str, DbtNode], graph: Graph) -> None:
        self._nodes, self._graph = nodes, graph
        self._assets = {node.unique_id: asset for asset, node in nodes.items()}
        self._projects = {id(node.manifest): SqlLineage(node.manifest) for node in nodes.values()}
        self._relations: dict[int, DbtRelations] = {}
        self._reached = lru_cache(maxsize=64)(self._reach)

    def of(self, asset: str) -> SqlLineage:
        """Gives the lineage of the dbt project that an asset belongs to."""
        return self._projects[id(self._nodes[asset].manifest)]

    def relations(self, asset: str) -> DbtRelations:
        """Gives the keys and references that the dbt project of an asset suggests."""
        manifest = self._nodes[asset].manifest
        if id(manifest) not in self._relations:
            self._relations[id(manifest)] = DbtRelations(manifest, self.of(asset))
        return self._relations[id(manifest)]

    def asset(self, unique_id: str) -> str | None:
        """Names the asset of a dbt node, if it has one."""
        return self._assets.get(unique_id)

    def hit(self, asset: str, flagged: Mapping[str, Collection[str]]) -> Columns:
        """Gives an asset's columns that are made from its parents' flagged ones.

        Raises `LookupError` where no SQL tells.
        """
        lineage, node = self.of(asset), self._nodes[asset].unique_id
        if lineage.query(node) is None:
            raise LookupError(f"The SQL of {asset} can't be read.")
        return lineage.hit(node, {self._nodes[parent].unique_id: names for parent, names in flagged.items()})

    def can_reach(self, origin: str, columns: Collection[str] | None, asset: str, column: str | None) -> bool:
        """Says whether a fault in some columns of `origin` can show in a column of an asset below. None means rows.

        The answer is yes wherever the SQL doesn't rule it out.
        """
        reached = self.reached(origin, columns)
        return asset in reached and is_hit(reached[asset], column)

    def reached(self, origin: str, columns: Collection[str] | None) -> Mapping[str, Columns]:
        """Gives the columns that are made from some of `origin`, for it and for each asset below."""
        return self._reached(origin, None if columns is None else frozenset(columns))

    def _reach(self, origin: str, columns: Columns) -> Mapping[str, Columns]:
        return {origin: columns, **columns_hit(self._graph, origin, columns, {}, self.hit)}
