"""Plugs Spark's budgets and lineage into the core. Every step loads this, so the work is imported where it is done."""

from contextlib import AbstractContextManager

import dagster as dg

from ....orchestration.check_step.subject import Evaluation, Subject
from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project
from .clock import own_work


class Spark(Feature):
    checks = ("spark", "lineage")

    def evaluate(self, subject: Subject) -> Evaluation:
        from .budget_check import judge_budgets
        from .evidence import gather
        from .lineage_check import judge_lineage

        evidence = gather(subject)
        judges = {"spark": judge_budgets, "lineage": judge_lineage}
        return Evaluation.joined(judge(subject, evidence) for check, judge in judges.items() if check in subject.checks)

    def on_start(self, project: Project, context: dg.InitResourceContext) -> None:
        from .listener import watch

        watch(context, project)

    def own_work(self) -> AbstractContextManager[None]:
        return own_work()

    def observed_edges(self, instance: dg.DagsterInstance) -> list[tuple[str, str]]:
        from .observed import observed_edges

        return observed_edges(instance)
