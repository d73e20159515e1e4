"""Finds the assets, partitions and columns that an incident puts at risk."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from ....incidents.correlation import Partitions, kind_of
from ....incidents.faults import Columns, columns_of
from ....incidents.message import Link, cut
from ....incidents.propagation import columns_hit, parents_first
from ....records.alerts.graph import Graph
from ....records.alerts.incident import Incident
from ....records.alerts.notification import AtRisk
from ...definitions.project import Project
from ...store.column_lineage import column_lineage
from ..lineage import Lineage
from .locations import Deployment

MAX_AT_RISK = 1000
MAX_LOOKUPS = 100
"""The most assets, nearest first, for which we look up what they consumed and which of their columns are hit."""
_MAX_PARTITIONS = 20
_INPUT_POINTER = "dagster/input_event_pointer/"


def impact_of(
    incident: Incident,
    *,
    instance: dg.DagsterInstance,
    project: Project,
    lineage: Lineage,
    deployment: Deployment | None,
    link: Link,
) -> dict[str, Any]:
    """Gives the notification's fields for the assets at risk, and for those that use no flagged column."""
    origin = incident.asset
    partitions = lineage.reach(origin, frozenset(incident.partitions) or None)
    columns = _columns(incident, instance, project, lineage.graph)
    consumed = _consumed(incident, instance, project, lineage.graph, partitions)
    graph, locations = _widened(lineage.graph, deployment, project)
    declared = _widened(project.graph, deployment, project)[0].downstream(origin)

    failing = {failure.asset for failure in incident.failures}
    below = graph.downstream(origin)
    safe = {
        asset for asset in below if asset not in failing and frozenset() in (columns.get(asset), partitions.get(asset))
    }
    at_risk = [
        AtRisk(
            asset=asset,
            distance=distance,
            owners=tuple(graph.owners.get(asset, ())),
            **cut("partitions", sorted(partitions.get(asset) or ()), _MAX_PARTITIONS),
            consumed=consumed.get(asset),
            columns=tuple(sorted(columns.get(asset) or ())),
            observed=asset not in declared,
            location=locations.get(asset),
            url=link(asset, None),
        )
        for asset, distance in below.items()
        if asset not in safe
    ]
    unaffected = [asset for asset in below if asset in safe and columns.get(asset) == frozenset()]
    return {**cut("at_risk", at_risk, MAX_AT_RISK), **cut("unaffected", unaffected, MAX_AT_RISK)}


def _widened(graph: Graph, deployment: Deployment | None, project: Project) -> tuple[Graph, Mapping[str, str]]:
    """Adds the assets of other code locations to the graph, and gives the location of each."""
    if deployment is None:
        return graph, {}
    elsewhere = {asset: name for asset, name in deployment.locations.items() if asset not in project.definitions}
    edges = ((parent, child) for child in elsewhere for parent in deployment.graph.parents[child])
    return Graph(graph.with_edges(edges).parents, {**graph.owners, **deployment.graph.owners}), elsewhere


def _columns(incident: Incident, instance: dg.DagsterInstance, project: Project, graph: Graph) -> dict[str, Columns]:
    own = [failure for failure in incident.failures if failure.asset == incident.asset]
    faults = [columns_of(finding) for f in own for batch in (f.worst, f.latest) for finding in batch.findings]
    if not faults or None in faults:  # Something is wrong with whole rows, or shows only in other assets.
        return {}
    flagged = frozenset[str]().union(*filter(None, faults))
    nearest = list(graph.downstream(incident.asset))[:MAX_LOOKUPS]
    reported = column_lineage(nearest, instance, project)
    return columns_hit(graph, incident.asset, flagged, reported, project.sql.hit)


def _consumed(
    incident: Incident,
    instance: dg.DagsterInstance,
    project: Project,
    graph: Graph,
    partitions: Mapping[str, Partitions],
) -> dict[str, bool]:
    """Says for each asset downstream whether it has read the bad batch. An asset is left out where that is unknown."""
    firsts = [f.storage_id for f in incident.at_origin if f.storage_id and not f.origin and kind_of(f) == "data"]
    if not firsts or incident.asset not in project.definitions:  # An external table changed before it was seen to.
        return {}
    tainted = {incident.asset: min(firsts)}
    consumed = {incident.asset: True}
    lookups = 0
    for asset in parents_first(graph, incident.asset):
        parents = [parent for parent in graph.parents[asset] if parent in partitions or parent == incident.asset]
        sources = {project.key(parent): tainted[parent] for parent in parents if parent in tainted}
        lookups += bool(sources)
        if asset not in project.definitions or (sources and lookups > MAX_LOOKUPS):
            continue
        if sources and (first := _first_reader(instance, project.key(asset), partitions[asset], sources)):
            tainted[asset], consumed[asset] = first, True
        elif all(parent in consumed or parent == asset for parent in parents):
            consumed[asset] = False
    return consumed


def _first_reader(
    instance: dg.DagsterInstance, key: dg.AssetKey, partitions: Partitions, sources: Mapping[dg.AssetKey, int]
) -> int | None:
    """Gives the storage id of the asset's first materialization that read one of the bad batches, or a later one."""
    if partitions == frozenset():
        return None
    keys = sorted(partitions)[-MAX_AT_RISK:] if partitions else None
    later = dg.AssetRecordsFilter(key, asset_partitions=keys, after_storage_id=min(sources.values()))
    for event in instance.fetch_materializations(later, limit=5, ascending=True).records:
        tags = (event.asset_materialization and event.asset_materialization.tags) or {}
        for parent, bad in sources.items():
            # A step that began before the bad batch and ended after it points at the batch that it did read.
            pointer = tags.get(_INPUT_POINTER + parent.to_user_string(), "")
            if (int(pointer) if pointer.isdigit() else event.storage_id) >= bad:
                return event.storage_id
    return None
