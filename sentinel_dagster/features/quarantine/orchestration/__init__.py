"""`quarantine()`, the counts that it leaves in a materialization, and the check that reads them."""

from .check import evaluate
from .recording import claim, quarantine

__all__ = ["claim", "evaluate", "quarantine"]
