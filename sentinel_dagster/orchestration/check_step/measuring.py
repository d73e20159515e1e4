"""How a check step gets its batches, and the tables of those that have to be measured."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse, islice
from typing import Any, Literal

import dagster as dg

from ...profiling.sql.deadlines import NoAnswer
from ...records.errors import TryLater, safe_cause
from ...records.profile import NotScanned, Profile
from ...records.settings.checks import PROFILE_CHECKS
from ...records.settings.policy import Policy
from ...records.unmeasured import failed_measurement, unmeasured
from ..capture.io_managers import is_captured, seconds_in_step
from ..capture.stored.locating import locate_source
from ..capture.stored.location import Location
from ..capture.stored.reader import Reading, TableReader
from ..capture.stored.related import RelatedTables
from ..definitions.partitions import partitions_in_run
from ..definitions.policies import is_table_type, output_type
from ..definitions.project import Project
from ..definitions.runs import is_automated, is_range
from ..guard import guarded
from ..judging.acquire import Acquired, Measurement, acquire
from ..store.backups import backed_up_id
from ..store.events import PROFILE, in_partition, metadata_of, newest_first
from ..store.materializations import latest_partition, own_or_latest, written_since
from ..store.recent import measuring_policy
from ..store.reported import common_count, is_reused, reported_profile
from ..workers import within_patience
from .table_location import CATCH_UP_TAG, is_read_in_place, location_of

BYPASSED = (
    "The table wasn't measured when it was written: that was before monitor(), or the run didn't use the monitored "
    "definitions' resources."
)
RUN_TOTAL = "The run reported one count for all of its partitions, which says nothing of any one."


def start_acquiring(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, checks: Sequence[str], reader: TableReader
) -> Callable[[], list[Acquired]]:
    """Finds the batches that a step is to judge, and queues the reading of their tables. The result waits for that."""
    ready, unread = [], defaultdict[Location | None, list[Acquired]](list)
    policy = project.policies[asset]
    for each in _batches(context, project, asset, checks):
        event = each.materialization
        is_fresh = event is not None and event.run_id == context.run.run_id
        has_profile = event is not None and PROFILE in metadata_of(event)
        if (
            set(checks).isdisjoint(PROFILE_CHECKS)
            or (event and is_reused(event) and each.stored.findings)
            or (has_profile and is_fresh)
        ):
            ready.append(each)
        elif has_profile and policy.source is None and policy.table is None:
            ready.append(replace(each, measurement=Measurement(each.stored.profile)))  # To be judged anew.
        else:
            unread[location_of(project, asset, event)].append(each)

    # The partitions of one table are read in one pass, and those of a policy's `source` one by one.
    groups = [(None, [each]) for each in unread.pop(None, ())] if policy.source is not None else []
    waits = [_start(context, project, asset, batches, where, reader) for where, batches in (*groups, *unread.items())]
    return lambda: [*ready, *(each for wait in waits for each in wait())]


def start_source(
    context: dg.AssetCheckExecutionContext, project: Project, source: str, build: dg.EventLogRecord, reader: TableReader
) -> Callable[[], list[Acquired]]:
    """Queues the reading of a dbt source as a new batch."""
    location = locate_source(project, source, build) if project.policies[source].source is None else None
    if location is None and project.policies[source].source is None:
        return lambda: []
    return _start(
        context, project, source, [acquire(context.instance, project, source, None, None)], location, reader, build
    )


def _start(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    batches: Sequence[Acquired],
    location: Location | None,
    reader: TableReader,
    build: dg.EventLogRecord | None = None,
) -> Callable[[], list[Acquired]]:
    """Queues the reading of batches whose rows lie in one place, or in none that is known."""
    partitions = [each.stored.partition for each in batches]
    wait: Callable[[], Reading] = partial(Reading, {})
    if location:
        must_scan, build = _must_scan(context, project, asset, batches), build or batches[0].materialization
        wait = reader.start(asset, location, partitions, must_scan=must_scan, build=build)
    elif project.policies[asset].source is not None:
        wait = reader.start_source(asset, partitions[0], must_scan=_must_scan(context, project, asset, batches))
    if location and location.is_optional:
        wait = partial(_if_allowed, wait, partitions, project.policies[asset])
    return lambda: list(_measured(context, project, asset, batches, wait, reader.related))


def _if_allowed(wait: Callable[[], Reading], partitions: Sequence[str | None], policy: Policy) -> Reading:
    """Waits for a table that nobody asked us to read. If it can't be, a note says why, and no check warns."""
    try:
        return wait()
    except Exception as error:
        note = f"Its table could not be read. {safe_cause(error, policy)}."
        profile = Profile(scan="schema", notes=(note,), not_scanned=NotScanned(reason=note))
        return Reading(dict.fromkeys(partitions, profile))


def _batches(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, checks: Sequence[str]
) -> list[Acquired]:
    """Gives the batches of the run's partitions or, in a catch-up run, those that still lack one of these checks."""
    instance, spec = context.instance, project.specs[asset]
    if since := context.run.tags.get(CATCH_UP_TAG):
        events = written_since(instance, spec.key, float(since))
        batches = (acquire(instance, project, asset, event.partition_key, event) for event in events)
        return [each for each in batches if not all(map(each.is_judged, checks))]
    partitions: Sequence[str | None] = partitions_in_run(context, spec) or [latest_partition(instance, spec)]
    if is_read_in_place(project, asset):
        # The table is written outside Dagster, so each reading of it is a batch.
        return [acquire(instance, project, asset, partition, None) for partition in partitions]
    return [
        acquire(instance, project, asset, p, own_or_latest(instance, context.run.run_id, spec.key, p))
        for p in partitions
    ]


