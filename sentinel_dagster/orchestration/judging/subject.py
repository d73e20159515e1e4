"""What a check is given to judge, and what it gives back."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import dagster as dg

from ...records.batch import Batch
from ...records.finding import Finding
from ...records.settings.policy import Policy
from ..definitions.project import Project


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One batch to be judged, with all that a check may need for that."""

    instance: dg.DagsterInstance
    log: logging.Logger
    """The log of the step or sensor tick. All batches that are judged there share this object."""
    project: Project
    asset: str
    checks: Sequence[str]
    """The short names of the checks to run."""
    batch: Batch
    materialization: dg.EventLogRecord | None = None
    """The event that made the batch. It is None if the asset was never materialized, or is about to be."""
    history: Sequence[Batch] = ()
    """The earlier comparable batches, oldest first."""

    @property
    def policy(self) -> Policy:
        return self.project.policies[self.asset]


@dataclass(frozen=True)
class Evaluation:
    """What one or more checks found in a batch."""

    findings: Sequence[Finding]
    metadata: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """More entries for Dagster's UI to show on each result, by the check's short name."""
    events: Sequence[dg.AssetObservation] = ()
    """Records of a feature's own, which are stored along with the results."""

    @classmethod
    def joined(cls, evaluations: Iterable[Self]) -> Self:
        parts = list(evaluations)
        return cls(
            findings=[finding for part in parts for finding in part.findings],
            metadata={check: entries for part in parts for check, entries in part.metadata.items()},
            events=[event for part in parts for event in part.events],
        )
