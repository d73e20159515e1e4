"""Judges a step's budgets for `sentinel_spark`, says what to try, and saves the report."""

import posixpath
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

import dagster as dg

from ....orchestration.judging.subject import Evaluation, Subject
from ....records.batch import Batch
from ....records.finding import Evidence, Finding, Severity
from ....records.settings.spark_budget import SparkBudget
from ....records.wording import counted, listed, without_secrets
from .. import BUDGET_CHECK as CHECK
from ..analysis.advice import Advice, advice_on
from ..analysis.budgets import BudgetResult, enforce
from ..analysis.report import headline, report_json
from ..analysis.workload import Workload
from .evidence import StepEvidence, error_sentence, fill_placeholders, with_env_vars_read

RUNS_TO_LEARN = 3
RUNS_IN_BASELINE = 30
_LEARNING = f"max_regression is learning: {{}} of {RUNS_TO_LEARN} runs."


class BudgetEvidence(Evidence, total=False):
    """How many partitions the run wrote, which stage is to blame, and what to do about it."""

    partitions: int
    stage: str | None
    remedy: str | None


def judge_budgets(subject: Subject, evidence: StepEvidence) -> Evaluation:
    budget, work = subject.policy.spark or SparkBudget(), evidence.work
    if work is None:
        return Evaluation([_unknown(rule, evidence.why_no_work) for rule in budget.limits or ["summary"]])

    partitions = max((note.partitions for note in evidence.notes), default=1)
    earlier, is_learned = _baseline(subject.history, subject.batch.run_id, partitions)
    results, advice = enforce(budget, work, earlier if is_learned else ()), advice_on(work)
    severity = Severity.HIGH if subject.policy.blocks(CHECK) else Severity.MEDIUM
    is_complete = bool(work.jobs) and not work.gaps
    learning = len(earlier) if is_complete and not is_learned else None
    findings = [_summary(work, results, advice, partitions, learning)]
    findings += [*(_budget_finding(result, severity, learning) for result in results), *map(_advice_finding, advice)]
    numbers = {**work.measures, "shuffle_gb": work.totals.shuffle_write_bytes / 2**30}
    metadata: dict[str, Any] = {name: float(f"{value:.4g}") for name, value in numbers.items() if value is not None}
    metadata |= {"jobs": work.jobs, "tasks": work.tasks}
    if budget.report is not None:
        report = report_json(work, results, advice, asset=subject.asset, run_id=subject.batch.run_id)
        try:
            metadata["report"] = _save(report, subject, budget, work)
        except Exception as error:  # Each remote file system has errors of its own.
            findings.append(_unknown("report", f"The Spark report could not be saved. {error_sentence(error, budget)}"))
    return Evaluation(findings, {CHECK: metadata})


def _baseline(history: Sequence[Batch], run_id: str | None, partitions: int) -> tuple[list[float], bool]:
    """Lists the earlier run times, and says whether they are enough. A regression counts only once accepted."""
    seconds: dict[object, float] = {}
    for batch in reversed(history):
        findings = {finding.rule: finding for finding in batch.findings if finding.check == CHECK}
        summary, regression = findings.get("summary"), findings.get("max_regression")
        if not summary or summary.value is None or summary.evidence.get("partitions") != partitions:
            continue
        if batch.run_id == run_id or (regression and regression.failed):
            continue
        seconds[batch.run_id] = summary.value
        if len(seconds) == RUNS_IN_BASELINE or (regression and regression.resolution == "accepted"):
            return list(seconds.values()), True
    return list(seconds.values()), len(seconds) >= RUNS_TO_LEARN


def _summary(
    work: Workload, results: Sequence[BudgetResult], advice: Sequence[Advice], partitions: int, learning: int | None
) -> Finding:
    summary = partial(Finding, check=CHECK, rule="summary", status="pass")
    if work.gaps or not work.jobs:
        message = f"Spark ran {headline(work)}, but {listed(work.gaps, 2)}." if work.gaps else "No Spark job ran."
        # Where there are budgets, each says for itself that it is inconclusive.
        return summary(message=message) if results else _unknown("summary", message)
    met = sum(result.outcome == "met" for result in results)
    sentences = [f"Spark ran {headline(work)}" + (f"; {met} of {counted(len(results), 'budget')} met." if met else ".")]
    if learning is not None and any(result.budget == "max_regression" for result in results):
        sentences.append(_LEARNING.format(learning))
    sentences += [item.message for item in advice[:1]]
    return summary(message=" ".join(sentences), value=work.seconds, evidence=BudgetEvidence(partitions=partitions))


def _budget_finding(result: BudgetResult, severity: Severity, learning: int | None) -> Finding:
    finding = Finding(
        check=CHECK,
        rule=result.budget,
        status="pass",
        message=" ".join(filter(None, [result.message, result.remedy])),
        metric=result.metric,
        value=result.value,
        low=result.limit if result.budget.startswith("min_") else None,
        high=result.limit if result.budget.startswith("max_") else None,
    )
    if result.budget == "max_regression" and learning is not None:
        return finding.model_copy(update={"status": "learning", "note": _LEARNING.format(learning)})
    if result.outcome == "inconclusive":
        return finding.model_copy(update={"status": "unknown", "severity": Severity.MEDIUM})
    if result.outcome == "breached":
        evidence = {"stage": result.stage, "remedy": result.remedy}
        return finding.model_copy(update={"status": "fail", "severity": severity, "evidence": evidence})
    return finding


def _advice_finding(advice: Advice) -> Finding:
    message, evidence = f"{advice.message} {advice.remedy}", BudgetEvidence(stage=advice.stage, remedy=advice.remedy)
    return Finding(check=CHECK, rule=advice.kind, status="pass", message=message, evidence=evidence)


def _unknown(rule: str, message: str) -> Finding:
    return Finding.unknown(CHECK, message).model_copy(update={"rule": rule})


def _save(report: Iterable[str], subject: Subject, budget: SparkBudget, work: Workload) -> dg.MetadataValue[Any]:
    from ..event_logs.sources import locate

    location = fill_placeholders(budget.report, subject, work.app_id)
    if not location.endswith(".json"):
        location = f"{location.rstrip('/')}/{subject.asset}/{subject.batch.run_id or quote(work.app_id or '')}.json"
    filesystem, path = locate(location, with_env_vars_read(budget.storage_options))
    is_local = "file" in filesystem.protocol
    if is_local:  # On S3 this would try to create the bucket.
        filesystem.makedirs(posixpath.dirname(path), exist_ok=True)
    with filesystem.open(path, "w") as file:
        file.writelines(report)
    return dg.MetadataValue.path(path) if is_local else dg.MetadataValue.url(without_secrets(location))
