"""Reads the state of a whole project from the instance, as plain records."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import inf

import dagster as dg

from ...incidents.message import reminder_of
from ...records.batch import Batch
from ...report.asset import Asset
from ...report.history import HistorySummary
from ...report.series import with_ranges
from ...report.snapshot import Snapshot
from ..alerts.enrich.compose import Composer
from ..alerts.enrich.locations import home_page, link_to
from ..alerts.ingest.check_events import series_and_start
from ..alerts.lineage import Lineage
from ..alerts.status import current_state
from ..check_step.coverage import coverage_of
from ..definitions.partitions import start_of, static_parts, timeline_of
from ..definitions.project import Project
from ..store.failed_runs import failed_runs
from ..store.materializations import written_partitions
from ..store.recent import last_written
from ..store.sensor_state import SensorState
from ..store.silences import active_silences
from ..store.spending import recent_spending

RECENT_BATCHES, RECENT_PARTITIONS = 10, 60
"""The number of batches that tell how an asset stands, without and with partitions."""
MAX_IN_FULL = 20
"""The most incidents whose cause and impact are looked up, which can take a hundred queries each."""
MAX_WITH_RANGES = 10
"""The most assets whose seeded batches get expected ranges, which take about a second an asset."""
MAX_PARTITIONS = 100
"""The most partitions of an asset that are read one by one."""
MAX_RERUNS, MAX_BEFORE_RERUN = 5, 30
"""The most failing time partitions of an asset that get a chart of their own past, and the length of that past."""


def snapshot_of(
    instance: dg.DagsterInstance,
    project: Project,
    *,
    batches: int = RECENT_PARTITIONS,
    for_charts: bool = False,
    only: str | None = None,
    state: SensorState | None = None,
    in_full: int = MAX_IN_FULL,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
) -> Snapshot:
    """Reads the open incidents, and how each asset or `only` one stands. Charts show the newest `batches`."""
    lineage, now = Lineage(instance, project), datetime.now(UTC)
    graph, state = lineage.graph, state or current_state(instance, project)[0]
    names, incidents = [only] if only else list(project.specs), state.worst_first()
    silences = {silence.asset: silence for silence in active_silences(instance)}
    crashes = failed_runs(instance, {name: project.key(name) for name in names if name in project.policies})
    failing: dict[str, list[str]] = defaultdict(list)
    for failure in (failure for incident in incidents for failure in incident.active):
        failing[failure.asset] += [failure.latest.partition] if failure.latest.partition else []
    with_bands, flagged = list(failing)[:MAX_WITH_RANGES], _flagged(state)
    named = {(incident.asset, partition) for incident in incidents for partition in incident.partitions}

    def asset(name: str) -> Asset:
        limit = RECENT_PARTITIONS if project.specs[name].partitions_def else RECENT_BATCHES
        key = project.key(name)
        recent = last_written(instance, key, None, limit) if name in project.policies else []
        others = _other_timelines(instance, project, name, recent) if len(recent) == limit else {}
        older = (b for each in list(others.values())[:MAX_PARTITIONS] for b in last_written(instance, key, each, 1))
        found = _asset(
            instance, project, name, _by_timeline(project, name, [*recent, *older]), list(others)[MAX_PARTITIONS:]
        )
        past, told = found.past, {anomaly.partition for anomaly in found.past.anomalies}
        if for_charts and recent:
            read = recent if batches == limit else last_written(instance, key, None, batches)
            read += _older_batches_for_charts(instance, project, name, read, failing.get(name, []), batches)
            drawn, policy = _by_timeline(project, name, read), project.policies[name]
            if name in with_bands:
                drawn = {line: with_ranges(each, policy) for line, each in drawn.items()}
            past = past.with_charts(drawn, policy)
        unmended = {**flagged.get(name, {}), **past.flagged}
        return replace(
            found,
            past=past,
            silence=silences.get(name),
            failed_runs=crashes.get(name, ()),
            flagged={at: why for at, why in unmended.items() if at not in told and (name, at) not in named},
        )

    snapshot = Snapshot(
        at=now,
        incidents=incidents,
        assets={name: asset(name) for name in progress(names)},
        graph=graph,
        observed={(p, child) for child in names for p in graph.parents[child] if p not in project.graph.parents[child]},
        spending=[spent.sentence(when) for when, spent in recent_spending(instance, project).items()],
        home=home_page(project.settings.webserver_url),
    )
    composer = Composer(instance, project, lineage, now, alone=lambda: True)
    wanted = snapshot.incidents_of(only) if only else snapshot.worst_first
    return replace(snapshot, alerts={each.id: composer.compose([reminder_of(each, now)]) for each in wanted[:in_full]})


def timelines_of(instance: dg.DagsterInstance, project: Project, asset: str, limit: int) -> dict[str, list[Batch]]:
    """Reads the newest batches, oldest first, grouped with those that they are compared with."""
    return _by_timeline(project, asset, last_written(instance, project.key(asset), None, limit))


def _flagged(state: SensorState) -> dict[str, dict[str, str]]:
    """Gives each asset's partitions that the sensor knows to be flagged, with the finding where it has kept that."""
    flagged: dict[str, dict[str, str]] = defaultdict(dict)
    for failure in (failure for incident in state.incidents.values() for failure in incident.failures):
        if failure.ending != "removed" and not failure.latest.unmeasured:
            for partition in failure.flagged:
                kept = (each for each in (failure.worst, failure.latest) if each.partition == partition)
                finding = next((each.findings[0].message for each in kept), "")
                flagged[failure.asset][partition] = flagged[failure.asset].get(partition) or finding
    return flagged


def _other_timelines(
    instance: dg.DagsterInstance, project: Project, asset: str, recent: Sequence[Batch]
) -> dict[str, str]:
    """Gives the newest partition of each timeline that was written, where that is not among the `recent` batches."""
    key, partitions = project.key(asset), project.specs[asset].partitions_def
    if partitions is None:
        return {}
    declared = static_parts(partitions)
    written = written_partitions(instance, key) if asset in project.definitions else declared
    newest: dict[str, tuple[float, str]] = {}
    for partition in written:
        name, start = series_and_start(project, asset, partition)
        if start or declared:
            newest[name] = max(newest.get(name, (-inf, "")), (start.timestamp() if start else 0, partition))
    read = {batch.partition for batch in recent}
    return {name: partition for name, (_, partition) in sorted(newest.items()) if partition not in read}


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
    unread: Collection[str],
) -> Asset:
    spec, past = project.specs[name], HistorySummary.of(name, timelines)
    whole = {batch.storage_id: batch for batches in timelines.values() for batch in batches}
    sections = (feature.page_section(instance, project, name) for feature in project.features)
    return Asset(
        name=name,
        group="" if spec.group_name in (None, "default") else str(spec.group_name),
        coverage=coverage_of(project, name, past.latest and whole[past.latest.storage_id]),
        checks=project.checks.get(name, ()),
        past=past,
        timelines=sorted({*static_parts(spec.partitions_def)} - {*unread}),
        sections=list(filter(None, sections)),
        url=link_to(project, name, None),
        is_source=name in project.undeclared,
    )
