"""The limits on a step's Spark jobs."""

from .options import Options


class SparkBudget(Options):
    """Only the budgets that are set are enforced."""

    max_runtime: float | None = None
    max_spill_gb: float | None = None
    max_skew: float | None = None
    max_failed_task_rate: float | None = None
    min_efficiency: float | None = None
    max_regression: float | None = None
