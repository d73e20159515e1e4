"""The shape of one column's values."""

from .stored import Record


class Summary(Record):
    """Taken from a seeded sample of the values that are not null."""

    sampled: int
