"""A history in one record."""

from .batch import Batch
from .stored import Stored


class Checkpoint(Stored):
    """Spares a check from reading an event for each old batch. Only a cache: without one, the events are read."""

    seen: int
    """It reflects the events of its batches up to this storage id."""
    batches: tuple[Batch, ...]
    """Abridged to their rows and run time."""
