"""Holds all that a verdict is computed from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from ...records.alerts.graph import ColumnLineage, Graph
from ...records.batch import Acceptance
from ...records.profile import Profile
from ...records.settings.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One upstream batch of today, with the batches of the same asset that the model was trained on."""

    asset: str
    reader: str
    """The asset that read these batches. Two readers may have read different versions."""
    trained: Sequence[Profile]
    """The profiles that training consumed, oldest first. There is at least one."""
    accepted: Sequence[Profile] = ()
    current: Profile
    partition: str | None = None
    """The partition of the current batch."""


@dataclass(frozen=True, kw_only=True)
class ModelInputs:
    """A model, the graph above it, and each upstream table as it was at training and as it is now."""

    model: str
    graph: Graph
    policies: Mapping[str, Policy]
    partition: str | None = None
    series: str = ""
    trained_at: datetime | None = None
    """The time of training, or None for a model that was never trained."""
    training_run: str | None = None
    acceptance: Acceptance | None = None
    comparisons: Sequence[Comparison] = ()
    lineage: Mapping[str, ColumnLineage] = field(default_factory=dict)
    unverified: Sequence[str] = ()

    @property
    def features(self) -> Sequence[str] | None:
        return self.policies[self.model].features

    def columns(self, asset: str | None = None) -> set[str]:
        """Names the columns that an asset had at training or, given no asset, that any had."""
        return {name for c in self.comparisons if asset in (None, c.asset) for name in c.trained[-1].columns}

    def ignored(self, asset: str) -> Sequence[str]:
        return self.policies[asset].ignore if asset in self.policies else ()

    @cached_property
    def private(self) -> list[str]:
        return private_above(self.model, self.graph, self.policies)


def private_above(asset: str, graph: Graph, policies: Mapping[str, Policy]) -> list[str]:
    """Names the private columns of an asset and of all above it, since a column stays private downstream."""
    return [name for each in graph.above(asset).parents if each in policies for name in policies[each].named_private]
