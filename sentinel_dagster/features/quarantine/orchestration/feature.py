"""Plugs quarantine into the core. Every step loads this, so the work is imported where it is done."""

import dagster as dg

from ....orchestration.check_step.subject import Evaluation, Subject
from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project


class Quarantine(Feature):
    checks = ("quarantine",)

    def evaluate(self, subject: Subject) -> Evaluation:
        from .check import evaluate

        return evaluate(subject)

    def waits_for(self, project: Project, asset: str) -> list[dg.AssetKey]:
        rejected = project.policies[asset].rejected
        # If the asset that it waits for were skipped, Dagster would skip all of this asset's checks.
        if rejected is None or project.specs[rejected].skippable:
            return []
        return [] if project.definitions.get(rejected) is project.definitions.get(asset) else [project.key(rejected)]

    def after_write(self, project: Project, context: dg.AssetExecutionContext, asset: str, output: object) -> None:
        if "quarantine" in project.checks[asset]:
            from .recording import claim

            claim(context, project.key(asset), output)
