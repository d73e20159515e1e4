"""Follows the project's lineage downstream, by asset and by partition."""

from collections.abc import Mapping
from functools import cache, cached_property

import dagster as dg

from ...incidents.correlation import Partitions
from ...incidents.faults import Columns
from ...incidents.propagation import columns_hit, partitions_reached
from ...records.alerts.graph import Graph
from ..definitions.project import Project
from ..internals import partitions_below


class Lineage:
    """The lineage as one tick sees it. It queries the instance only when it is used, and remembers the answers."""

    def __init__(self, instance: dg.DagsterInstance, project: Project) -> None:
        self._instance = instance
        self._project = project
        self.reach = cache(self._reach)
        self.column_reach = cache(self._column_reach)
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

    def _column_reach(self, asset: str, columns: frozenset[str]) -> Mapping[str, Columns]:
        # Dagster's own column lineage doesn't tell of filters and joins, so only the SQL can rule a symptom out.
        return columns_hit(self.graph, asset, columns, {}, self._project.sql.hit)

    def _cross(self, parent: str, child: str, partitions: frozenset[str]) -> Partitions:
        above, below = self._project.specs.get(parent), self._project.specs.get(child)
        if not (above and below and above.partitions_def and below.partitions_def):
            return None
        try:
            return frozenset(partitions_below(self._instance, above, below, partitions))
        except Exception:  # A user's own mapping may raise anything, or lead only upstream. Then all is at risk.
            return None
