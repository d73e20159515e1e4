"""Follows bad data down the asset graph, by partition and by column."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from ..records.alerts.graph import ColumnLineage, Graph
from .correlation import Partitions
from .faults import Columns

SqlStep = Callable[[str, Mapping[str, frozenset[str]]], Columns]
"""A function from an asset, and its parents' flagged columns, to its own. It raises `LookupError` if no SQL tells."""


def parents_first(graph: Graph, origin: str) -> list[str]:
    """Lists the assets downstream, each after its parents. Observed edges may form a cycle, which comes last."""
    below = graph.downstream(origin)
    sorter = TopologicalSorter(
        {asset: [p for p in graph.parents[asset] if p in below and p != asset] for asset in below}
    )
    with suppress(CycleError):
        sorter.prepare()
    ordered: list[str] = []
    while ready := sorter.get_ready():
        ordered += ready
        sorter.done(*ready)
    return list(dict.fromkeys([*ordered, *below]))


def partitions_reached(
    graph: Graph, origin: str, partitions: Partitions, step: Callable[[str, str, frozenset[str]], Partitions]
) -> dict[str, Partitions]:
    """Finds the partitions downstream that read some of the origin's. `step` maps partitions across one edge."""
    reached = {origin: partitions}
    for asset in parents_first(graph, origin):
        sources = [(parent, reached[parent]) for parent in graph.parents[asset] if parent in reached]
        mapped = [keys and step(parent, asset, keys) for parent, keys in sources]
        reached[asset] = None if None in mapped else frozenset().union(*filter(None, mapped))
    del reached[origin]
    return reached


def columns_hit(
    graph: Graph,
    origin: str,
    columns: Collection[str] | None,
    lineage: Mapping[str, ColumnLineage],
    by_sql: SqlStep | None = None,
) -> dict[str, Columns]:
    """Finds each downstream asset's columns that are made from the flagged ones. An empty set means that it is safe."""
    hit: dict[str, Columns] = {origin: None if columns is None else frozenset(columns)}
    for asset in parents_first(graph, origin):
        sources = {parent: hit[parent] for parent in graph.parents[asset] if parent in hit}
        flagged = {parent: names for parent, names in sources.items() if names}
        if None in sources.values() or not flagged:
            hit[asset] = None if None in sources.values() else frozenset()
            continue
        hit[asset] = _made_from(flagged, lineage.get(asset, {}))
        with suppress(LookupError):
            # Dagster's lineage doesn't tell of joins and filters, which only the SQL does.
            if by_sql and ((found := by_sql(asset, flagged)) is None or hit[asset] is None):
                hit[asset] = found
    del hit[origin]
    return hit


def _made_from(sources: Mapping[str, frozenset[str]], lineage: ColumnLineage) -> Columns:
    mentioned = {parent for inputs in lineage.values() for parent, _ in inputs}
    if not mentioned.issuperset(sources):
        return None
    # Warehouses and dbt disagree on the case of a name.
    flagged = {(parent, column.casefold()) for parent, columns in sources.items() for column in columns}
    return frozenset(
        column for column, inputs in lineage.items() if any((p, c.casefold()) in flagged for p, c in inputs)
    )