def _must_scan(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, batches: Sequence[Acquired]
) -> bool:
    """Says whether even a large table that was scanned today is scanned, since it blocks or a person asked."""
    is_written = any(each.materialization and each.materialization.run_id == context.run.run_id for each in batches)
    is_asked = not is_written and any(key.asset_key == project.key(asset) for key in context.selected_asset_check_keys)
    is_asked = is_asked and CATCH_UP_TAG not in context.run.tags and not is_automated(context.run)
    return is_asked or any(map(project.policies[asset].blocks, project.checks[asset]))


def _measured(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    batches: Sequence[Acquired],
    wait: Callable[[], Reading],
    related: RelatedTables,
) -> Iterator[Acquired]:
    """Waits for a reading, and adds its measurement to each of the batches."""
    policy, reading = project.policies[asset], Reading({})
    postponed: Literal["unchecked", "unknown"] | None = None
    with guarded(context.log, f"measure {asset}", policy) as shared:
        try:
            reading = wait()
        except TryLater as error:
            # A lock or a short outage warns only once a catch-up run meets it too. A silent server has had its time.
            has_lasted = error.was_tried and (isinstance(error, NoAnswer) or CATCH_UP_TAG in context.run.tags)
            postponed = "unknown" if has_lasted else "unchecked"
            raise
    is_total = _reports_total(batches)
    for each in batches:
        batch, event = each.stored, each.materialization
        known = Profile(columns=batch.profile.columns, notes=(RUN_TOTAL,)) if is_total else batch.profile
        profile, seconds = reading.profiles.get(batch.partition), batch.profile.seconds
        with guarded(context.log, f"measure {asset}", policy) as attempt:
            seconds = seconds or _run_time(context, project, asset, event)
            profile = profile or _read_table(context, project, asset, batch.partition, event)
            profile = profile and related.compared(asset, profile, event, batch.profile)
        if cause := shared.cause or attempt.cause:
            profile = failed_measurement(cause)
        elif profile and profile.scan == "schema" and not is_total:
            profile = _with_reported_rows(profile, event)
        elif profile and profile.rows == 0 and batch.partition and event is None and asset in project.definitions:
            profile = None  # Execute was pressed for a partition that has yet to be built.
        profile = (profile or known).model_copy(update={"seconds": seconds})
        yield replace(each, measurement=Measurement(profile, reading.revisit, reading.policy, postponed))


def _with_reported_rows(profile: Profile, event: dg.EventLogRecord | None) -> Profile:
    """Adds the row count that the asset reported to the profile of a table that we did not scan."""
    reported = reported_profile(event) if event else None
    if reported is None or reported.rows is None:
        return profile
    columns = profile.columns or reported.columns
    return profile.model_copy(update={"rows": reported.rows, "columns": columns, "scan": "counts"})


def _reports_total(batches: Sequence[Acquired]) -> bool:
    """Says whether the batches' row count is their run's total, which Dagster copies to each of its partitions."""
    events = [each.materialization for each in batches]
    counts = {(event.run_id, common_count(event)) if event else (None, None) for event in events}
    return len(events) > 1 and len(counts) == 1 and counts.pop()[1] == batches[0].stored.profile.rows is not None


def _read_table(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    partition: str | None,
    event: dg.EventLogRecord | None,
) -> Profile | None:
    """Measures a table that has no location: from an observation, or through its IO manager."""
    key = project.key(asset)
    if asset not in project.definitions:
        observations = newest_first(context.instance.fetch_observations, in_partition(key, partition), 10)
        reports = map(reported_profile, islice(filterfalse(backed_up_id, observations), 10))
        return None if event else next(filter(None, reports), None)
    annotation = output_type(project.definitions[asset], key)
    if event is None or annotation in (None, type(None)) or not project.has_table_checks(asset):
        return None
    if not is_captured(project, asset):
        return within_patience(0, lambda: _load(context, project, asset, partition))
    promised = isinstance(annotation, type) and is_table_type(annotation)
    return unmeasured(BYPASSED) if promised and reported_profile(event) is None else None


def _load(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
) -> Profile | None:
    """Loads and measures a table whose IO manager is bound to the asset, so that we could not stand in for it."""
    from ...profiling import is_table, profile

    key = project.key(asset)
    (bound,) = dg.with_resources([project.definitions[asset]], project.resources)
    config: Any = context.run.run_config.get("resources", {})
    with dg.AssetValueLoader({key: bound}, context.instance) as loader:
        table = loader.load_asset_value(
            key,
            python_type=output_type(bound, key),
            partition_key=partition,
            resource_config={name: entry for name, entry in config.items() if name in bound.resource_defs},
        )
        policy = measuring_policy(context.instance, project.specs[asset], project.policies[asset])
        return profile(table, policy=policy) if is_table(table) else None


def _run_time(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, event: dg.EventLogRecord | None
) -> float | None:
    """Gives the seconds that the asset's step took, or None if it made many assets or partitions."""
    step_key = event.event_log_entry.step_key if event else None
    if not (event and step_key and asset in project.definitions) or len(project.definitions[asset].keys) > 1:
        return None
    if event.partition_key and is_range(context.instance.get_run_by_id(event.run_id)):
        return None
    return seconds_in_step(context.instance, event.run_id, step_key, event.timestamp)
