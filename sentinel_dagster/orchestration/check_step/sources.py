"""Reads the dbt sources of the models that a run built, once in that run. Each reading is a batch."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

import dagster as dg

from ...records.settings.checks import CHECK_PREFIX
from ..definitions.project import Project
from ..internals import is_in_job
from ..judging.evaluate import holds_table
from ..store.materializations import own_or_latest
from ..store.recent import last_written
from ..store.reported import is_reused
from .table_location import CATCH_UP_TAG

BACKFILL_PAUSE = timedelta(hours=1)
"""The runs of a backfill would all read the same source, so they leave it alone for this long after a reading."""


def sources_to_read(
    context: dg.AssetCheckExecutionContext, project: Project, assets: Collection[str]
) -> Mapping[str, dg.EventLogRecord]:
    """Gives the sources that a step with these assets' checks reads, each with the build of a model that reads it."""
    found = {}
    for source, readers in project.source_readers.items():
        # Several steps may check a source's readers. It falls to the step of the first that the run has selected.
        first = next((reader for reader in readers if _is_checked(context, project, reader)), None)
        if first in assets and source not in assets and not _was_just_read(context, project, source):
            builds = (_build(context, project, reader) for reader in readers if reader in assets)
            if build := next(filter(None, builds), None):
                found[source] = build
    return found


def _is_checked(context: dg.AssetCheckExecutionContext, project: Project, asset: str) -> bool:
    return any(
        is_in_job(context, dg.AssetCheckKey(project.key(asset), CHECK_PREFIX + c)) for c in project.checks[asset]
    )


def _build(context: dg.AssetCheckExecutionContext, project: Project, asset: str) -> dg.EventLogRecord | None:
    """Gives the model's materialization if this run made it, or is catching up on the run that did."""
    event = own_or_latest(context.instance, context.run.run_id, project.key(asset), None)
    is_new = event and (event.run_id == context.run.run_id or CATCH_UP_TAG in context.run.tags)
    return event if event and is_new and not is_reused(event) else None


def _was_just_read(context: dg.AssetCheckExecutionContext, project: Project, source: str) -> bool:
    last, tags = next(iter(last_written(context.instance, project.key(source), None, 1)), None), context.run.tags
    if last is None or not holds_table(last.profile):
        return False
    if CATCH_UP_TAG in tags:
        return last.at.timestamp() >= float(tags[CATCH_UP_TAG])
    is_recent = abs(datetime.now(UTC) - last.at) < BACKFILL_PAUSE
    return last.run_id == context.run.run_id or ("dagster/backfill" in tags and is_recent)
