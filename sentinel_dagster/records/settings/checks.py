"""The one list of checks. A new check is a module in `detection/checks/` and an entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from .policy import Policy

CHECK_PREFIX = "sentinel_"
"""Before a check's name, in Dagster."""


@dataclass(frozen=True)
class Check:
    """One asset check: when an asset gets it, and how it judges."""

    name: str
    description: str
    judge: str | None = None
    """A `detection.baseline.Judge`, as "module:Class" below `detection.checks`. None where a feature judges.

    It is named and not imported, so that loading definitions doesn't load numpy.
    """
    share: float = 0
    """Of the false-alarm budget. Shares shrink in proportion where an asset's add up to more than all."""
    kind: Literal["data", "execution"] = "data"
    """Whether a failure speaks of the table, or of the run that made it."""
    default: bool = True
    """Whether every table gets it."""
    requested: Callable[["Policy"], bool] = lambda policy: False
    """Whether a policy asks for it, whatever the asset returns."""
    long_history: bool = False
    """Whether it learns from abridged batches too, which then keep its failures."""
    follows_calendar: bool = False
    """Whether what it measures depends on the time that a batch covers: a holiday, half a day, a month."""
    budget: Callable[["Policy"], bool] = lambda policy: False
    """Whether a policy declares a limit that this check enforces, so that having nothing to measure is a warning."""
    acceptable: bool = True
    """Whether it learns, so that a failure can be accepted as the new normal."""
    uses_history: bool = True
    """Whether it compares a batch with the asset's earlier batches, which must then be read."""
    covered_by_acceptance: bool = True
    """Whether a batch's earlier acceptance still applies when this check judges the batch again."""


_ALL = (
    Check(
        "volume",
        "Fails when the row count is out of line with earlier batches.",
        "volume.check:Volume",
        share=0.5,
        budget=lambda policy: policy.min_rows is not None,
        long_history=True,
        follows_calendar=True,
    ),
    Check(
        "nulls",
        "Fails when a column has more nulls than usual.",
        "nulls.check:Nulls",
        share=0.2,
        budget=lambda policy: policy.max_null_rate is not None,
    ),
    Check("duplicates", "Fails when a key repeats, or more rows do than usual.", "duplicates:Duplicates", 0.15),
    Check("schema", "Fails when a column is added, dropped or retyped.", "schema.check:Schema"),
    Check(
        "distribution",
        "Fails when a column's values are unlike those of earlier batches.",
        "distribution.check:Distribution",
        share=0.1,
        follows_calendar=True,
    ),
    Check(
        "duration",
        "Fails when the run takes much longer than usual, or than its budget.",
        "duration:Duration",
        share=0.05,
        kind="execution",
        requested=lambda policy: policy.max_seconds is not None,
        budget=lambda policy: policy.max_seconds is not None,
        long_history=True,
        follows_calendar=True,
    ),
    Check(
        "metrics",
        "Fails when one of the policy's metrics is beyond its limits, or out of line with earlier batches.",
        "metrics:Metrics",
        share=0.25,
        default=False,
        requested=lambda policy: bool(policy.metrics),
        budget=lambda policy: True,
        long_history=True,
        follows_calendar=True,
    ),
    Check(
        "quarantine",
        "Fails when the share of rejected rows passes its limit, or creeps toward it.",
        default=False,
        requested=lambda policy: policy.max_quarantine_rate is not None,
    ),
    Check(
        "spark",
        "Fails when the step's Spark jobs breach a budget.",
        kind="execution",
        default=False,
        requested=lambda policy: policy.spark is not None,
        acceptable=False,
    ),
    Check(
        "lineage",
        "Fails when the step reads what it doesn't declare.",
        kind="execution",
        default=False,
        requested=lambda policy: policy.spark is not None if policy.lineage is None else policy.lineage,
        acceptable=False,
    ),
    Check(
        "model",
        "Fails when the data that the model was trained on has changed shape.",
        default=False,
        requested=lambda policy: policy.model,
        acceptable=False,
        uses_history=False,
        covered_by_acceptance=False,
    ),
)

CHECKS = {check.name: check for check in _ALL}
PROFILE_CHECKS = tuple(check.name for check in _ALL if check.judge)
"""Those that `detection` judges from a profile and its history."""
DATA_CHECKS = tuple(check.name for check in _ALL if check.judge and check.kind == "data")
"""Of those, the ones that need the table to be measured."""


def wanted_checks(policy: "Policy", *, table: bool = True) -> tuple[str, ...]:
    """The names of the checks that an asset gets under `policy`. `table` says whether it may hold a table."""
    wanted = (check.name for check in _ALL if (table and check.default) or check.requested(policy))
    return tuple(name for name in wanted if name not in policy.skip)


def feature_checks(policy: "Policy") -> tuple[str, ...]:
    """The names of the checks that `policy` asks for and that a feature judges, which takes more than a profile."""
    return tuple(name for name in wanted_checks(policy) if name not in PROFILE_CHECKS)


def check_named(dagster_name: str) -> Check | None:
    """Our check with this name in Dagster. None for anyone else's."""
    return CHECKS.get(dagster_name.removeprefix(CHECK_PREFIX)) if dagster_name.startswith(CHECK_PREFIX) else None
