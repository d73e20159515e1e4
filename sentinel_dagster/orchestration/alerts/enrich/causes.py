"""Finds what changed just before an incident: a model's code, or a schema upstream."""

from collections.abc import Iterator, Sequence

import dagster as dg

from ....detection.checks.schema.diff import Types, changes
from ....detection.stats.expectation import ADOPTED_AFTER
from ....records.alerts.graph import Graph
from ....records.alerts.incident import Failure, Incident
from ....records.finding import Severity
from ....records.settings.checks import DATA_CHECKS, check_named
from ....records.wording import listed
from ...definitions.project import Project
from ...judging.acquire import stored_batch
from ...store.batches import batch_of
from ...store.events import CODE_VERSION_TAG

MAX_UPSTREAM = 20


def causes_of(incident: Incident, instance: dg.DagsterInstance, project: Project, graph: Graph) -> Iterator[str]:
    """Yields a sentence for the deploy behind an incident, and for each change since the origin's last good batch."""
    yield from (deploys := list(_deploys(incident)))
    own = [failure for failure in incident.failures if failure.asset == incident.asset]
    first = min(filter(None, (failure.storage_id for failure in own)), default=None)
    batches = _until(instance, project.key(incident.asset), first, 2) if first else []
    if len(batches) < 2 or batches[0].storage_id != first:
        return
    bad, good = batches
    new, old = _code_version(bad), _code_version(good)
    if new and old and new != old:
        if incident.asset not in project.dbt_nodes:
            yield f"The code version of {incident.asset} changed with this batch, from {old} to {new}."
        elif not deploys and _is_untraced(own) and _has_new_code(instance, project, incident.asset, bad):
            yield f"The code of {incident.asset} changed with this batch."
    for asset in list(graph.upstream(incident.asset))[:MAX_UPSTREAM]:
        before, after = (_schema(instance, project.key(asset), event.storage_id) for event in (good, bad))
        if before and after and (found := changes(before, after)):
            yield f"The schema of {asset}, upstream, changed before this batch: {listed(c.clause for c in found)}."


def _deploys(incident: Incident) -> Iterator[str]:
    """Says whose code changed, what moved with it, and whether that will be adopted."""
    moved: dict[str, dict[str, None]] = {}
    for failure in incident.active or incident.failures:
        for deploy in filter(None, (finding.deploy for finding in failure.latest.findings)):
            moved.setdefault(deploy.model, {})[failure.asset] = None
    for model, assets in moved.items():
        below = sorted(assets.keys() - {model})
        itself = f"its own data moved{', as did' if below else ''}" if model in assets else "so did the data in"
        yield f"The code of {model} changed, and {itself}{f' {listed(below)} below it' if below else ''}."
    if incident.active and all(failure.latest.is_moderate_deploy for failure in incident.active):
        batches = ADOPTED_AFTER[Severity.MEDIUM]
        yield f"If that was meant, do nothing: it is adopted after {batches} batches, with no reminders."


def _is_untraced(failures: Sequence[Failure]) -> bool:
    """Says whether only checks failed that don't look for a deploy themselves, such as dbt's tests."""
    return not any((check := check_named(failure.check)) and check.name in DATA_CHECKS for failure in failures)


def _has_new_code(instance: dg.DagsterInstance, project: Project, asset: str, event: dg.EventLogRecord) -> bool:
    """Says whether more than the layout of a dbt model changed with a batch, or may have if it isn't judged yet."""
    code = stored_batch(instance, project, asset, event.partition_key, event).code
    return code is None or (code.change is not None and code.change.storage_id is None)


def _until(instance: dg.DagsterInstance, key: dg.AssetKey, storage_id: int, most: int) -> list[dg.EventLogRecord]:
    earlier = dg.AssetRecordsFilter(key, before_storage_id=storage_id + 1)
    return list(instance.fetch_materializations(earlier, limit=most).records)


def _code_version(event: dg.EventLogRecord) -> str | None:
    version = ((event.asset_materialization and event.asset_materialization.tags) or {}).get(CODE_VERSION_TAG)
    return None if version == event.run_id else version  # Dagster's stand-in, where an asset declares none.


def _schema(instance: dg.DagsterInstance, key: dg.AssetKey, storage_id: int) -> Types:
    batches = filter(None, map(batch_of, _until(instance, key, storage_id, 1)))
    return {name: column.type for batch in batches for name, column in batch.profile.columns.items()}
