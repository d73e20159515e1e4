"""Accepts a change as the new normal, and takes that back."""

import getpass
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import dagster as dg

from ...incidents.accepting import Subjects, blaming, symptoms
from ...records.alerts.incident import Incident
from ...records.batch import Acceptance, Batch
from ...records.settings.checks import CHECK_PREFIX, accepted_as
from ...records.wording import listed
from ..alerts.status import incidents_at
from ..check_step.runless import RunlessWriter
from ..definitions.project import KeyLike, Project, as_key
from ..definitions.registry import known_project
from ..judging.acquire import Acquired
from ..judging.publish import Settled, publish
from ..judging.results import result_of
from ..store.acceptances import accepted_below, record_accepted_below
from ..store.recent import last_written

MAX_SEARCHED_BATCHES = 1000
"""How many of an asset's newest batches are searched for a failure, or for an acceptance."""
_NEWEST = 3
"""How many of a symptom's newest batches are searched first. The very newest may not be judged yet."""


class _Change(NamedTuple):
    key: dg.AssetKey
    before: Batch
    after: Batch


def accept(
    instance: dg.DagsterInstance,
    asset_key: KeyLike,
    *,
    partition: str | None = None,
    check: str | None = None,
    column: str | None = None,
    undo: bool = False,
    by: str | None = None,
    reason: str = "",
) -> Batch:
    """Makes a failing batch the new normal, with its symptoms below, and turns what was accepted green.

    It gives the batch as it then stands. For an origin with no failure of its own, that is one which blamed it.

    Args:
        instance: The Dagster instance that holds the asset's history.
        asset_key: The asset.
        partition: The partition to accept. By default it is what its incident fails in, or else the latest that fails.
        check: Accept only this check's findings, such as "schema". The others go on failing.
        column: Accept only the findings about this column, or this custom metric.
        undo: Withdraw the latest acceptance instead, so that its findings and symptoms fail again.
        by: Who accepts it. By default it is the user of this process.
        reason: Why it is the new normal.
    """
    options = {"partition": partition, "check": check, "column": column, "by": by}
    return accept_with_symptoms(instance, as_key(asset_key), undo=undo, reason=reason, project=None, **options)[0][1]


def accept_with_symptoms(
    instance: dg.DagsterInstance,
    key: dg.AssetKey,
    *,
    partition: str | None,
    check: str | None,
    column: str | None,
    undo: bool,
    by: str | None,
    reason: str,
    project: Project | None = None,
) -> list[tuple[str, Batch]]:
    """Does what `accept` does, and gives each batch that changed with its asset, the origin's first."""
    name, check = key.to_user_string(), check and check.removeprefix(CHECK_PREFIX)
    subject = repr(name) + ("" if partition is None else f" in the partition {partition!r}")
    wanted = Acceptance(by=by or getpass.getuser(), reason=reason, at=datetime.now(UTC), check=check, column=column)
    batches = last_written(instance, key, partition, MAX_SEARCHED_BATCHES)
    if undo:
        changes = _withdrawn(instance, key, partition, batches, subject, wanted)
    else:
        incidents = incidents_at(instance, name, project or known_project(key))
        changes = _accepted(instance, key, partition, batches, subject, wanted, incidents)
        if below := [(each.key.to_user_string(), each.after.partition) for each in changes if each.key != key]:
            record_accepted_below(instance, name, below, wanted.by)
    # The origin is accepted last and withdrawn first, so that no symptom ever stands without it.
    writer = RunlessWriter(instance)
    for change in changes if undo else reversed(changes):
        writer.write(publish(instance, change.key, [_settled(instance, change, withdraws=undo)]))
    return [(change.key.to_user_string(), change.after) for change in changes]


def _accepted(
    instance: dg.DagsterInstance,
    key: dg.AssetKey,
    partition: str | None,
    batches: Sequence[Batch],
    subject: str,
    wanted: Acceptance,
    incidents: Sequence[Incident],
) -> list[_Change]:
    """Accepts the origin's own batches, then those that blame it, and then their symptoms."""
    blamed = [blaming(incident, wanted, partition) for incident in incidents]
    own = _failing_in(incidents, batches, wanted)
    if not (own or any(blamed)):
        own = [_last_failing(batches, subject, wanted)]
    changes = [_accepting(key, batch, wanted) for batch in own]
    below: Subjects = {}
    for found in (*blamed, *(symptoms(each, wanted, partition, [c.after for c in changes]) for each in incidents)):
        below |= {place: subjects | below.get(place, set()) for place, subjects in found.items()}
    for (asset, part), subjects in below.items():
        along = wanted.model_copy(update={"origin": key.to_user_string(), "subjects": tuple(sorted(subjects, key=str))})
        judged = [batch for batch in last_written(instance, as_key(asset), part, _NEWEST) if batch.findings]
        if judged and any(map(along.covers, judged[0].anomalies)):
            changes.append(_accepting(as_key(asset), judged[0], along))
    return changes or [_accepting(key, _last_failing(batches, subject, wanted), wanted)]


