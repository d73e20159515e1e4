"""What the check step hands to a check, and what it gets back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import dagster as dg

from ...records.batch import Batch
from ...records.finding import Finding
from ...records.policy import Policy
from ..definitions.project import Project
from .results import Result


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One batch to be judged."""

    context: dg.AssetCheckExecutionContext
    project: Project
    asset: str
    checks: Sequence[str]
    """The short names of the checks that this run selected."""
    batch: Batch
    materialization: dg.EventLogRecord | None
    """None where the asset was never materialized."""
    history: Sequence[Batch] = ()
    """The earlier comparable batches, oldest first."""
    remeasured: bool = False
    """Whether the judgement must carry the profile, since no event holds it."""

    @property
    def policy(self) -> Policy:
        return self.project.policies[self.asset]


@dataclass(frozen=True)
class Evaluation:
    findings: Sequence[Finding]
    """A result's sentence is that of its worst anomaly, or of a change that passed, or else of its first."""
    metadata: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """More for the UI to show, by the check's short name."""
    events: Sequence[dg.AssetObservation] = ()

    @classmethod
    def joined(cls, evaluations: Iterable[Self]) -> Self:
        parts = list(evaluations)
        return cls(
            findings=[finding for part in parts for finding in part.findings],
            metadata={check: entries for part in parts for check, entries in part.metadata.items()},
            events=[event for part in parts for event in part.events],
        )


@dataclass(frozen=True)
class Outcome:
    """All that a step has to report of one batch."""

    results: Mapping[str, Result]
    events: Sequence[dg.AssetObservation]
    materialization: dg.EventLogRecord | None = None
