"""The one protocol through which a feature plugs into the core. What is plain data is on its `Check`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pkgutil import resolve_name
from typing import TYPE_CHECKING, ClassVar

import dagster as dg

from ...records.settings.checks import CHECKS
from ...records.settings.policy import Policy

if TYPE_CHECKING:
    from ...incidents.summaries import RunSummary
    from ...records.judgement import Judgement
    from ...report.asset import Section
    from ..judging.subject import Evaluation, Subject
    from .project import Project


class Feature(ABC):
    """Judges some checks, and overrides the hooks that it needs. A project has it if it has one of those checks."""

    checks: ClassVar[tuple[str, ...]]

    @abstractmethod
    def evaluate(self, subject: "Subject") -> "Evaluation":
        """Judges one batch by those of `checks` that the subject selects."""

    def changed_policies(self, policies: Mapping[str, Policy], specs: Mapping[str, dg.AssetSpec]) -> dict[str, Policy]:
        """Gives the policies that must change because of another asset's. It runs at load, in every project."""
        return {}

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

    def run_summary(self, project: "Project", judgement: "Judgement") -> "RunSummary | None":
        """Words a message about the run that was just judged, if its policy asks for one. It pages nobody."""
        return None

    def summary_lines(self, judgements: Iterable["Judgement"], period: str) -> list[str]:
        """Words what to add to the project's summary.

        Args:
            judgements: Those of the assets with its checks. They are read from the instance only if iterated.
            period: The time that they cover, such as "since 2030-01-31 09:00 UTC".
        """
        return []

    def page_section(self, instance: dg.DagsterInstance, project: "Project", asset: str) -> "Section | None":
        """Says how the asset stands now, for the report and `sentinel status`, where stored findings may be stale."""
        return None


def all_features() -> list[Feature]:
    """Makes the feature of every registered check."""
    return [resolve_name(name)() for name in dict.fromkeys(check.feature for check in CHECKS.values()) if name]
