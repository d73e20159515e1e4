"""Lets a step state its lineage, for engines whose plans we can't see."""

from collections.abc import Iterable
from os import PathLike, fspath

import dagster as dg

from ....orchestration.definitions.registry import project_with
from ....orchestration.guard import guarded
from ..event_logs.datasets import Dataset
from .notes import StepNote, noted_assets, record_note

Name = str | PathLike[str] | dg.AssetKey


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
