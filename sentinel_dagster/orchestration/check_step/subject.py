"""What the check step hands to a check, and what it gets back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import dagster as dg

from ...records.batch import Batch
from ...records.finding import Finding
from ...records.judgement import Judgement
from ...records.settings.policy import Policy
from ..definitions.project import Project


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One batch to be judged."""

    context: dg.AssetCheckExecutionContext | dg.AssetExecutionContext | dg.SensorEvaluationContext
    """Of whatever judges it. A feature always gets a check's."""
    project: Project
    asset: str
    checks: Sequence[str]
    """The short names of the checks that this run selected."""
    batch: Batch
    materialization: dg.EventLogRecord | None = None
    """None where the asset was never materialized, or is about to be."""
    table: Any = None
    """The table itself, where it is still at hand. For a lazy output, a `partial` that loads what was written."""
    table_policy: Policy | None = None
    """What the table was measured with, where dbt or dlt adds a key or a partition column to the policy."""
    history: Sequence[Batch] = ()
    """The earlier comparable batches, oldest first."""
    remeasured: bool = False
    """Whether the judgement must carry the profile, since no event holds it."""
    reused: bool = False
    """Whether the batch's earlier findings stand, as where the run left the table as it was."""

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
class Result:
    """One check's result on one batch, as Dagster's UI shows it."""

    passed: bool
    severity: dg.AssetCheckSeverity
    description: str
    metadata: Mapping[str, Any]
    unchecked: bool = False
    """Nothing was measured for the check, so it earns no green tick."""


@dataclass(frozen=True)
class Outcome:
    """All that there is to report of one batch."""

    partition: str | None
    results: Mapping[str, Result]
    judgement: Judgement | None = None
    """None where there is nothing new to record."""
    beside: Mapping[str, Any] = field(default_factory=dict)
    """The metadata to store with the judgement: a profile that no event holds, and a checkpoint when one is due."""
    events: Sequence[dg.AssetObservation] = ()
    """A feature's own."""
    materialization: dg.EventLogRecord | None = None
