"""Numbers and values as a sentence gives them."""

import math


def number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def times(factor: float) -> str:
    """For example "about 100 times" or "about 1/100 of". A factor near a power of ten is taken to be one."""
    size = abs(math.log10(factor))
    rounded = 10.0 ** round(size) if size > 0.5 and abs(size - round(size)) < 0.12 else float(f"{10**size:.2g}")
    if factor >= 1:
        return f"about {number(rounded)} times"
    return f"about 1/{number(round(rounded))} of" if rounded >= 2.5 else f"about {factor:.0%} of"


def quoted(value: float | str) -> str:
    return f'"{value}"' if isinstance(value, str) else f"{value:g}"
