"""The limits on a step's Spark jobs."""

from .options import Options

PROFILING_TAG = "sentinel-profiling"
"""On the Spark jobs that our profiling runs, which count against no budget and are no lineage."""


class SparkBudget(Options):
    """Only the budgets that are set are enforced."""

    max_runtime: float | None = None
    max_spill_gb: float | None = None
    max_skew: float | None = None
    max_failed_task_rate: float | None = None
    min_efficiency: float | None = None
    max_regression: float | None = None
