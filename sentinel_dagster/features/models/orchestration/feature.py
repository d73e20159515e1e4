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
        from .event_log import EventLog
        from .staleness import Staleness
        from .verdicts import verdict_metadata, worst_verdict

        log, partition = EventLog(subject.context.instance, subject.project), subject.batch.partition
        state = Staleness(log).state(subject.asset, partition)  # First, so that a write meanwhile is checked again.
        verdict, last = worst_verdict(log, subject.asset, [partition], judge=subject.project.settings.judge)
        first, *others = verdict.findings()
        first.evidence["bookmark"] = last.model_copy(update={"state": state}).pack()
        return Evaluation([first, *others], {"model": verdict_metadata(verdict)})

    def definitions(self, project: Project) -> dg.Definitions:
        return definitions(project)

    def verdict(self, instance: dg.DagsterInstance, project: Project, asset: str) -> "Verdict | None":
        from .verdicts import current_verdict

        return current_verdict(instance, project, asset) if project.policy(asset).model else None
