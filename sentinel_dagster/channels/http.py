"""Posts JSON to a URL that is a secret."""

import json
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import mktime_tz, parsedate_tz
from itertools import islice
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from .errors import Refused, RetryLater
from .secrets import Setting, redact, reveal, variable_of

MAX_RETRY_AFTER = 3600
_REPLY_BYTES, _MAX_CHUNKS = 2000, 500
_SHORTEST_TOKEN = 8
_NOT_A_URL = "the URL must start with https:// or http://, and name a host"


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("https", "http") and bool(parts.hostname)


def _check_literal(url: str) -> str:
    if not variable_of(url) and not _is_url(url.strip()):
        raise ValueError(_NOT_A_URL)
    return url


Url = Annotated[Setting, AfterValidator(_check_literal)]
SecretUrl = Annotated[Url, Field(repr=False)]


def encode(body: Any) -> bytes:
    return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode(errors="replace")


def post(
    url: str,
    body: Any,
    *,
    timeout: float,
    headers: Mapping[str, str] | None = None,
    secrets: Iterable[str] = (),
    read_reply: bool = False,
) -> bytes:
    """Posts JSON, and gives the reply if `read_reply` is set.

    The URL and the headers' values may be `dg.EnvVar`s, and stay out of errors.
    """
    import requests

    url = reveal(url)
    if not _is_url(url):
        raise Refused(_NOT_A_URL)
    extra = {name: reveal(value) for name, value in (headers or {}).items()}
    parts = urlsplit(url)
    try:
        # A followed redirect would turn the POST into a GET, and report success for a lost message.
        with requests.post(
            url,
            data=encode(body),
            headers={"Content-Type": "application/json; charset=utf-8", "User-Agent": "sentinel-dagster", **extra},
            timeout=timeout,
            allow_redirects=False,
            stream=True,
        ) as response:
            if 200 <= response.status_code < 300:  # Delivered, however slowly the reply's body may come.
                return b"".join(islice(response.iter_content(_REPLY_BYTES), _MAX_CHUNKS if read_reply else 0))
            reply = next(response.iter_content(_REPLY_BYTES), b"").decode(errors="replace")
    except ValueError as error:
        raise Refused(f"the URL or a header is malformed ({type(error).__name__})") from None
    except requests.RequestException as error:  # Its text holds the URL.
        raise RetryLater(f"could not reach {parts.hostname} ({type(error).__name__})") from None

    status = response.status_code
    tokens = [piece for piece in re.split("[/?&=]", f"{parts.path}?{parts.query}") if len(piece) >= _SHORTEST_TOKEN]
    reply = redact(reply, [*tokens, *extra.values(), *secrets])
    reason = f"{parts.hostname} answered {status}: {' '.join(reply.split())[:200]}".rstrip(": ")
    if status in (408, 429) or status >= 500:
        raise RetryLater(reason, retry_after=_seconds(response.headers.get("Retry-After", "")))
    raise Refused(reason)


def _seconds(retry_after: str) -> float | None:
    """Reads the wait from a Retry-After header, which holds either seconds or a date."""
    if retry_after.isdecimal():
        return min(float(retry_after), MAX_RETRY_AFTER)
    moment = parsedate_tz(retry_after)
    return min(max(mktime_tz(moment) - time.time(), 0), MAX_RETRY_AFTER) if moment else None
