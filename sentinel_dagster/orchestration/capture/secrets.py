"""Keeps credentials out of the error of a connection that failed. Drivers quote what they were given."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...channels.secrets import redact

MAX_DEPTH = 4
MAX_LENGTH = 300
MIN_SECRET_LENGTH = 4
"""The shortest secret that is blotted out. A shorter one would match parts of ordinary words."""

_SECRET_NAME = re.compile(r"pass|pwd$(?<!^pwd)(?<!oldpwd)|secret|token|key|credential|dsn|conn.*str|ur[il]$", re.I)
_IN_TEXT = re.compile(r"""(?<=://)\S+(?=@)|(?:password|pwd|token|secret)\s*=\s*(?:'[^']*'|"[^"]*"|[^\s;&]+)""", re.I)


def cause_without_secrets(error: BaseException, settings: Any) -> str:
    """Gives an exception in one line, less whatever `settings` or the environment hold under a secret's name."""
    secrets = [secret for secret in _secrets_in([settings, os.environ]) if len(secret) >= MIN_SECRET_LENGTH]
    text = " ".join(_IN_TEXT.sub("***", redact(str(error), secrets)).split())
    return f"{type(error).__name__}: {text[:MAX_LENGTH]}".rstrip(": .")


def holds_secret(name: str, value: Any) -> bool:
    """Says whether a setting has a secret's name, or holds something that has, or a login."""
    return any(_secrets_in({name: value})) or bool(_IN_TEXT.search(str(value)))


def _secrets_in(value: Any, is_secret: bool = False, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        # A driver that can't parse a connection string quotes a piece of it.
        yield from [value, *re.findall(r"(?:(?<=:)[^/@\s][^@\s]*(?=@))|(?<=password=)\S+", value)] if is_secret else ()
    elif depth > MAX_DEPTH:
        return
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _secrets_in(each, is_secret, depth + 1)
    else:
        for name, each in (value if isinstance(value, Mapping) else getattr(value, "__dict__", {})).items():
            yield from _secrets_in(each, is_secret or bool(_SECRET_NAME.search(str(name))), depth + 1)
