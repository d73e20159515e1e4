"""Compares Spark's work with its budgets. Each is met, breached or inconclusive: missing evidence never passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Literal

from ....records.settings.spark_budget import SparkBudget
from ....records.wording import counted, listed, percent
from .advice import Advice, duration, idle_cores, longest_stage, size, times, worst
from .workload import Workload

NO_JOBS = "no Spark job ran"
MIN_REGRESSION_SECONDS = 1.0
"""The least rise in run time that can be a regression, however large a share of a short run it is."""


@dataclass(frozen=True, kw_only=True)
class BudgetResult:
    budget: str
    outcome: Literal["met", "breached", "inconclusive"]
    message: str
    metric: str
    value: float | None
    limit: float
    stage: str | None = None
    remedy: str | None = None


@dataclass(frozen=True)
class _Rule:
    """How one budget is worded, and what is blamed for its breach."""

    metric: str
    subject: str
    show: Callable[[float], str]
    blame: Callable[[Workload], Advice | None]
    only_grows: bool = False
    """Whether more evidence could only raise the measure, so that a partial log can prove a breach."""


_RULES = {
    "max_runtime": _Rule("runtime_seconds", "Run time", lambda s: duration(1000 * s), longest_stage, only_grows=True),
    "max_spill_gb": _Rule("spill_gb", "Spill", lambda gb: size(gb * 2**30), partial(worst, "spill"), only_grows=True),
    "max_skew": _Rule("skew", "Skew", times, partial(worst, "skew")),
    "max_failed_task_rate": _Rule("failed_task_rate", "The failed task rate", percent, partial(worst, "failed_tasks")),
    "min_efficiency": _Rule("efficiency", "Efficiency", percent, idle_cores),
    "max_regression": _Rule("regression", "The change in run time", "{:+.0%}".format, longest_stage),
}


def enforce(budget: SparkBudget, work: Workload, earlier_seconds: Sequence[float] = ()) -> list[BudgetResult]:
    """Judges each budget that is set. `earlier_seconds` are the run times that a regression is measured against."""
    usual = median(earlier_seconds) if earlier_seconds else None
    regression = work.seconds / usual - 1 if usual and work.seconds is not None else None
    measures = {**work.measures, "regression": regression}
    results = []
    for name, limit in budget.limits.items():
        value, basis = measures[_RULES[name].metric], ""
        over = value is not None and (value < limit if name.startswith("min_") else value > limit)
        if name == "max_regression" and usual and work.seconds is not None:
            runs = counted(len(earlier_seconds), "earlier run")
            basis = f" ({duration(1000 * work.seconds)} against {duration(1000 * usual)} in {runs})"
            if over and work.seconds - usual < MIN_REGRESSION_SECONDS:
                over, basis = False, f"{basis}, too few seconds to count"
        results.append(_result(name, limit, value, over, basis, work))
    return results


def _result(name: str, limit: float, value: float | None, over: bool, basis: str, work: Workload) -> BudgetResult:
    rule = _RULES[name]
    result = partial(BudgetResult, budget=name, metric=rule.metric, value=value, limit=limit)
    skewed_to_the_end = name == "max_skew" and any(s.skew > limit and s.status == "succeeded" for s in work.stages)
    is_proven = over and (rule.only_grows or skewed_to_the_end)
    doubt = listed(work.gaps, 2) or ("" if work.jobs else NO_JOBS)
    if value is None or (doubt and not is_proven):
        return result(
            outcome="inconclusive", message=f"{name} is inconclusive: {doubt or _why_unmeasured(name, work)}."
        )
    fact = f"{rule.subject} is {'at least ' if work.gaps else ''}{rule.show(value)}{basis}"
    message = f"{fact}; the budget is {'at least' if name.startswith('min_') else 'at most'} {rule.show(limit)}."
    if not over:
        return result(outcome="met", message=message)
    advice = rule.blame(work)
    if advice is None:
        return result(outcome="breached", message=message)
    return result(outcome="breached", message=f"{message} {advice.message}", stage=advice.stage, remedy=advice.remedy)


def _why_unmeasured(name: str, work: Workload) -> str:
    if name == "max_regression":
        return "there is no earlier run to compare with"
    return "the log doesn't say how many cores there were" if work.tasks else "no task ran"
