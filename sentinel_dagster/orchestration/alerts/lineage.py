"""Follows the project's lineage downstream, by asset and by partition."""

from collections.abc import Mapping
from functools import cache, cached_property

import dagster as dg

from ...incidents.correlation import Partitions
from ...incidents.propagation import partitions_reached
from ...records.alerts.graph import Graph
from ..definitions.project import Project
from ..internals import partitions_below


class Lineage:
    """The lineage as one tick sees it. It queries the instance only when it is used, and remembers the answers."""

    def __init__(self, instance: dg.DagsterInstance, project: Project) -> None:
        self._instance = instance
        self._project = project
        self.reach = cache(self._reach)
        self._step = cache(self._cross)

    @cached_property
    def graph(self) -> Graph:
        """The declared asset graph, plus the dependencies that were observed at run time."""
        specs, declared = self._project.specs, self._project.graph
        edges = (edge for feature in self._project.features for edge in feature.observed_edges(self._instance))
        observed = [edge for edge in edges if all(asset in specs for asset in edge)]
        return declared.with_edges(observed) if observed else declared

    def _reach(self, asset: str, partitions: Partitions) -> Mapping[str, Partitions]:
        return partitions_reached(self.graph, asset, partitions, self._step)

    def _cross(self, parent: str, child: str, partitions: frozenset[str]) -> Partitions:
        above, below = self._project.specs.get(parent), self._project.specs.get(child)
        if not (above and below and above.partitions_def and below.partitions_def):
            return None
        try:
            return frozenset(partitions_below(self._instance, above, below, partitions))
        except Exception:  # A user's own mapping may raise anything, or lead only upstream. Then all is at risk.
            return None
