"""Lists what is below or above an asset."""

from typing import Literal

import dagster as dg

from ...records.alerts.consumers import Consumers, ExternalConsumer
from ...records.stored import Record
from ..alerts.enrich.consumers import Catalogs
from ..alerts.lineage import Lineage
from ..definitions.project import KeyLike, Project


class Reached(Record):
    asset: str
    distance: int
    via: tuple[str, ...]
    """Its neighbours on the way back to the first asset, that of the shortest way first."""
    owners: tuple[str, ...]
    observed: bool
    """Whether it is reached only over an edge that was seen at run time, and that no definition declares."""


class Impact(Record):
    asset: str
    direction: Literal["upstream", "downstream"]
    assets: tuple[Reached, ...]
    """The assets that were reached, nearest first."""
    consumers: tuple[ExternalConsumer, ...]
    notes: tuple[str, ...]


def impact(instance: dg.DagsterInstance | None, project: Project, key: KeyLike, *, upstream: bool) -> Impact:
    """Lists the assets below or above one. Given an instance, it also follows lineage that was seen at run time."""
    asset, declared = project.name(key), project.graph
    graph = Lineage(instance, project).graph if instance else declared
    distances, known = (each.upstream(asset) if upstream else each.downstream(asset) for each in (graph, declared))
    nearer = graph.children if upstream else graph.parents
    with_root = {asset: 0, **distances}
    reached = (
        Reached(
            asset=name,
            distance=distance,
            via=tuple(sorted((n for n in nearer[name] if n != name and n in with_root), key=with_root.__getitem__)),
            owners=tuple(graph.owners.get(name, ())),
            observed=name not in known,
        )
        for name, distance in distances.items()
    )
    consumers = Consumers() if upstream else Catalogs(project).below(list(with_root))
    return Impact(
        asset=asset,
        direction="upstream" if upstream else "downstream",
        assets=tuple(reached),
        consumers=consumers.found,
        notes=consumers.gaps,
    )
