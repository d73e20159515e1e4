"""Defines `sentinel spark`, which analyses any Spark event log without Dagster."""

import sys
from collections.abc import Sequence
from heapq import nlargest

import click

from ...features.spark.analysis.advice import Advice, advice_on, duration, size, times
from ...features.spark.analysis.budgets import BudgetResult, enforce
from ...features.spark.analysis.report import headline, report_json
from ...features.spark.analysis.workload import Workload, whole_application
from ...records.heavy_imports import require
from ...records.settings.spark_budget import SparkBudget
from ...records.wording import counted, listed, percent, without_secrets
from ..options import json_option
from ..terminal import GATE_FAILED, reserve_stdout, show, table, text

_STAGES_SHOWN = 10
_STYLES = {"met": "green", "breached": "bold red", "inconclusive": "yellow"}
_FRACTION = click.FloatRange(0, 1)


@click.command()
@click.argument("log")
@click.option("--max-runtime", type=click.FloatRange(0), metavar="SECONDS", help="Of the application.")
@click.option("--max-spill-gb", type=click.FloatRange(0), metavar="GIB", help="Memory spilled by any one stage.")
@click.option("--max-skew", type=click.FloatRange(1), metavar="RATIO", help="A stage's hottest task over its median.")
@click.option("--max-failed-task-rate", type=_FRACTION, metavar="FRACTION", help="Failed tasks over all tasks.")
@click.option("--min-efficiency", type=_FRACTION, metavar="FRACTION", help="Busy over allocated core time.")
@click.option("--max-regression", type=click.FloatRange(0), metavar="FRACTION", help="Rise in run time: 0.2 is 20%.")
@click.option("--baseline", "baselines", multiple=True, metavar="LOG", help="An earlier run, for --max-regression.")
@json_option
def command(log: str, baselines: Sequence[str], as_json: bool, **limits: float | None) -> None:
    """Analyse a Spark event log, and hold it against the budgets that are given.

    LOG is a file (plain, zstd or gzip), a rolling folder or a History Server's zip, local or at s3://, or the
    application's URL on a History Server.

    Exits 2 when a budget is breached, and 1 when one is inconclusive or the log is unreadable.
    """
    require("zstandard", extra="spark-logs")
    require("fsspec", extra="spark-logs")

    from ...features.spark.event_logs.event_log import read_log

    budget = SparkBudget.model_validate(limits)
    if baselines and budget.max_regression is None:
        raise click.UsageError("--baseline needs --max-regression.")
    earlier_seconds = [_runtime(whole_application(read_log(baseline)), baseline) for baseline in baselines]
    work = whole_application(read_log(log))
    results, advice = enforce(budget, work, earlier_seconds), advice_on(work)
    if as_json:
        reserve_stdout().writelines(report_json(work, results, advice))
        reserve_stdout().flush()
    else:
        _show_summary(work)
        _show_stages(work)
        _show_judgement(results, advice)
    outcomes = {result.outcome for result in results}
    sys.exit(GATE_FAILED if "breached" in outcomes else 1 if "inconclusive" in outcomes else 0)


def _runtime(work: Workload, log: str) -> float:
    if work.gaps or work.seconds is None:
        raise ValueError(f"{without_secrets(log)} can't be a baseline: {work.gaps[0]}.")
    return work.seconds


def _show_summary(work: Workload) -> None:
    names = (work.app_name, work.app_id, work.spark_version and f"Spark {work.spark_version}")
    efficiency = work.measures["efficiency"]
    show(text(" · ".join(filter(None, names)) or "An unnamed application", "bold"))
    show(headline(work) + ("." if efficiency is None else f"; cores were busy {percent(efficiency)} of the time."))
    show(*(text(f"Incomplete: {gap}.", "yellow") for gap in work.gaps))
    for verb, datasets in (("Read", work.reads), ("Wrote", work.writes)):
        if datasets:
            show(f"{verb} {listed(map(str, datasets), 10)}.")
    if work.plans_missing:
        queries = counted(work.plans_missing, "query", "queries")
        show(text(f"What {queries} read and wrote is unknown: the log has no readable plan.", "yellow"))


def _show_stages(work: Workload) -> None:
    if not work.stages:
        return
    numbers = ("Time", "Tasks", "Failed", "Skew", "Read", "Shuffled", "Spilled")
    rows = [
        (
            s.number,
            s.call_site,
            duration(s.duration_ms) if s.completed else "running",
            f"{s.tasks:,}",
            f"{s.failed_tasks:,}",
            times(s.skew),
            size(s.totals.input_bytes + s.totals.shuffle_read_bytes),
            size(s.totals.shuffle_write_bytes),
            size(s.totals.memory_spilled_bytes),
        )
        for s in nlargest(_STAGES_SHOWN, work.stages, key=lambda stage: stage.duration_ms)
    ]
    show("", table("Stage", "Name", *numbers, rows=rows, numbers=numbers))
    if len(work.stages) > len(rows):
        show(text(f"The {len(rows)} longest of {len(work.stages):,} stages; --json has them all.", "dim"))


def _show_judgement(results: Sequence[BudgetResult], advice: Sequence[Advice]) -> None:
    show("", text("Findings" if advice else "No findings.", "bold"))
    for item in advice:
        show(
            text(f"  {item.kind.replace('_', ' ')}: ", "yellow") + text(item.message), text(f"    {item.remedy}", "dim")
        )
    if results:
        show("", text("Budgets", "bold"))
    for result in results:
        show(text(f"  {result.outcome:<14}", _STYLES[result.outcome]) + text(result.message))
        if result.remedy and all(item.remedy != result.remedy for item in advice):
            show(text(f"{'':16}{result.remedy}", "dim"))
