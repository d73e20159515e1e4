"""The asset graph as plain values. Assets are named as "a/b"."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter

ColumnLineage = Mapping[str, Sequence[tuple[str, str]]]
"""For each column of an asset, the (asset, column) pairs that it is made from."""


@dataclass(frozen=True)
class Graph:
    parents: Mapping[str, Sequence[str]]
    """The parents of each asset. Every asset is a key, even if it has none."""
    owners: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def children(self) -> Mapping[str, Sequence[str]]:
        children: dict[str, list[str]] = {asset: [] for asset in self.parents}
        for asset, parents in self.parents.items():
            for parent in parents:
                children.setdefault(parent, []).append(asset)
        return children

    @cached_property
    def parents_first(self) -> Sequence[str]:
        """Every asset, each after all that it depends on. An asset may depend on its own earlier partitions."""
        parents = {asset: [parent for parent in own if parent != asset] for asset, own in self.parents.items()}
        return tuple(TopologicalSorter(parents).static_order())

    def downstream(self, asset: str) -> dict[str, int]:
        """Gives every asset downstream with its distance, nearest first."""
        return _distances(asset, self.children)

    def upstream(self, asset: str) -> dict[str, int]:
        """Gives every asset upstream with its distance, nearest first."""
        return _distances(asset, self.parents)

    def above(self, asset: str) -> "Graph":
        """Gives the graph of an asset and those upstream, without the edges from an asset to itself."""
        names = sorted([asset, *self.upstream(asset)])
        return Graph({name: [p for p in self.parents.get(name, ()) if p != name] for name in names}, self.owners)

    def with_edges(self, edges: Iterable[tuple[str, str]]) -> "Graph":
        """Gives a copy of the graph with these (parent, child) edges added."""
        parents = dict(self.parents)
        for parent, child in edges:
            parents.setdefault(parent, ())
            if parent not in parents.setdefault(child, ()):
                parents[child] = (*parents[child], parent)
        return Graph(parents, self.owners)


def _distances(start: str, neighbours: Mapping[str, Sequence[str]]) -> dict[str, int]:
    distances = {start: 0}
    queue = deque([start])
    while queue:
        asset = queue.popleft()
        for neighbour in neighbours.get(asset, ()):
            if neighbour not in distances:
                distances[neighbour] = distances[asset] + 1
                queue.append(neighbour)
    del distances[start]
    return dict(sorted(distances.items(), key=lambda item: (item[1], item[0])))
