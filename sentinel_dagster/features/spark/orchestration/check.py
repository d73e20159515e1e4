"""`sentinel_spark` and `sentinel_lineage`, which rest on the same evidence."""

from ....orchestration.check_step.evaluation import Evaluation, Subject
from .budget_check import judge_budgets
from .evidence import gather
from .lineage_check import judge_lineage


def evaluate(subject: Subject) -> Evaluation:
    evidence = gather(subject)
    judges = {"spark": judge_budgets, "lineage": judge_lineage}
    parts = [judge(subject, evidence) for check, judge in judges.items() if check in subject.checks]
    return Evaluation(
        findings=[finding for part in parts for finding in part.findings],
        metadata={check: entries for part in parts for check, entries in part.metadata.items()},
        events=[event for part in parts for event in part.events],
    )
