"""Reads the state of a whole project from the instance, as plain records."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime

import dagster as dg

from ...records.alerts.incident import Silence
from ...records.batch import Batch
from ...report.asset import Asset, HistorySummary
from ...report.series import with_ranges
from ...report.snapshot import Snapshot
from ..alerts.enrich.locations import link_to
from ..alerts.ingest.check_events import series_and_start
from ..alerts.lineage import Lineage
from ..alerts.status import open_incidents
from ..check_step.coverage import coverage_of
from ..definitions.partitions import start_of, timeline_of
from ..definitions.project import Project
from ..store.recent import last_written
from ..store.silences import active_silences

MAX_WITH_RANGES = 10
"""The most assets whose seeded batches get expected ranges, which take about a second an asset."""
MAX_PARTITIONS = 100
MAX_RERUNS, MAX_BEFORE_RERUN = 5, 30
"""The most failing time partitions of an asset that get a chart of their own past, and the length of that past."""


def snapshot_of(
    instance: dg.DagsterInstance,
    project: Project,
    *,
    batches: int,
    for_charts: bool = False,
    only: str | None = None,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> Snapshot:
    """Reads the open incidents, and the newest `batches` of each monitored asset or of `only` one."""
    graph = Lineage(instance, project).graph
    silences = {silence.asset: silence for silence in active_silences(instance)}
    names, incidents = [only] if only else list(project.specs), open_incidents(instance, project)
    failing: dict[str, list[str]] = defaultdict(list)
    for failure in (failure for incident in incidents for failure in incident.active):
        failing[failure.asset] += [failure.latest.partition] if failure.latest.partition else []
    with_bands = list(failing)[:MAX_WITH_RANGES] if for_charts else []

    def asset(name: str) -> Asset:
        read = last_written(instance, project.key(name), None, batches) if name in project.policies else []
        if for_charts and read:
            read += _older_batches_for_charts(instance, project, name, read, failing.get(name, []), batches)
        timelines = _by_timeline(project, name, read)
        if name in with_bands:
            timelines = {line: with_ranges(past, project.policies[name]) for line, past in timelines.items()}
        return _asset(instance, project, name, timelines, silences.get(name), for_charts)

    return Snapshot(
        at=datetime.now(UTC),
        incidents=incidents,
        assets={name: asset(name) for name in progress(names)},
        graph=graph,
        observed={(p, child) for child in names for p in graph.parents[child] if p not in project.graph.parents[child]},
    )


def timelines_of(instance: dg.DagsterInstance, project: Project, asset: str, limit: int) -> dict[str, list[Batch]]:
    """Reads the newest batches, oldest first, grouped with those that they are compared with."""
    return _by_timeline(project, asset, last_written(instance, project.key(asset), None, limit))


def _older_batches_for_charts(
    instance: dg.DagsterInstance, project: Project, asset: str, read: list[Batch], failing: list[str], limit: int
) -> list[Batch]:
    """Reads more batches where the newest leave no chart: other static partitions, and an old one that was rerun."""
    key, partitions = project.key(asset), project.specs[asset].partitions_def
    if len(read) < limit or partitions is None:
        return []
    seen = {batch.partition for batch in read}
    wanted = dict.fromkeys(failing[:MAX_PARTITIONS], limit)
    if isinstance(partitions, dg.StaticPartitionsDefinition):
        keys = partitions.get_partition_keys()[:MAX_PARTITIONS]
        wanted = dict.fromkeys(keys, max(10, min(limit, 5 * limit // len(keys)))) | wanted
    for partition in list(wanted)[:MAX_RERUNS]:
        start = start_of(partitions, partition)
        if start and (timeline := timeline_of(partitions, partition)):
            wanted |= dict.fromkeys([partition, *timeline.keys_before(start, MAX_BEFORE_RERUN)], 1)
    unread = {each: count for each, count in wanted.items() if count > 1 or each not in seen}
    return [batch for each, count in unread.items() for batch in last_written(instance, key, each, count)]


def _by_timeline(project: Project, asset: str, newest: Sequence[Batch]) -> dict[str, list[Batch]]:
    timelines: dict[str, dict[datetime, Batch]] = defaultdict(dict)
    # A rerun replaces its partition, and a real batch its seed.
    for batch in sorted(newest, key=lambda batch: (batch.run_id is not None, batch.storage_id)):
        name, start = series_and_start(project, asset, batch.partition)
        timelines[name.strip("|")][start or batch.at] = batch.model_copy(update={"at": start or batch.at})
    return {name: [batches[at] for at in sorted(batches)] for name, batches in sorted(timelines.items())}


def _asset(
    instance: dg.DagsterInstance,
    project: Project,
    name: str,
    timelines: dict[str, list[Batch]],
    silence: Silence | None,
    for_charts: bool,
) -> Asset:
    spec, past = (
        project.specs[name],
        HistorySummary.of(name, timelines, project.policies.get(name) if for_charts else None),
    )
    whole = {batch.storage_id: batch for batches in timelines.values() for batch in batches}
    sections = (feature.page_section(instance, project, name) for feature in project.features)
    return Asset(
        name=name,
        group="" if spec.group_name in (None, "default") else str(spec.group_name),
        coverage=coverage_of(project, name, past.latest and whole[past.latest.storage_id]),
        checks=project.checks.get(name, ()),
        past=past,
        sections=list(filter(None, sections)),
        silence=silence,
        url=link_to(project, name, None),
        is_source=name in project.undeclared,
    )
