"""What builds on the core. Importing a feature's package registers its checks, and loads nothing else."""

from . import quarantine, spark, models  # noqa: F401, I001 (their checks are shown in this order)
