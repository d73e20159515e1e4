"""How bad data travels down the graph."""

from collections import deque
from collections.abc import Callable, Collection, Mapping

from ..records.alerts.graph import ColumnLineage, Graph
from .correlation import Partitions

Columns = frozenset[str] | None
"""None stands for all of them, or for not known."""


def parents_first(graph: Graph, origin: str) -> list[str]:
    """The assets below the origin, each after its parents. Observed edges may form a cycle, which comes last."""
    below = graph.downstream(origin)
    unmet = {asset: len({p for p in graph.parents[asset] if p in below and p != asset}) for asset in below}
    ready = deque(asset for asset, count in unmet.items() if not count)
    ordered = []
    while ready:
        ordered.append(asset := ready.popleft())
        for child in dict.fromkeys(graph.children[asset]):
            if child in unmet and child != asset:
                unmet[child] -= 1
                if not unmet[child]:
                    ready.append(child)
    return ordered + [asset for asset, count in unmet.items() if count]


def partitions_reached(
    graph: Graph, origin: str, partitions: Partitions, step: Callable[[str, str, frozenset[str]], Partitions]
) -> dict[str, Partitions]:
    """`step(parent, child, partitions)` crosses one edge."""
    reached = {origin: partitions}
    for asset in parents_first(graph, origin):
        sources = [(parent, reached[parent]) for parent in graph.parents[asset] if parent in reached]
        mapped = [keys and step(parent, asset, keys) for parent, keys in sources]
        reached[asset] = None if None in mapped else frozenset().union(*filter(None, mapped))
    del reached[origin]
    return reached


def columns_hit(
    graph: Graph, origin: str, columns: Collection[str], lineage: Mapping[str, ColumnLineage]
) -> dict[str, Columns]:
    """For each asset below, its columns that are made from the flagged ones. An empty set means that it is safe."""
    hit: dict[str, Columns] = {origin: frozenset(columns)}
    for asset in parents_first(graph, origin):
        sources = {parent: hit[parent] for parent in graph.parents[asset] if parent in hit}
        hit[asset] = _made_from({p: c for p, c in sources.items() if c is None or c}, lineage.get(asset, {}))
    del hit[origin]
    return hit


def _made_from(sources: Mapping[str, Columns], lineage: ColumnLineage) -> Columns:
    mentioned = {parent for inputs in lineage.values() for parent, _ in inputs}
    if any(columns is None or parent not in mentioned for parent, columns in sources.items()):
        return None
    # Warehouses and dbt disagree on the case of a name.
    flagged = {(parent, column.casefold()) for parent, columns in sources.items() for column in columns or ()}
    return frozenset(
        column for column, inputs in lineage.items() if any((p, c.casefold()) in flagged for p, c in inputs)
    )
