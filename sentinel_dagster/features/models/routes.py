"""Which upstream columns reach a model, and by what path."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from graphlib import TopologicalSorter

from ...records.verdict import Link
from .inputs import ModelInputs

Edge = tuple[str, str]
"""An asset, and one that reads it."""


@dataclass(frozen=True)
class Route:
    link: Link
    steps: tuple[tuple[str, str | None], ...]
    """The assets from a column to the model, each with the column's name there, where that is known."""

    @property
    def path(self) -> str:
        """Names the column again wherever its name changes."""
        names = [None, *(column for _, column in self.steps)]
        return " → ".join(
            asset if column in (None, before) else f"{asset}.{column}"
            for (asset, column), before in zip(self.steps, names, strict=False)
        )

    def reached_from(self, asset: str, column: str | None, link: Link) -> "Route":
        """One step longer. A route is only as sure as its weakest link."""
        return Route("assumed" if (self.link, link) == ("assumed", "lineage") else link, ((asset, column), *self.steps))


class ColumnRoutes:
    """Follows each column that the model uses up the graph: by column lineage where there is any, else by name."""

    def __init__(self, inputs: ModelInputs) -> None:
        self._inputs = inputs
        self._columns: dict[Edge, dict[str, Route]] = defaultdict(dict)
        self._opaque: dict[Edge, Route] = {}
        """The edges over which any column may reach the model, under another name."""
        self._assets = {inputs.model, *inputs.graph.upstream(inputs.model)}
        readers = {asset: self._readers(asset) for asset in sorted(self._assets)}
        for asset in TopologicalSorter(readers).static_order():
            if asset == inputs.model:
                self._start()
            for reader in readers[asset]:
                self._climb(asset, reader)

    def route(self, asset: str, reader: str, column: str) -> Route:
        if known := self._columns[asset, reader].get(column):
            return known
        if opaque := self._opaque.get((asset, reader)):
            return opaque.reached_from(asset, column, "possible")
        return Route("none", ((asset, column),))

    def _start(self) -> None:
        inputs = self._inputs
        end = Route("direct", ((inputs.model, None),))
        for parent in self._parents(inputs.model):
            compared = [c for c in inputs.comparisons if (c.asset, c.reader) == (parent, inputs.model)]
            columns = {name for c in compared for name in c.trained[-1].columns}
            for name in columns if inputs.features is None else inputs.features:
                # A feature that the input lacks may still be found further up, by its name.
                link: Link = "direct" if name in columns else "assumed"
                self._add(parent, inputs.model, name, end.reached_from(parent, name, link))
            if not compared:
                self._opaque[parent, inputs.model] = end

    def _climb(self, asset: str, reader: str) -> None:
        """Pass what reaches the model from this asset on to the assets that it is made from."""
        for name, route in self._columns[asset, reader].items():
            sources = self._inputs.lineage.get(asset, {}).get(name)
            if sources is not None and all(source in self._assets for source, _ in sources):
                self._follow_lineage(asset, route, sources)
                continue
            for parent in self._parents(asset):
                self._add(parent, asset, name, route.reached_from(parent, name, "assumed"))
                self._opaque.setdefault((parent, asset), Route("possible", ((asset, None), *route.steps[1:])))
        if opaque := self._opaque.get((asset, reader)):
            for parent in self._parents(asset):
                self._opaque.setdefault((parent, asset), opaque.reached_from(asset, None, "possible"))

    def _follow_lineage(self, asset: str, route: Route, sources: Iterable[tuple[str, str]]) -> None:
        for source, column in sources:
            if source == asset:
                continue
            # Lineage may skip assets, and then doesn't say through which of them the column came.
            for reader in [asset] if source in self._parents(asset) else self._readers(source):
                for name in self._spellings(source, column):
                    self._add(source, reader, name, route.reached_from(source, name, "lineage"))

    def _spellings(self, asset: str, column: str) -> set[str]:
        """SQL parsers fold the case of the names in column lineage."""
        known = {name for c in self._inputs.comparisons if c.asset == asset for name in c.trained[-1].columns}
        return {column} if column in known else {column, *(name for name in known if name.lower() == column.lower())}

    def _add(self, asset: str, reader: str, column: str, route: Route) -> None:
        known = self._columns[asset, reader].get(column)
        if known is None or (known.link == "assumed" and route.link != "assumed"):
            self._columns[asset, reader][column] = route

    def _parents(self, asset: str) -> list[str]:
        return [parent for parent in self._inputs.graph.parents.get(asset, ()) if parent != asset]

    def _readers(self, asset: str) -> list[str]:
        return [
            child for child in self._inputs.graph.children.get(asset, ()) if child in self._assets and child != asset
        ]
