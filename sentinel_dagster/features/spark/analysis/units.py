"""Sizes, times and ratios, as people read them."""

from ....records.wording import lasting


def size(count: float) -> str:
    """In the units of Spark's UI, such as "1.5 GiB"."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 999.5 else lasting(ms / 1000)


def times(ratio: float) -> str:
    return f"{ratio:.3g}×" if ratio < 100 else f"{ratio:,.0f}×"
