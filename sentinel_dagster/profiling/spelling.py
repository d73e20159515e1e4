"""One spelling for each value and each column name, whichever engine held it."""

from collections.abc import Iterable, Mapping, Set
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np

NULL = "(null)"


def column_names(labels: Iterable[object]) -> list[str]:
    """Text, and distinct: a second column "a" is "a (2)"."""
    names = [encodable(str(label)) for label in labels]
    taken, seen = set(names), dict.fromkeys(names, 0)
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def encodable(text: str) -> str:
    """Python's text may hold lone surrogates, which UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode()


def label(value: object) -> str:
    """A value as a person would name its segment or partition."""
    return value if isinstance(value, str) else spell(value)


def spell(value: object) -> str:
    """Text that is equal just where the values are: 1 and 1.0 are, 1 and "1" are not."""
    match value:
        case None:
            return NULL
        case str():
            return repr(str(value))
        case bool() | np.bool_():
            return "true" if value else "false"
        case np.datetime64() | np.timedelta64() | timedelta() | time() | UUID():
            return str(value)
        case int() | np.integer():
            return str(value)
        case float() | np.floating():
            return str(int(value)) if value.is_integer() else str(value)
        case Decimal():
            digits = format(value, "f") if value else "0"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case datetime():
            return (value.astimezone(UTC) if value.tzinfo else value).isoformat(" ")
        case date():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return repr(bytes(value))
        case Mapping():
            return "{" + ", ".join(sorted(f"{spell(key)}: {spell(item)}" for key, item in value.items())) + "}"
        case Set():
            return "{" + ", ".join(sorted(map(spell, value))) + "}"
        case np.ndarray():
            return spell(value.tolist())
        case list() | tuple():
            return "[" + ", ".join(map(spell, value)) + "]"
    return encodable(repr(value))
