"""Finds what changed just before an incident: the origin's code, or a schema upstream."""

from collections.abc import Iterator

import dagster as dg

from ....detection.checks.schema.diff import Types, changes
from ....records.alerts.graph import Graph
from ....records.alerts.incident import Incident
from ....records.wording import listed
from ...definitions.project import Project
from ...store.batches import batch_of

MAX_UPSTREAM = 20
_CODE_VERSION = "dagster/code_version"


def causes_of(incident: Incident, instance: dg.DagsterInstance, project: Project, graph: Graph) -> Iterator[str]:
    """Yields a sentence for each change between the origin's last good batch and its first bad one."""
    first = min(filter(None, (failure.storage_id for failure in incident.at_origin)), default=None)
    batches = _until(instance, project.key(incident.asset), first, 2) if first else []
    if len(batches) < 2 or batches[0].storage_id != first:
        return
    bad, good = batches
    new, old = _code_version(bad), _code_version(good)
    if new and old and new != old:
        yield f"The code version of {incident.asset} changed with this batch, from {old} to {new}."
    for asset in list(graph.upstream(incident.asset))[:MAX_UPSTREAM]:
        before, after = (_schema(instance, project.key(asset), event.storage_id) for event in (good, bad))
        if before and after and (found := changes(before, after)):
            yield f"The schema of {asset}, upstream, changed before this batch: {listed(c.clause for c in found)}."


def _until(instance: dg.DagsterInstance, key: dg.AssetKey, storage_id: int, most: int) -> list[dg.EventLogRecord]:
    earlier = dg.AssetRecordsFilter(key, before_storage_id=storage_id + 1)
    return list(instance.fetch_materializations(earlier, limit=most).records)


def _code_version(event: dg.EventLogRecord) -> str | None:
    version = ((event.asset_materialization and event.asset_materialization.tags) or {}).get(_CODE_VERSION)
    return None if version == event.run_id else version  # Dagster's stand-in, where an asset declares none.


def _schema(instance: dg.DagsterInstance, key: dg.AssetKey, storage_id: int) -> Types:
    batches = filter(None, map(batch_of, _until(instance, key, storage_id, 1)))
    return {name: column.type for batch in batches for name, column in batch.profile.columns.items()}
