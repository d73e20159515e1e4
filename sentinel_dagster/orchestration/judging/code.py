"""Notes in each batch which code built it. That takes the definitions and the last batch, and reads no event."""

from collections.abc import Sequence

import dagster as dg

from ...records.batch import Batch
from ...records.code import Code, CodeChange
from ...sql_lineage.fingerprints import fingerprint, outline, touched_columns
from ...sql_lineage.model import digest
from ..definitions.project import Project
from ..store.events import CODE_VERSION_TAG

MAX_INCLUDED = 20
"""The most ephemeral or unmonitored models above a model, nearest first, whose code counts as part of its own."""


def has_code(project: Project, asset: str) -> bool:
    """Says whether we can tell when an asset's code changes. A seed holds data, whoever deploys it."""
    if asset not in project.definitions or asset not in project.checks:
        return False
    node = project.dbt_nodes.get(asset)
    if node and not node.is_source:
        return node.properties["resource_type"] in ("model", "snapshot")
    return project.specs[asset].code_version is not None


def code_of(project: Project, asset: str, history: Sequence[Batch], event: dg.EventLogRecord | None) -> Code | None:
    """Gives the code of a batch that follows these, with its latest change. Gives None where that is unknown."""
    if not has_code(project, asset):
        return None
    last = next((batch for batch in reversed(history) if batch.code), None)
    before = last.code if last else None
    if last and before and before.change and before.change.storage_id is None:
        before = before.model_copy(update={"change": before.change.model_copy(update={"storage_id": last.storage_id})})
    version = project.specs[asset].code_version
    tags = (event and event.asset_materialization and event.asset_materialization.tags) or {}
    if version and tags.get(CODE_VERSION_TAG, version) != version:
        return before  # The batch was built before the deploy, and is only judged after it.

    node = project.dbt_nodes.get(asset)
    if node is None or node.is_source:
        now = Code(fingerprint=digest(version))
        return before if before and before.is_same(now) else now.model_copy(update={"change": before and CodeChange()})
    included = {each: fingerprint(node.manifest, each) for each in included_models(project, asset)}
    now = Code(fingerprint=fingerprint(node.manifest, node.unique_id), included=included)
    if before and before.is_same(now):
        return before.model_copy(update={"included": included})
    query = project.sql.of(asset).query(node.unique_id)
    shape = outline(query, node.config)
    change = before and CodeChange(
        columns=touched_columns(before.outline, shape, query),
        included=now.changed_models(before)[-1] if now.fingerprint == before.fingerprint else None,
    )
    return now.model_copy(update={"outline": shape, "change": change})


def included_models(project: Project, asset: str) -> list[str]:
    """Lists the unique ids of the models above an asset that have no batches, up to the nearest that do."""
    node = project.dbt_nodes[asset]
    nodes, found = node.manifest["nodes"], [node.unique_id]
    for each in found:
        for parent in (nodes.get(each) or {}).get("depends_on", {}).get("nodes", ()):
            is_model = (nodes.get(parent) or {}).get("resource_type") == "model"
            if is_model and parent not in found and project.sql.asset(parent) not in project.checks:
                found.append(parent)
        if len(found) > MAX_INCLUDED:
            break
    return found[1 : MAX_INCLUDED + 1]
