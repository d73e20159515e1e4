"""Writes the full analysis as versioned JSON, which `sentinel spark --json` prints and a check saves."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from ....records.wording import counted
from ..event_logs.application import QUANTILES, Stage
from .advice import Advice, duration
from .budgets import BudgetResult
from .workload import Workload

FORMAT = 1


def headline(work: Workload) -> str:
    jobs = counted(work.jobs, "job") + (f" ({work.failed_jobs:,} failed)" if work.failed_jobs else "")
    took = "" if work.seconds is None else f" in {duration(1000 * work.seconds)}"
    return f"{jobs}, {counted(len(work.stages), 'stage')} and {counted(work.tasks, 'task')}{took}"


def report_json(
    work: Workload, budgets: Sequence[BudgetResult], advice: Sequence[Advice], **more: object
) -> Iterator[str]:
    """Yields the report in pieces, a line for each stage, since a hundred thousand would not fit in memory."""
    counts = {"jobs": work.jobs, "failed_jobs": work.failed_jobs, "tasks": work.tasks}
    summary = {
        "format": FORMAT,
        "application": {"id": work.app_id, "name": work.app_name, "spark_version": work.spark_version},
        "gaps": work.gaps,
        "measures": work.measures,
        "budgets": list(map(asdict, budgets)),
        "findings": list(map(asdict, advice)),
        "totals": {**counts, "failed_tasks": work.failed_tasks, **work.totals._asdict()},
        "reads": list(map(asdict, work.reads)),
        "writes": list(map(asdict, work.writes)),
        "plans_missing": work.plans_missing,
        "quantiles": QUANTILES,
    }
    yield json.dumps(summary | more, indent=2).removesuffix("\n}") + ',\n  "stages": ['
    for index, stage in enumerate(work.stages):
        yield f"{',' if index else ''}\n    {json.dumps(_stage(stage))}"
    yield "\n  ]\n}\n"


def _stage(stage: Stage) -> dict[str, Any]:
    return {
        **{field.name: getattr(stage, field.name) for field in fields(stage)},
        "totals": stage.totals._asdict(),
        "spread": stage.spread and stage.spread._asdict(),
        "hot_task": stage.hot_task and asdict(stage.hot_task),
        "skew": stage.skew,
    }
