"""Where a seeded batch belongs."""

from datetime import datetime

from .stored import Stored


class Seed(Stored):
    """As the user gave it: `seed()` doesn't know how the asset is partitioned, so the reader places it."""

    at: datetime | None = None
    """May have no zone."""
    partition: str | None = None
