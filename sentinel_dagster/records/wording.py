"""Phrases that several kinds of message share."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches

_SECRETS = re.compile(r"(?<=://)[^/:@]*:[^/]*@|\?.*")


def counted(count: int, singular: str, plural: str | None = None) -> str:
    """Writes a count with its noun, as in "1 asset" or "1,200 assets"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """Joins names into a phrase, as in "a, b and c" or "a, b and 7 more"."""
    shown = list(names)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def percent(share: float) -> str:
    """Writes a share with two significant digits, but never as "100%" if it is less than all."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{float(f'{100 * share:.2g}'):,.6f}".rstrip("0").rstrip(".") + "%"


def number(value: float) -> str:
    """Writes a number with three significant digits, or with all its digits before the point."""
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-4:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def times(factor: float) -> str:
    """Writes a factor, as in "about 100 times" or "about 1/100 of". One near a power of ten is rounded to that."""
    size = abs(math.log10(factor))
    rounded = 10.0 ** round(size) if size > 0.5 and abs(size - round(size)) < 0.12 else float(f"{10**size:.2g}")
    if factor >= 1:
        return f"about {number(rounded)} times"
    return f"about 1/{number(round(rounded))} of" if rounded >= 2.5 else f"about {factor:.0%} of"


def quoted(value: float | str) -> str:
    return f'"{value}"' if isinstance(value, str) else f"{value:g}"


def lasting(seconds: float) -> str:
    """Writes a duration, as in "1.5 s", "12 min" or "3.25 h"."""
    unit, length = ("s", 1) if seconds < 120 else ("min", 60) if seconds < 7200 else ("h", 3600)
    return f"{float(f'{seconds / length:.3g}'):,g} {unit}"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Offers the nearest known name in a sentence with a leading space, or gives "" if none is near."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def printable(value: object) -> str:
    """Writes a value on one line, with control characters and lone surrogates spelt out."""
    text = str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def markdown_text(text: str) -> str:
    """Escapes text so that Markdown shows it as it is, on one line and with no address turned into a link."""
    marks = r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])|^[#+-]"  # An underscore within a word is no mark.
    escaped = re.sub(marks, r"\\\g<0>", " ".join(text.split()))
    return re.sub(r"(?<=:)(?=//)|(?<=www)(?=\.)", "\u200b", escaped)


def cause(error: BaseException, most: int = 300) -> str:
    """Describes an exception in one line."""
    first_line, _, rest = str(error).strip().partition("\n")
    if type(error).__name__ == "Py4JJavaError":  # Its first line only says that a call to Java failed.
        first_line = rest.partition("\n")[0].removeprefix(": ") or first_line
    return f"{type(error).__name__}: {first_line[:most]}".rstrip(": .")


def without_secrets(location: str) -> str:
    """Removes a URL's password and its query, which may hold a token."""
    return _SECRETS.sub("", location) if "://" in location else location
