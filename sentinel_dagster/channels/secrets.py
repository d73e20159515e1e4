"""Settings that may be a `dg.EnvVar`, which is read when a message is sent and not before."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator

from .errors import Refused


def _keep_as_given(value: Any) -> str:
    # Pydantic's own validation would flatten an EnvVar into the variable's name.
    if not isinstance(value, str):
        raise ValueError(f"expected text or a dg.EnvVar, not {type(value).__name__}")
    return value


Setting = Annotated[str, PlainValidator(_keep_as_given)]
Secret = Annotated[Setting, Field(repr=False)]
Settings = Annotated[tuple[Setting, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def variable_of(setting: str) -> str | None:
    """Gives the name of the environment variable that a setting stands for, if it does."""
    return getattr(setting, "env_var_name", None)


def reveal(setting: Any) -> str:
    """Gives a setting's value, without the line break that a secrets file tends to add."""
    variable = variable_of(setting)
    value: str | None = setting.get_value() if variable else setting
    if variable and not value:
        raise Refused(f"the environment variable {variable} is not set where the code location runs")
    return (value or "").strip()


def redact(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def without_urls(text: str) -> str:
    """Masks the URLs in an error from code whose secrets we don't know. HTTP clients quote the URL, or its path."""
    return re.sub(r"\b\w{1,20}://\S+|(?<=url: )\S+", "***", text)
