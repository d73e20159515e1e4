"""Plugs quarantine into the core. Every step loads this, so the work is imported where it is done."""

from collections.abc import Mapping

import dagster as dg

from ....orchestration.definitions.feature import Feature
from ....orchestration.definitions.project import Project, known_name
from ....orchestration.judging.subject import Evaluation, Subject
from ....records.columns import covers
from ....records.settings.policy import Policy
from .. import CHECK


class Quarantine(Feature):
    checks = (CHECK,)

    def evaluate(self, subject: Subject) -> Evaluation:
        from .check import evaluate

        return evaluate(subject)

    def changed_policies(self, policies: Mapping[str, Policy], specs: Mapping[str, dg.AssetSpec]) -> dict[str, Policy]:
        """Copies each valid asset's segments and private columns to the asset that holds its rejected rows."""
        changed: dict[str, Policy] = {}
        for valid, policy in policies.items():
            policy = changed.get(valid, policy)
            if policy.rejected is None:
                continue
            rejected = known_name(policy.rejected, specs)
            if policy.max_quarantine_rate is None:
                raise ValueError(
                    f"The policy of {valid} names its rejected rows, so it needs a max_quarantine_rate too."
                )
            if rejected == valid or specs[rejected].partitions_def != specs[valid].partitions_def:
                raise ValueError(f"The rejected rows of {valid} must be another asset with the same partitions.")
            if own := changed.get(rejected) or policies.get(rejected):
                private = tuple(dict.fromkeys([*own.private, *policy.private]))
                public = [name for name in own.public if not any(covers(each, name) for each in private)]
                alike = Policy(private=private, public=public, segment_by=own.segment_by or policy.segment_by)
                own = own.overridden_by(alike).with_marked({**policy.marked, **own.marked})
                changed[rejected] = own.shared(private) if policy.private else own
        return changed

    def waits_for(self, project: Project, asset: str) -> list[dg.AssetKey]:
        rejected = project.policies[asset].rejected
        # If the asset that it waits for were skipped, Dagster would skip all of this asset's checks.
        if rejected is None or project.specs[rejected].skippable:
            return []
        return [] if project.definitions.get(rejected) is project.definitions.get(asset) else [project.key(rejected)]

    def after_write(self, project: Project, context: dg.AssetExecutionContext, asset: str, output: object) -> None:
        if CHECK in project.checks[asset]:
            from .recording import keep_counts_of_output

            keep_counts_of_output(context, project.key(asset), output)
