"""The checks that an asset can have. The core's are listed here, and each feature registers its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ..finding import Finding
    from .policy import Policy

CHECK_PREFIX = "sentinel_"
"""The start of each of our checks' names in Dagster."""
SMALL_PROJECT = 5
"""The most tables that each have a false-alarm budget of their own. More tables share the budget of this many."""

Unit = Literal["count", "share", "seconds", "number"]


@dataclass(frozen=True)
class Check:
    """One asset check: which assets get it, what judges it, and how the rest of the product treats its findings."""

    name: str
    description: str
    judge: str | None = None
    """The class that judges a profile, as "module:Class" below `detection.checks`. It is imported on first use."""
    share: float = 0
    """Its share of the false-alarm budget. Shares shrink in proportion where an asset's add up to more than 1."""
    feature: str | None = None
    """The `Feature` that judges it instead, as "package.module:Class"."""
    kind: Literal["data", "execution"] = "data"
    """Whether a failure speaks of the table, or of the run that made it."""
    default: bool = True
    """Whether every table gets it."""
    requested: Callable[["Policy"], bool] = lambda policy: False
    """Whether a policy asks for it, whatever the asset returns."""
    expects_table: bool = True
    """Whether an asset that asks for it is assumed to return a table. If not, its annotation must say so."""
    blocks_with_all: bool = False
    """Whether `blocking=True` covers it. Leave this False on a new check, so that no upgrade blocks a run."""
    uses_history: bool = True
    """Whether it compares a batch with the asset's earlier batches, which must then be read."""
    long_history: bool = False
    """Whether it learns from abridged batches too, which then keep its failures."""
    follows_calendar: bool = False
    """Whether what it measures depends on the time that a batch covers: a holiday, half a day, a month."""
    budget: Callable[["Policy"], bool] = lambda policy: False
    """Whether a policy declares a limit that this check enforces, so that having nothing to measure is a warning."""
    acceptable: bool = True
    """Whether an alert offers to accept its failure as the new normal."""
    accepted_as: Callable[["Finding"], str | None] = lambda finding: finding.column or finding.metric
    """The name by which `accept(column=…)` picks a finding, or None if it is accepted only with the whole check."""
    covered_by_acceptance: bool = True
    """Whether a batch's earlier acceptance still applies when this check judges the batch again."""
    charts: Mapping[str, tuple[str, Unit]] = field(default_factory=dict)
    """The title and the unit of each of its metrics that the report draws against a declared limit."""


_ALL = (
    Check(
        "volume",
        "Fails when the row count is out of line with earlier batches.",
        "volume.check:Volume",
        share=0.5,
        blocks_with_all=True,
        budget=lambda policy: policy.min_rows is not None or policy.max_age_hours is not None,
        long_history=True,
        follows_calendar=True,
    ),
    Check(
        "nulls",
        "Fails when a column has more nulls than usual.",
        "nulls.check:Nulls",
        share=0.2,
        blocks_with_all=True,
        budget=lambda policy: policy.max_null_rate is not None,
    ),
    Check(
        "duplicates",
        "Fails when a key repeats, or more rows do than usual.",
        "duplicates:Duplicates",
        share=0.15,
        blocks_with_all=True,
    ),
    Check("schema", "Fails when a column is added, dropped or retyped.", "schema.check:Schema", blocks_with_all=True),
    Check(
        "distribution",
        "Fails when a column's values are unlike those of earlier batches.",
        "distribution.check:Distribution",
        share=0.1,
        blocks_with_all=True,
        follows_calendar=True,
    ),
    Check(
        "restatement",
        "Fails when settled periods change: rows are lost or added, sums move, or a column is emptied.",
        "restatement.check:Restatement",
    ),
    Check(
        "references",
        "Fails when rows refer to keys that another table lacks, or a total parts from its parent's.",
        "references.check:References",
        default=False,
        requested=lambda policy: policy.references is not None,
        budget=lambda policy: bool(policy.references),
    ),
    Check(
        "duration",
        "Fails when the run takes much longer than usual, or than its budget.",
        "duration:Duration",
        share=0.05,
        blocks_with_all=True,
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
        blocks_with_all=True,
        default=False,
        requested=lambda policy: bool(policy.metrics),
        budget=lambda policy: True,
        long_history=True,
        follows_calendar=True,
    ),
)

CHECKS = {check.name: check for check in _ALL}
PROFILE_CHECKS = tuple(check.name for check in _ALL)
"""The checks that `detection` judges from a profile and its history."""
DATA_CHECKS = tuple(check.name for check in _ALL if check.kind == "data")
"""The profile checks that need the table to be measured."""


def register(check: Check) -> None:
    """Adds a feature's check, which policies can then name."""
    if CHECKS.setdefault(check.name, check) is not check:
        raise ValueError(f"There already is a check {check.name!r}.")


def wanted_checks(policy: "Policy", *, table: bool = True) -> tuple[str, ...]:
    """Names the checks that an asset gets under `policy`. `table` says whether the asset may hold a table."""
    wanted = (name for name, check in CHECKS.items() if (table and check.default) or check.requested(policy))
    return tuple(name for name in wanted if name not in policy.skip)


def feature_checks(policy: "Policy") -> tuple[str, ...]:
    """Names the checks that `policy` asks for and that a feature judges, which takes more than a profile."""
    return tuple(name for name in wanted_checks(policy) if name not in PROFILE_CHECKS)


def check_named(dagster_name: str) -> Check | None:
    """Finds our check by its name in Dagster. Gives None for anyone else's."""
    return CHECKS.get(dagster_name.removeprefix(CHECK_PREFIX)) if dagster_name.startswith(CHECK_PREFIX) else None


def accepted_as(finding: "Finding") -> str | None:
    """Gives the name by which `accept(column=…)` picks a finding, if it can be accepted on its own."""
    return CHECKS[finding.check].accepted_as(finding) if finding.check in CHECKS else None
