"""The places at which quarantine, Spark and models plug into the core."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, ClassVar

import dagster as dg

if TYPE_CHECKING:
    from ...records.verdict import Verdict
    from ..check_step.subject import Evaluation, Subject
    from .project import Project


class Feature(ABC):
    """Judges some checks, and overrides the hooks that it needs. A project has it if it has one of those checks."""

    checks: ClassVar[tuple[str, ...]]

    @abstractmethod
    def evaluate(self, subject: "Subject") -> "Evaluation":
        """Judges one batch by those of `checks` that the subject selects."""

    def definitions(self, project: "Project") -> dg.Definitions:
        """Gives the jobs and sensors to add to the project."""
        return dg.Definitions()

    def waits_for(self, project: "Project", asset: str) -> list[dg.AssetKey]:
        """Lists the other assets that must be written before this feature's checks can judge the asset."""
        return []

    def on_start(self, project: "Project", context: dg.InitResourceContext) -> None:  # noqa: B027
        """Runs in a step's process before the step, once for each IO manager."""

    def after_write(self, project: "Project", context: dg.AssetExecutionContext, asset: str, output: object) -> None:  # noqa: B027
        """Runs once an IO manager has stored a monitored asset's output."""

    def own_work(self) -> AbstractContextManager[None]:
        """Surrounds what we do inside a user's step, so that the feature can leave it out of its measurements."""
        return nullcontext()

    def observed_edges(self, instance: dg.DagsterInstance) -> Iterable[tuple[str, str]]:
        """Gives the (parent, child) pairs that were seen at run time, and that no definition declares."""
        return ()

    def verdict(self, instance: dg.DagsterInstance, project: "Project", asset: str) -> "Verdict | None":
        """Gives the asset's validity as a trained model, if it is one."""
        return None
