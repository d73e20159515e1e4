"""The shape of one column's values."""

from .stored import Record

QUANTILES = 25
BUCKETS = 32
SEVERAL = 5
"""A value that occurs fewer times than this is never stored as a category."""
DECIMALS = (0, 1, 2, 4)
TIME_QUANTILES = (0, 0.1, 0.5, 0.9, 1)


class Summary(Record):
    """Taken from a seeded sample of the values that are not null. Counts are out of `sampled`."""

    sampled: int
    distinct: int = 0
    blanks: int = 0
    """Zeros, or text that is empty or all spaces."""
    commonest: int = 0
    """How often the commonest value occurs."""
    mode: float | str | None = None
    """The commonest value, where it may be stored."""

    magnitude: float | None = None
    """The mean of log10 |x| over the numbers that are not zero. A change of unit shifts it."""
    magnitude_spread: float = 0
    negatives: int = 0
    quantiles: tuple[float, ...] = ()
    """The middles of `QUANTILES` equal slices of the numbers, rounded."""
    decimals: tuple[int, ...] = ()
    """The percentages of the different numbers that have more places than each of `DECIMALS`, up to the first zero."""

    length: float | None = None
    """The mean length of the text, in bytes."""
    longest: int | None = None
    """The characters of the longest text. Not of a private column."""
    piled: bool = False
    """Whether several different values are just that long, and far fewer are one shorter, as a cut leaves them."""
    upper: float = 0
    lower: float = 0
    digits: float = 0
    """The mean share of a value's characters that are capitals, small letters and digits."""
    categories: dict[str, int] = {}
    """The commonest values of a column that has few, each occurring `SEVERAL` times or more."""
    buckets: tuple[int, ...] = ()
    """Counts by five bits of each value's hash: enough to see the mix change, too few to identify a value."""


class Times(Record):
    """The span of a column's dates or timestamps, in the sample."""

    zoned: bool | None = None
    """Whether the timestamps have a zone. None for dates."""
    seconds: tuple[int, ...] = ()
    """The `TIME_QUANTILES`, since 1970. Times with no zone are read as UTC. Empty for a private column."""
    distinct: int = 1
