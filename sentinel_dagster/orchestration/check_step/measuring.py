"""Gives a check step its batches, and measures those whose materialization holds no profile."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import dagster as dg

from ...records.profile import Profile
from ...records.settings.checks import PROFILE_CHECKS
from ..capture.io_managers import failed_measurement, is_captured, seconds_in_step, unmeasured
from ..capture.stored.locating import locate, possible_connectors
from ..capture.stored.location import Location
from ..capture.stored.reader import Reading, TableReader
from ..definitions.partitions import is_range
from ..definitions.policies import is_table_type, output_type
from ..definitions.project import Project
from ..guard import guarded
from ..store.events import PROFILE, in_partition, metadata_of, newest_first
from ..store.recent import measuring_policy
from ..store.reported import common_count, is_reused, reported_profile
from .subject import Subject
from .written import own_or_latest, stored_batch

BYPASSED = (
    "The table wasn't measured when it was written: that was before monitor(), or the run didn't use the monitored "
    "definitions' resources."
)
RUN_TOTAL = "The run reported one count for all of its partitions, which says nothing of any one."


def subjects_of(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    partitions: Sequence[str | None],
    checks: Sequence[str],
    reader: TableReader,
) -> list[Subject]:
    """Gives the batches to judge, as yet without history. Nothing is measured unless a check needs the profile."""
    subjects = []
    by_location: dict[Location | None, list[Subject]] = defaultdict(list)
    for partition in partitions:
        event = own_or_latest(context, project.key(asset), partition)
        batch = stored_batch(context.instance, project, asset, partition, event)
        reused = event is not None and is_reused(event) and bool(batch.findings)
        subject = Subject(
            context=context,
            project=project,
            asset=asset,
            checks=checks,
            batch=batch,
            materialization=event,
            reused=reused,
        )
        if reused or set(checks).isdisjoint(PROFILE_CHECKS) or _profile_stands(context, subject):
            subjects.append(subject)
        else:
            by_location[_location(project, asset, event)].append(subject)
    for location, together in by_location.items():
        subjects += _measured(context, together, location, reader)
    return subjects


def may_read_table(project: Project, asset: str, event: dg.EventLogRecord | None = None) -> bool:
    """Says whether a check step may have to read the asset's table: for this materialization, or for any."""
    if project.policies[asset].source is not None:
        return True
    if _location(project, asset, event) if event else possible_connectors(project, asset):
        return True
    if asset not in project.definitions or not project.has_table_checks(asset):
        return False
    returns = output_type(project.definitions[asset], project.key(asset)) not in (None, type(None))
    return returns and not is_captured(project, asset)


def _profile_stands(context: dg.AssetCheckExecutionContext, subject: Subject) -> bool:
    """A table that the policy points at is read anew, since it may have changed, unless this very run attached it."""
    event, policy = subject.materialization, subject.policy
    if event is None or PROFILE not in metadata_of(event):
        return False
    return (policy.source is None and policy.table is None) or event.run_id == context.run.run_id


def _location(project: Project, asset: str, event: dg.EventLogRecord | None) -> Location | None:
    """None for an asset that has yet to write its table."""
    policy = project.policies[asset]
    if policy.source is not None or not project.has_table_checks(asset):
        return None
    is_written = event or asset not in project.definitions or policy.table is not None
    return locate(project, asset, event) if is_written else None


def _measured(
    context: dg.AssetCheckExecutionContext, subjects: Sequence[Subject], location: Location | None, reader: TableReader
) -> Iterator[Subject]:
    """Measures batches whose rows lie in one place, or in none that is known."""
    project, asset, reading = subjects[0].project, subjects[0].asset, Reading({})
    with guarded(context.log, f"measure {asset}", project.policies[asset]) as shared:
        if location:
            reading = reader.start(asset, location, [subject.batch.partition for subject in subjects])()
    is_total = _reports_total(subjects)
    for subject in subjects:
        batch, event = subject.batch, subject.materialization
        known = Profile(columns=batch.profile.columns, notes=(RUN_TOTAL,)) if is_total else batch.profile
        profile, seconds = reading.profiles.get(batch.partition), batch.profile.seconds
        with guarded(context.log, f"measure {asset}", subject.policy) as attempt:
            seconds = seconds or _run_time(context, project, asset, event)
            if subject.policy.source is not None:
                reading = reader.start_source(asset, batch.partition)()
                profile = reading.profiles[batch.partition]
            profile = profile or _read_table(context, project, asset, batch.partition, event)
        if cause := shared.cause or attempt.cause:
            profile = failed_measurement(cause)
        elif profile and profile.scan == "schema" and not is_total:
            profile = _with_reported_rows(profile, event)
        profile = (profile or known).model_copy(update={"seconds": seconds})
        if profile != batch.profile:
            subject = replace(subject, batch=batch.model_copy(update={"profile": profile, "acceptance": None}))
        yield replace(
            subject,
            table=reading if reading.revisit else None,
            table_policy=reading.policy,
            remeasured=profile != batch.profile,
        )


def _with_reported_rows(profile: Profile, event: dg.EventLogRecord | None) -> Profile:
    """A table that we don't scan keeps the count that its asset reported."""
    reported = reported_profile(event) if event else None
    if reported is None or reported.rows is None:
        return profile
    columns = profile.columns or reported.columns
    return profile.model_copy(update={"rows": reported.rows, "columns": columns, "scan": "counts"})


def _reports_total(subjects: Sequence[Subject]) -> bool:
    """Dagster copies what a step reports to each of its partitions."""
    events = [subject.materialization for subject in subjects]
    counts = {(event.run_id, common_count(event)) if event else (None, None) for event in events}
    return len(events) > 1 and len(counts) == 1 and counts.pop()[1] == subjects[0].batch.profile.rows is not None


def _read_table(
    context: dg.AssetCheckExecutionContext,
    project: Project,
    asset: str,
    partition: str | None,
    event: dg.EventLogRecord | None,
) -> Profile | None:
    key = project.key(asset)
    if asset not in project.definitions:
        observations = newest_first(context.instance.fetch_observations, in_partition(key, partition), 10)
        reports = (reported_profile(observation) for observation in islice(observations, 10))
        return None if event else next(filter(None, reports), None)
    annotation = output_type(project.definitions[asset], key)
    if event is None or annotation in (None, type(None)) or not project.has_table_checks(asset):
        return None
    if not is_captured(project, asset):
        return _load(context, project, asset, partition)
    promised = isinstance(annotation, type) and is_table_type(annotation)
    return unmeasured(BYPASSED) if promised and reported_profile(event) is None else None


def _load(
    context: dg.AssetCheckExecutionContext, project: Project, asset: str, partition: str | None
) -> Profile | None:
    """Through an IO manager that is bound to the asset itself, so that we could not stand in for it."""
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
    """None where one step made many assets or partitions, since its time says nothing of any one."""
    step_key = event.event_log_entry.step_key if event else None
    if not (event and step_key and asset in project.definitions) or len(project.definitions[asset].keys) > 1:
        return None
    if event.partition_key and is_range(context.instance.get_run_by_id(event.run_id)):
        return None
    return seconds_in_step(context.instance, event.run_id, step_key, event.timestamp)
