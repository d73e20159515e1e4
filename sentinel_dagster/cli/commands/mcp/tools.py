"""What an assistant may ask. Each docstring is the description that it reads."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from ....features.models.orchestration.preflight import preflight
from ....features.models.orchestration.verdicts import current_verdict, model_named
from ....features.models.preflight import PlannedChange
from ....orchestration.actions.explain import explain
from ....orchestration.actions.impact import impact
from ....orchestration.actions.queries import history
from ....orchestration.actions.snapshot import snapshot_of
from ....orchestration.check_step.coverage import coverage
from ....orchestration.definitions.project import Project
from ....records.batch import Batch
from ...terminal import finding_json
from ..explain import explanation_json
from ..preflight import new_type
from ..status import status_json

MAX_BATCHES = 100

Asset = Annotated[str, Field(description="An asset's key, such as raw/orders.")]


@dataclass(frozen=True)
class Tools:
    instance: Any
    project: Project

    def status(self) -> object:
        """Lists the open incidents and the health of every asset, worst first. An asset's concerns are
        flagged partitions that were never mended, runs that failed to write it, and unusual data being watched."""
        snapshot = snapshot_of(self.instance, self.project)
        return {"summary": snapshot.headline, "counts": snapshot.counts, **status_json(snapshot)}

    def explain(self, asset: Asset) -> object:
        """Says what is wrong with an asset: the findings, the slice of rows that explains them with SQL that selects
        it, what changed upstream, and the assets, dashboards and owners at risk."""
        return explanation_json(explain(self.instance, self.project, asset))

    def history(
        self, asset: Asset, partition: str | None = None, limit: Annotated[int, Field(ge=1, le=MAX_BATCHES)] = 20
    ) -> object:
        """Lists an asset's batches, newest first, each with its row count, run time and what its checks found."""
        name = self.project.name(asset)
        batches = history(self.instance, self.project.key(name), partition=partition, limit=limit)
        return {"asset": name, "batches": [_batch_json(batch) for batch in batches]}

    def impact(self, asset: Asset, upstream: bool = False) -> object:
        """Lists the assets, dashboards and models that depend on an asset, nearest first, with their owners.
        With upstream, it lists the assets that this one depends on."""
        return impact(self.instance, self.project, asset, upstream=upstream)

    def coverage(self) -> object:
        """Says how much of each asset is measured, the least first, why no more is, and the setting that would help."""
        order = ["none", "schema", "counts", "full"]
        assets = sorted(coverage(self.instance, self.project), key=lambda c: (not c.monitored, order.index(c.measured)))
        return {"counts": Counter(each.measured for each in assets), "assets": assets}

    def model_verdict(self, asset: Asset, partition: str | None = None) -> object:
        """Says whether a trained model is still valid for today's data: PASS, WARN or BLOCK, with the reasons."""
        return current_verdict(self.instance, self.project, model_named(self.project, asset), partition)

    def preflight(
        self,
        asset: Asset,
        drop: Annotated[list[str], Field(description="The columns that would go.")] = [],  # noqa: B006
        retype: Annotated[dict[str, str], Field(description='New types, such as {"price": "text"}.')] = {},  # noqa: B006
    ) -> object:
        """Says which models a planned change to an asset's columns would invalidate, and what else is at risk."""
        if not (drop or retype):
            raise ValueError("Describe the change with drop or retype.")
        types = {column: new_type(name) for column, name in retype.items()}
        plan = PlannedChange(asset=self.project.name(asset), drop=drop, retype=types)
        return preflight(self.instance, self.project, plan)


def _batch_json(batch: Batch) -> dict[str, object]:
    """Without its columns' summaries, which hold values that no alert would."""
    return {
        "at": batch.at,
        "partition": batch.partition,
        "rows": batch.profile.rows,
        "seconds": batch.profile.seconds,
        "checks": {finding.check: finding.resolution or finding.status for finding in batch.findings}
        | {finding.check: finding.status for finding in batch.anomalies},
        "findings": [finding_json(finding) for finding in batch.anomalies],
    }
