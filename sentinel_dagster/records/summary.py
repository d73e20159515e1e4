"""The shape of one column's values."""

from typing import Any, Self

from pydantic import Field

from .private import Private
from .stored import Record

QUANTILES = 25
BUCKETS = 32
FEW_VALUES = 60
"""Only a column with at most so many different values has any of them stored or named."""
SEVERAL = 5
"""The fewest rows that a stored value or number may stand for."""
PLACEHOLDERS = frozenset({"", "-", "?", "0", "n/a", "na", "nan", "none", "null", "unknown", "undefined", "missing"})
"""Words that describe nobody, and so may be named in a column of any kind."""
DECIMALS = (0, 1, 2, 4)
TIME_QUANTILES = (0, 0.1, 0.5, 0.9, 1)


class Summary(Record):
    """The shape of a seeded sample of a column's values, without its nulls. Counts are out of `sampled`."""

    sampled: int
    distinct: int = 0
    blanks: int = 0
    """The count of zeros, or of texts that are empty or all spaces."""
    commonest: int = 0
    """How often the commonest value occurs."""
    mode: float | str | None = None
    """The commonest value, where it may be stored."""

    magnitude: float | None = None
    """The mean of log10 |x| over the numbers that are not zero. A change of unit shifts it."""
    magnitude_spread: float = 0
    negatives: int = 0
    quantiles: tuple[float, ...] = ()
    """The middles of `QUANTILES` equal slices of the numbers, pooled and rounded. A few rows have none."""
    decimals: tuple[int, ...] = ()
    """The percentages of the different numbers that have more places than each of `DECIMALS`, up to the first zero."""

    length: float | None = None
    """The mean length of the text, in bytes."""
    longest: int | None = None
    """The length of the longest text, in characters."""
    piled: bool = False
    """Whether many different texts have exactly the longest length, as they do after truncation."""
    upper: float = 0
    """The mean share of a value's characters that are capital letters."""
    lower: float = 0
    """The mean share of a value's characters that are small letters."""
    digits: float = 0
    """The mean share of a value's characters that are digits."""
    categories: dict[str, int] = Field(default_factory=dict)
    """The commonest values of a column that has few, each occurring `SEVERAL` times or more."""
    buckets: tuple[int, ...] = ()
    """Counts by five bits of each value's hash: enough to see the mix change, too few to identify a value."""

    def without_values(self, private: Private) -> Self:
        """Keeps only what a private column may store: counts, the look of its text, and its order of magnitude."""
        magnitude = None if self.magnitude is None else round(self.magnitude, 1)
        update: dict[str, object] = {"mode": None, "quantiles": (), "decimals": (), "categories": {}}
        if private.by != "some values":  # Otherwise the hashes are what shows that personal values have strayed in.
            update["buckets"] = ()
        if private.by == "policy":
            update |= {"longest": None, "piled": False}
        elif isinstance(self.mode, str) and self.mode.strip().lower() in PLACEHOLDERS:
            del update["mode"]
        return self.model_copy(update={**update, "magnitude": magnitude})


class Times(Record):
    """The span of a column's dates or timestamps, in the sample."""

    zoned: bool | None = None
    """Whether the timestamps have a zone. None for dates."""
    seconds: tuple[int, ...] = ()
    """The `TIME_QUANTILES` of the real times, since 1970. No zone is read as UTC. Empty for a private column."""
    distinct: int = 1
    sampled: int = 0
    """The count of sampled times. It is 0 in a profile that didn't count placeholders."""
    placeholders: int = 0
    """How many of them only stand for "unknown" or "never"."""


def is_placeholder_time(seconds: Any) -> Any:
    """Says which seconds since 1970 mean 1900-01-01 or before, 1970-01-01, or 2099-12-31 or after, in any zone."""
    return (seconds < -2_208_902_400) | (abs(seconds) <= 14 * 3600) | (seconds >= 4_102_272_000)
