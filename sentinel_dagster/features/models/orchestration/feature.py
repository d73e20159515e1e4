"""Plugs model validity into the core. Every step loads this, so the work is imported where it is done."""

from typing import TYPE_CHECKING

import dagster as dg

from ....orchestration.check_step.subject import Evaluation, Subject
from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project
from .sensor import definitions

if TYPE_CHECKING:
    from ....records.verdict import Verdict


class Models(Feature):
    checks = ("model",)

    def evaluate(self, subject: Subject) -> Evaluation:
        from .check import evaluate

        return evaluate(subject)

    def definitions(self, project: Project) -> dg.Definitions:
        return definitions(project)

    def verdict(self, instance: dg.DagsterInstance, project: Project, asset: str) -> "Verdict | None":
        from .verdicts import current_verdict

        return current_verdict(instance, project, asset) if project.policy(asset).model else None
