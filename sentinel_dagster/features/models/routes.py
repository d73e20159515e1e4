"""Works out which upstream columns reach a model, and by what path."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter

from ...records.columns import find_column
from .inputs import ModelInputs
from .records import Link

Edge = tuple[str, str]
"""An asset, and one that reads it."""


@dataclass(frozen=True)
class Route:
    """How one column reaches the model, and how sure that is."""

    link: Link
    steps: tuple[tuple[str, str | None], ...]
    """The assets from a column to the model, each with the column's name there, where that is known."""

    @property
    def path(self) -> str:
        """Writes the route as text, which names the column again wherever its name changes."""
        names = [None, *(column for _, column in self.steps)]
        return " → ".join(
            asset if column in (None, before) else f"{asset}.{column}"
            for (asset, column), before in zip(self.steps, names, strict=False)
        )

    def reached_from(self, asset: str, column: str | None, link: Link) -> "Route":
        """Extends the route by one step upstream. It is then only as sure as its weakest link."""
        return Route("assumed" if (self.link, link) == ("assumed", "lineage") else link, ((asset, column), *self.steps))


class ColumnRoutes:
    """Follows each column that the model uses up the graph: by column lineage where there is any, else by name."""

    def __init__(self, inputs: ModelInputs) -> None:
        self._inputs = inputs
        self._columns_of = cache(inputs.columns)
        self._columns: dict[Edge, dict[str, Route]] = defaultdict(dict)
        self._without_lineage: dict[Edge, Route] = {}
        """The edges that lack column lineage, so that any of their columns may reach the model under another name."""
        graph = inputs.graph.above(inputs.model)
        self._parents, self._readers = graph.parents, graph.children
        for asset in TopologicalSorter(self._readers).static_order():
            if asset == inputs.model:
                self._start()
            for reader in self._readers[asset]:
                self._trace_to_parents(asset, reader)

    def route(self, asset: str, reader: str, column: str) -> Route:
        if known := self._columns[asset, reader].get(column):
            return known
        if opaque := self._without_lineage.get((asset, reader)):
            return opaque.reached_from(asset, column, "possible")
        return Route("none", ((asset, column),))

    def _start(self) -> None:
        inputs = self._inputs
        end = Route("direct", ((inputs.model, None),))
        for parent in self._parents[inputs.model]:
            compared = [c for c in inputs.comparisons if (c.asset, c.reader) == (parent, inputs.model)]
            columns = {name for c in compared for name in c.trained[-1].columns}
            for name in columns if inputs.features is None else inputs.features:
                # A feature that the input lacks may still be found further up, by its name.
                link: Link = "direct" if find_column(name, columns) else "assumed"
                self._add(parent, inputs.model, name, end, link)
            if not compared:
                self._without_lineage[parent, inputs.model] = end

    def _trace_to_parents(self, asset: str, reader: str) -> None:
        """Passes what reaches the model from this asset on to the assets that it is made from."""
        lineage = self._inputs.lineage.get(asset, {})
        for name, route in self._columns[asset, reader].items():
            sources = lineage.get(find_column(name, lineage) or name)
            if sources is not None and all(source in self._parents for source, _ in sources):
                self._follow_lineage(asset, route, sources)
                continue
            for parent in self._parents[asset]:
                self._add(parent, asset, name, route, "assumed")
                self._without_lineage.setdefault((parent, asset), Route("possible", ((asset, None), *route.steps[1:])))
        if opaque := self._without_lineage.get((asset, reader)):
            for parent in self._parents[asset]:
                self._without_lineage.setdefault((parent, asset), opaque.reached_from(asset, None, "possible"))

    def _follow_lineage(self, asset: str, route: Route, sources: Iterable[tuple[str, str]]) -> None:
        for source, column in sources:
            if source == asset:
                continue
            # Lineage may skip assets, and then doesn't say through which of them the column came.
            for reader in [asset] if source in self._parents[asset] else self._readers[source]:
                self._add(source, reader, column, route, "lineage")

    def _add(self, asset: str, reader: str, name: str, onward: Route, link: Link) -> None:
        """Records a column's route, unless a surer one is known, under the asset's own spelling of its name."""
        column = find_column(name, self._columns_of(asset)) or name
        route, known = onward.reached_from(asset, column, link), self._columns[asset, reader].get(column)
        if known is None or (known.link == "assumed" and route.link != "assumed"):
            self._columns[asset, reader][column] = route
