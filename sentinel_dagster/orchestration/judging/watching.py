"""Applies the project's false-alarm budget to a batch, and lets the related tables of its run confirm each other."""

from collections.abc import Iterator, Mapping, Sequence

from ...detection.project_budget import confirmed_checks, within_budget
from ...records.batch import Batch
from ...records.settings.checks import CHECKS, SMALL_PROJECT
from ..guard import guarded
from ..store.recent import last_written
from .acquire import acquire_latest
from .publish import Event, Settled, publish
from .results import results_of
from .subject import Subject

MAX_RELATED = 10
"""The most assets that are looked at on each side of a table."""


class Watcher:
    """Judges the batches of one asset as part of their project. It reads nothing for a batch without an anomaly."""

    def __init__(self) -> None:
        self._related: dict[str | None, dict[str, Batch]] = {}
        """The batches of the parents and children, by run and by asset."""

    def watched(self, subject: Subject, judged: Batch) -> tuple[Batch, list[Event]]:
        """Gives the batch with its doubtful findings watched, and the events that fail the related ones it confirms."""
        failing = {each.check for each in judged.findings if each.status == "fail" and CHECKS[each.check].share}
        if not failing or (tables := subject.project.table_count) <= SMALL_PROJECT:
            return judged, []
        with guarded(subject.log, f"apply the project's false-alarm budget to {subject.asset}", subject.policy):
            findings = within_budget(judged, subject.history, subject.policy, tables)
            batch = judged.model_copy(update={"findings": tuple(findings)})
            # What has failed in this very batch must not pass only because it is read again.
            batch = batch.unwatched({each.check for each in subject.batch.findings if each.status == "fail"})
            related = self._related_to(subject)
            for other in related.values():
                batch = batch.unwatched(confirmed_checks(batch, other))
            return batch, [event for asset in related for event in _confirm(subject, batch, asset, related)]
        return judged, []

    def _related_to(self, subject: Subject) -> dict[str, Batch]:
        graph, run_id = subject.project.graph, subject.batch.run_id
        if run_id not in self._related:
            sides = (graph.parents, graph.children) if run_id else ()
            self._related[run_id] = {asset: each for side in sides for asset, each in _nearest(subject, side).items()}
        return self._related[run_id]


def _nearest(subject: Subject, neighbours: Mapping[str, Sequence[str]]) -> dict[str, Batch]:
    """Reads the batches that this run measured on one side of the asset. It looks past a view, which has none."""
    project, found, assets = subject.project, {}, [subject.asset]
    for asset in assets:
        last = None
        if asset != subject.asset and project.has_table_checks(asset):
            last = next(iter(last_written(subject.instance, project.key(asset), None, 1)), None)
        if last is None or last.profile.rows is None:
            assets += [each for each in neighbours.get(asset, ()) if each not in assets][
                : 1 + MAX_RELATED - len(assets)
            ]
        elif last.run_id == subject.batch.run_id:
            found[asset] = last
    return found


def _confirm(subject: Subject, batch: Batch, asset: str, related: dict[str, Batch]) -> Iterator[Event]:
    """Yields the events that turn a related table's watched findings into failures, if this batch confirms them."""
    instance, project, other = subject.instance, subject.project, related[asset]
    if checks := sorted(confirmed_checks(other, batch)):
        acquired = acquire_latest(instance, project, asset, other.partition)
        if acquired.stored.storage_id == other.storage_id:
            failed = related[asset] = acquired.stored.unwatched(checks)
            settled = Settled(acquired, failed, results_of(failed, checks, asset, project))
            yield from publish(instance, project.key(asset), [settled])
