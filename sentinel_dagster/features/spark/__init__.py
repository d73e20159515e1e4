"""Judges what Spark did in a step, from its event log or its live session: budgets, advice and lineage."""

from ...records.settings.checks import Check, register

BUDGET_CHECK = "spark"
LINEAGE_CHECK = "lineage"
_FEATURE = f"{__name__}.orchestration.feature:Spark"

register(
    Check(
        BUDGET_CHECK,
        "Fails when the step's Spark jobs breach a budget.",
        feature=_FEATURE,
        kind="execution",
        default=False,
        requested=lambda policy: policy.spark is not None,
        blocks_with_all=True,
        acceptable=False,
        charts={
            "runtime_seconds": ("Spark run time", "seconds"),
            "spill_gb": ("Spark spill, GB", "number"),
            "skew": ("Spark skew", "number"),
            "failed_task_rate": ("Spark failed tasks", "share"),
            "efficiency": ("Spark efficiency", "share"),
            "regression": ("Spark run time change", "share"),
        },
    )
)
register(
    Check(
        LINEAGE_CHECK,
        "Fails when the step reads what it doesn't declare.",
        feature=_FEATURE,
        kind="execution",
        default=False,
        requested=lambda policy: policy.spark is not None if policy.lineage is None else policy.lineage,
        blocks_with_all=True,
        acceptable=False,
    )
)