def _accepting(key: dg.AssetKey, batch: Batch, acceptance: Acceptance) -> _Change:
    return _Change(key, batch, batch.accepted(acceptance.model_copy(update={"earlier": batch.acceptance})))


def _failing_in(incidents: Sequence[Incident], batches: Sequence[Batch], wanted: Acceptance) -> list[Batch]:
    """Picks the origin's batches that keep its incidents open, the newest first. Each static partition has one."""
    failed = [f.latest for incident in incidents for f in incident.at_origin if not (f.ending or f.origin)]
    partitions, ids = {each.partition for each in failed}, {each.storage_id for each in failed} - {None}
    ids |= {batch.storage_id for batch in _current(batches) if batch.partition in partitions}
    return [batch for batch in batches if batch.storage_id in ids and any(map(wanted.covers, batch.anomalies))]


def _current(batches: Sequence[Batch]) -> list[Batch]:
    """Gives the batches that no rerun has replaced, the last written last."""

    def age(batch: Batch) -> tuple[bool, int]:
        return bool(batch.run_id or batch.findings), batch.storage_id or 0

    return sorted({batch.partition: batch for batch in sorted(batches, key=age)}.values(), key=age)


def _last_failing(batches: Sequence[Batch], subject: str, wanted: Acceptance) -> Batch:
    """Finds the batch to accept: the newest that fails and wasn't replaced by a rerun, or else one never judged."""
    if not batches:
        raise ValueError(f"There is nothing to accept: {subject} has no batch.")
    current = _current(batches)
    failing = [batch for batch in current if any(map(wanted.covers, batch.anomalies))]
    if failing:
        return max(failing, key=lambda batch: (batch.at, batch.storage_id))
    if not (current[-1].findings or wanted.check or wanted.column):
        return current[-1]
    anomalies = [anomaly for batch in current for anomaly in batch.anomalies]
    if wanted.column and (whole := next((f.check for f in anomalies if f.column and not accepted_as(f)), None)):
        raise ValueError(f"The check {whole} of {subject} is accepted whole: name that check, and no column.")
    named = ((f.check, accepted_as(f) if f.check == "metrics" or not f.metric else f.column) for f in anomalies)
    there = (" on ".join(filter(None, pair)) for pair in named)
    if others := listed(dict.fromkeys(there), most=10):
        asked = " on ".join(filter(None, (wanted.check, wanted.column)))
        raise ValueError(f"There is nothing like {asked!r} to accept: what fails for {subject} is {others}.")
    raise ValueError(f"There is nothing to accept: nothing fails for {subject} among the sentinel checks.")


def _withdrawn(
    instance: dg.DagsterInstance,
    key: dg.AssetKey,
    partition: str | None,
    batches: Sequence[Batch],
    subject: str,
    wanted: Acceptance,
) -> list[_Change]:
    """Takes back an asset's latest acceptance, in every batch that it was applied to."""
    name = key.to_user_string()
    found = [(key, batch, each) for batch in batches for each in batch.acceptances]
    own_times = {each.at for _, _, each in found}
    for asset, part in dict.fromkeys(accepted_below(instance, name)):
        along = _accepted_for(instance, as_key(asset), part, name)
        found += [(as_key(asset), b, each) for b, each in along if partition in (None, part) or each.at in own_times]
    if not found:
        raise ValueError(f"There is nothing to undo: {subject} has no acceptance.")
    last = max((each for _, _, each in found), key=lambda each: each.at)
    if wanted.check not in (None, last.check) or wanted.column not in (None, last.column):
        what = " on ".join(filter(None, (last.check or "everything", last.column)))
        raise ValueError(f"Only the latest acceptance can be undone, and for {subject} that is of {what}.")
    return [_Change(asset, batch, batch.without(last.at)) for asset, batch, each in found if each.at == last.at]


def _accepted_for(
    instance: dg.DagsterInstance, key: dg.AssetKey, partition: str | None, origin: str
) -> list[tuple[Batch, Acceptance]]:
    """Finds the batches that were accepted along with an origin, each with that acceptance."""
    for limit in (_NEWEST, MAX_SEARCHED_BATCHES):
        batches = last_written(instance, key, partition, limit)
        found = [(batch, each) for batch in batches for each in batch.acceptances if each.origin == origin]
        if found or len(batches) < limit:
            break
    return found


def _settled(instance: dg.DagsterInstance, change: _Change, *, withdraws: bool) -> Settled:
    key, before, after = change
    changed = dict.fromkeys(new.check for old, new in zip(before.findings, after.findings, strict=True) if new != old)
    results = {name: result_of([finding for finding in after.findings if finding.check == name]) for name in changed}
    own = instance.fetch_materializations(dg.AssetRecordsFilter(key, storage_ids=[after.storage_id or 0]), 1).records
    return Settled(Acquired(before, next(iter(own), None)), after, results, withdraws=withdraws)
