"""Stores what a step leaves for its checks, which may run in another process.

Notes are observations on one reserved asset, so that materializations stay small, and they go when their run does.
"""

from collections.abc import Sequence

import dagster as dg

from ....orchestration.definitions.project import Project
from ....orchestration.internals import record_in_run
from ....orchestration.store.events import as_metadata, in_partition, newest_first, stored_in
from ....records.stored import Stored
from ..analysis.workload import Workload
from ..event_logs.datasets import Dataset
from ..event_logs.scope import StepScope

NOTES = dg.AssetKey(["sentinel", "spark"])
ENTRY = "sentinel/spark"


class StepNote(Stored):
    """Either a reading of Spark, which replaces the step's earlier ones, or reads and writes recorded by hand."""

    step: str
    assets: tuple[str, ...]
    scope: StepScope | None = None
    work: Workload | None = None
    problem: str | None = None
    """Why a session that the step had could not be read."""
    partitions: int = 1
    reads: tuple[Dataset, ...] = ()
    writes: tuple[Dataset, ...] = ()


def noted_assets(context: dg.OpExecutionContext, project: Project) -> tuple[str, ...]:
    """The step's assets, if a check on any of them wants notes."""
    assets = sorted(key.to_user_string() for key in context.assets_def.keys) if context.has_assets_def else []
    wanted = any({"spark", "lineage"}.intersection(project.checks.get(asset, ())) for asset in assets)
    return tuple(assets) if wanted else ()


def record_note(context: dg.OpExecutionContext, project: Project, note: StepNote) -> None:
    address = _address(project, context.run.run_id, note.assets[0])
    purpose = "What a step's Spark jobs did, kept here for the checks sentinel_spark and sentinel_lineage."
    record_in_run(context, dg.AssetObservation(NOTES, purpose, partition=address, metadata={ENTRY: as_metadata(note)}))


def notes_on(instance: dg.DagsterInstance, project: Project, run_id: str, asset: str) -> Sequence[StepNote]:
    """The notes, oldest first: each step's last reading, and all that was recorded by hand."""
    if asset not in project.definitions:
        return []
    wanted = in_partition(NOTES, _address(project, run_id, asset))
    notes: dict[object, StepNote] = {}
    for event in newest_first(instance.fetch_observations, wanted):
        if (note := stored_in(event, ENTRY, StepNote)) and asset in note.assets:
            notes.setdefault(note.step if note.scope else event.storage_id, note)
    return list(reversed(notes.values()))


def _address(project: Project, run_id: str, asset: str) -> str:
    """The partition that a run's notes on one definition go under, since events can't be fetched by run."""
    return f"{run_id}/{min(key.to_user_string() for key in project.definitions[asset].keys)}"
