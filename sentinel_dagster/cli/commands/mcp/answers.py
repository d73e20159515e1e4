"""Cuts an answer to a size that an assistant can take in."""

import json
from typing import Any

from ...terminal import plain_json

MAX_CHARACTERS = 20_000
_CUTS = ((100, 2000), (50, 2000), (20, 2000), (10, 2000), (5, 1000), (3, 500), (1, 200), (0, 50))
"""Ever shorter forms: the items of each list, and the characters of each text."""


def bounded(answer: object) -> str:
    """Gives the fullest JSON that fits. A list or a text that was cut says so at its end."""
    plain = plain_json(answer)
    for items, characters in _CUTS:
        text = json.dumps(_cut(plain, items, characters), ensure_ascii=False, separators=(",", ":"))
        if len(text) <= MAX_CHARACTERS:
            break
    return text.encode(errors="replace").decode()


def _cut(value: Any, items: int, characters: int) -> Any:
    match value:
        case dict():
            return {name: _cut(each, items, characters) for name, each in value.items()}
        case list():
            more = [f"… and {len(value) - items:,} more, not shown"] if len(value) > items else []
            return [*(_cut(each, items, characters) for each in value[:items]), *more]
        case str() if len(value) > characters:
            return value[:characters] + "… (cut short)"
    return value
