"""Plugs model validity into the core. Every step loads this, so the work is imported where it is done."""

from typing import TYPE_CHECKING

import dagster as dg

from ....orchestration.check_step.subject import Evaluation, Subject
from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project
from .. import CHECK
from .sensor import definitions

if TYPE_CHECKING:
    from ....report.asset import Section

_TONES = {"PASS": "healthy", "WARN": "warning", "BLOCK": "error"}


class Models(Feature):
    checks = (CHECK,)

    def evaluate(self, subject: Subject) -> Evaluation:
        from .event_log import EventLog
        from .staleness import Staleness
        from .verdicts import verdict_metadata, worst_verdict

        log, partition = EventLog(subject.context.instance, subject.project), subject.batch.partition
        state = Staleness(log).state(subject.asset, partition)  # First, so that a write meanwhile is checked again.
        verdict, last = worst_verdict(log, subject.asset, [partition], judge=subject.project.settings.judge)
        bookmark = last.model_copy(update={"state": state})
        return Evaluation(verdict.findings(bookmark), {CHECK: verdict_metadata(verdict)})

    def definitions(self, project: Project) -> dg.Definitions:
        return definitions(project)

    def page_section(self, instance: dg.DagsterInstance, project: Project, asset: str) -> "Section | None":
        from ....report.asset import Section
        from .verdicts import current_verdict

        if not project.policy(asset).model:
            return None
        verdict = current_verdict(instance, project, asset)
        risks = [f"{risk.path}: {risk.evidence}. {risk.next_step}" for risk in verdict.risks]
        return Section(
            check=CHECK,
            title="Model verdict",
            badge=verdict.level,
            tone=_TONES[verdict.level],
            summary=verdict.summary,
            notes=[risks, [f"Not verified: {sentence}" for sentence in verdict.unverified]],
            findings=verdict.findings(),
        )
