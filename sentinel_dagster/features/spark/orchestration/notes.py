"""Stores what a step leaves for its checks, which may run in another process.

Notes are observations on one reserved asset, so that materializations stay small, and they go when their run does.
"""

from collections.abc import Iterable, Sequence
from os import PathLike, fspath

import dagster as dg

from ....orchestration.definitions.project import Project
from ....orchestration.definitions.registry import project_with
from ....orchestration.guard import guarded
from ....orchestration.internals import record_in_run
from ....orchestration.store.events import as_metadata, in_partition, newest_first, stored_in
from ....records.stored import Stored
from .. import BUDGET_CHECK, LINEAGE_CHECK
from ..analysis.workload import Workload
from ..event_logs.application import Dataset, StepScope

NOTES = dg.AssetKey(["sentinel", "spark"])
ENTRY = "sentinel/spark"
Name = str | PathLike[str] | dg.AssetKey


class StepNote(Stored):
    """What a step leaves for its checks: its latest reading of Spark, or one call of `record_lineage`."""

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
    """Lists the step's assets, if any of them has a check that reads notes."""
    assets = sorted(key.to_user_string() for key in context.assets_def.keys) if context.has_assets_def else []
    wanted = any({BUDGET_CHECK, LINEAGE_CHECK}.intersection(project.checks.get(asset, ())) for asset in assets)
    return tuple(assets) if wanted else ()


def record_note(context: dg.OpExecutionContext, project: Project, note: StepNote) -> None:
    address = _notes_partition(project, context.run.run_id, note.assets[0])
    purpose = "What a step's Spark jobs did, kept here for the checks sentinel_spark and sentinel_lineage."
    record_in_run(context, dg.AssetObservation(NOTES, purpose, partition=address, metadata={ENTRY: as_metadata(note)}))


def notes_on(instance: dg.DagsterInstance, project: Project, run_id: str, asset: str) -> Sequence[StepNote]:
    """Reads an asset's notes in a run, oldest first: each step's last reading, and every `record_lineage`."""
    if asset not in project.definitions:
        return []
    wanted = in_partition(NOTES, _notes_partition(project, run_id, asset))
    notes: dict[object, StepNote] = {}
    for event in newest_first(instance.fetch_observations, wanted):
        if (note := stored_in(event, ENTRY, StepNote)) and asset in note.assets:
            notes.setdefault(note.step if note.scope else event.storage_id, note)
    return list(reversed(notes.values()))


def _notes_partition(project: Project, run_id: str, asset: str) -> str:
    """Names the partition that holds a run's notes on one definition, since events can't be fetched by run."""
    return f"{run_id}/{min(key.to_user_string() for key in project.definitions[asset].keys)}"


def record_lineage(*, reads: Name | Iterable[Name] = (), writes: Name | Iterable[Name] = ()) -> None:
    """Tells `sentinel_lineage` what the running step read or wrote. Calls add up, and do nothing outside a run.

    Args:
        reads: One or more tables, paths, URLs or asset keys.
        writes: The same, for what it wrote.
    """
    read, written = _datasets(reads), _datasets(writes)
    try:
        context = dg.OpExecutionContext.get()
    except dg.DagsterInvariantViolationError:
        return
    with guarded(context.log, "record the lineage"):
        project = project_with(next(iter(context.assets_def.keys)), context)
        if not (assets := noted_assets(context, project)):
            raise ValueError("No check would read it: set Policy(lineage=True) on the asset")
        record_note(context, project, StepNote(step=context.op_def.name, assets=assets, reads=read, writes=written))


def _datasets(names: Name | Iterable[Name]) -> tuple[Dataset, ...]:
    is_one = isinstance(names, str | PathLike | dg.AssetKey) or not isinstance(names, Iterable)
    return tuple(map(_dataset, [names] if is_one else names))  # type: ignore[arg-type]


def _dataset(name: object) -> Dataset:
    if isinstance(name, dg.AssetKey):
        return Dataset(path=name.to_user_string())
    if isinstance(name, PathLike):
        return Dataset.of(path=str(name) if "://" in str(name) else fspath(name))
    if not isinstance(name, str):
        raise TypeError(f"record_lineage takes tables, paths and asset keys, not {type(name).__name__}")
    if not name.strip():
        raise ValueError("record_lineage was given an empty name")
    return Dataset.named(name)
