"""All that a verdict is computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from ...records.batch import Acceptance
from ...records.graph import ColumnLineage, Graph
from ...records.policy import Policy
from ...records.profile import Profile


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One upstream batch of today, beside the batches that went into the model in its place."""

    asset: str
    reader: str
    """The asset that read them. Two readers may have read different versions."""
    trained: Sequence[Profile]
    """Oldest first, and never empty."""
    accepted: Sequence[Profile] = ()
    current: Profile
    partition: str | None = None
    """Of the current batch."""


@dataclass(frozen=True, kw_only=True)
class ModelInputs:
    model: str
    graph: Graph
    policies: Mapping[str, Policy]
    partition: str | None = None
    series: str = ""
    trained_at: datetime | None = None
    """None for a model that was never trained."""
    training_run: str | None = None
    acceptance: Acceptance | None = None
    comparisons: Sequence[Comparison] = ()
    lineage: Mapping[str, ColumnLineage] = field(default_factory=dict)
    unverified: Sequence[str] = ()

    @property
    def features(self) -> Sequence[str] | None:
        return self.policies[self.model].features

    def ignored(self, asset: str) -> Sequence[str]:
        return self.policies[asset].ignore if asset in self.policies else ()

    @property
    def private(self) -> frozenset[str]:
        """A column that is private anywhere above the model is private all along the way."""
        assets = [self.model, *self.graph.upstream(self.model)]
        return frozenset(name for asset in assets if asset in self.policies for name in self.policies[asset].private)
