"""Derives the counts for a project that splits its rows itself, from its valid and its rejected asset."""

from itertools import islice

import dagster as dg

from ....orchestration.judging.acquire import stored_batch
from ....orchestration.judging.subject import Subject
from ....orchestration.store.events import in_partition, newest_first
from ....records.profile import Profile
from ..counts import CountsBySource, QuarantineCounts, RowCounts, counts_of

_SEARCHED = 100
"""The most materializations of the rejected asset that are searched for this batch's run."""


def counts_of_pair(subject: Subject, rejected: str) -> QuarantineCounts:
    good, bad = subject.batch.profile, _rejected_profile(subject, rejected)
    if bad is None or good.rows is None or bad.rows is None:
        uncounted = f"{subject.asset if good.rows is None else rejected} has no row count"
        reason = uncounted if bad else f"{rejected} was not materialized with this batch"
        return QuarantineCounts(whole=RowCounts(rows=0), problem=f"The rate of rejected rows is unknown: {reason}.")
    whole = RowCounts(rows=good.rows + bad.rows, rejected=bad.rows)
    column = subject.policy.segment_by
    if column is None:
        return QuarantineCounts(whole=whole)
    for asset, profile in ((subject.asset, good), (rejected, bad)):
        if profile.rows and (profile.segment_by or "").casefold() != column.casefold():
            problem = f"Sources were not judged: {asset} was not measured with segment_by={column!r}."
            return QuarantineCounts(whole=whole, problem=problem)
    return counts_of(_by_source(good, bad)).model_copy(update={"whole": whole})


def _by_source(good: Profile, bad: Profile) -> CountsBySource:
    """Adds up each source's rows in both assets. A source that a truncated profile may have left out is skipped."""
    tallies: CountsBySource = {}
    for source in {**good.segments, **bad.segments}:
        if all(source in profile.segments or not profile.segments_left_out for profile in (good, bad)):
            valid, rejected = (each.segments[source].rows if source in each.segments else 0 for each in (good, bad))
            tallies[source] = RowCounts(rows=valid + rejected, rejected=rejected)
    return tallies


def _rejected_profile(subject: Subject, rejected: str) -> Profile | None:
    instance, batch = subject.instance, subject.batch
    records = in_partition(subject.project.key(rejected), batch.partition)
    written = list(islice(newest_first(instance.fetch_materializations, records, page=10), _SEARCHED))
    event = next((event for event in written if event.run_id == batch.run_id), None)
    if event is None and _is_skipped_output(subject, rejected):
        return Profile(rows=0)
    event = event or next((event for event in written[:1] if _is_current(subject, event)), None)
    return stored_batch(instance, subject.project, rejected, batch.partition, event).profile if event else None


def _is_skipped_output(subject: Subject, rejected: str) -> bool:
    """Says whether the same step could have yielded rejected rows, so that no output means no rejected rows."""
    project, key = subject.project, subject.project.key(rejected)
    definition = project.definitions.get(rejected)
    if definition is None or definition is not project.definitions.get(subject.asset):
        return False
    run = subject.instance.get_run_by_id(subject.batch.run_id or "")
    return run is not None and (not run.asset_selection or key in run.asset_selection)


def _is_current(subject: Subject, event: dg.EventLogRecord) -> bool:
    """Says whether another run's rejected rows belong to this batch: by partition, or by being new since the last."""
    if subject.batch.partition is not None or not subject.history:
        return True
    before = subject.history[-1]
    return event.run_id != before.run_id and event.storage_id > (before.storage_id or 0)
