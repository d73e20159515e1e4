"""Spells values and column names as text, the same whichever engine held them."""

import io
import pickle
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from hashlib import sha256
from typing import Any
from uuid import UUID

import numpy as np

NULL = "(null)"
LONG_LIST = 32


def column_names(labels: Iterable[object]) -> list[str]:
    """Makes columns' labels into distinct names: a second column "a" becomes "a (2)"."""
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
    """Escapes the lone surrogates that Python's text may hold and UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode()


def label(value: object) -> str:
    """Spells a value as a person would name its segment or partition."""
    return value if isinstance(value, str) else spell(value)


def spell(value: object, other: Callable[[object], str] = repr) -> str:
    """Spells a value so that 1 and 1.0 are alike, but 1 and "1" are not. `other` spells any other class."""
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
            return "{" + ", ".join(sorted(f"{spell(k, other)}: {spell(v, other)}" for k, v in value.items())) + "}"
        case Set():
            return "{" + ", ".join(sorted(spell(item, other) for item in value)) + "}"
        case np.ndarray() | list() | tuple() if digest := _digest_of_numbers(value):
            return digest
        case np.ndarray():
            return spell(value.tolist(), other)
        case list() | tuple():
            return "[" + ", ".join(spell(item, other) for item in value) + "]"
    return encodable(other(value))


def fingerprint(value: object) -> str:
    """Gives a short text that is equal for two values exactly when they are equal."""
    if isinstance(value, bytes | bytearray):
        return sha256(value).hexdigest()
    text = spell(value, _state)
    return text if len(text) < 64 else sha256(text.encode()).hexdigest()


def _digest_of_numbers(values: Any) -> str | None:
    """Hashes a long list of numbers, such as an embedding, which would be slow to spell. Gives None otherwise."""
    if isinstance(values, np.ndarray):
        if values.size < LONG_LIST or values.dtype.kind not in "iuf":
            return None
    elif len(values) < LONG_LIST or not set(map(type, values)) <= {int, float, np.float32, np.float64}:
        return None
    numbers = np.asarray(values)
    if (abs(numbers) >= 2**53).any():  # Floats can't tell such integers apart.
        return None
    return f"{numbers.shape} {sha256((numbers.astype(float) + 0.0).tobytes()).hexdigest()}"


class _StatePickler(pickle.Pickler):
    def persistent_id(self, obj: object) -> int | None:
        return id(obj) if isinstance(obj, type) else None  # A class within a function can't be pickled.


def _state(value: object) -> str:
    """Hashes all that an object holds, since its `repr` may omit some. Without `==`, it equals only itself."""
    if type(value).__eq__ is not object.__eq__:
        pickler = _StatePickler(state := io.BytesIO())
        pickler.fast = True  # Otherwise the bytes depend on which parts are shared.
        with suppress(Exception):
            pickler.dump(value)
            return sha256(state.getvalue()).hexdigest()
    return f"<{id(value)}>"
