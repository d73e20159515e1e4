"""Sends Block Kit messages to a Slack incoming webhook."""

import html
import re
from collections.abc import Sequence
from typing import Any, ClassVar

from ..records.alerts.notification import Notification
from .channel import ChannelOptions
from .http import SecretUrl, encode, post
from .wording import Line, MessageText, fit_to_limits

MAX_HEADER = 150
MAX_SECTION = 3000
MAX_MESSAGE = 12_000
"""The most bytes in a message. Slack documents no limit, but is reported to fail from about 13,000."""

# Slack has no escape for its marks of bold, italic, strike-through, code and emoji.
_LOOKS_MARKED_UP = re.compile(r"[*~`]|(?<![^\W_])_|:[\w+-]*[a-z][\w+-]*:")

Block = dict[str, Any]


class Slack(ChannelOptions):
    """Posts to the channel that an incoming webhook belongs to."""

    DIGESTS: ClassVar[bool] = True
    PAUSE: ClassVar[float] = 1

    url: SecretUrl

    def send(self, notification: Notification) -> None:
        post(self.url, fit_to_limits(notification, _message, _fits), timeout=self.timeout)


def _message(words: MessageText) -> dict[str, Any]:
    footer = [Line("Open in Dagster", url=words.url)] if words.url else []
    blocks = [
        {"type": "header", "text": _plain(_header(words.title))},
        *([{"type": "section", "text": _plain(_escaped(words.lead))}] if words.lead else []),
        *({"type": "section", "text": _text(section.lines, section.heading)} for section in words.sections),
        {"type": "context", "elements": [_text([line]) for line in (*footer, Line("", words.footer))]},
    ]
    fallback = _escaped(f"{words.title}. {words.lead}")
    return {"text": fallback, "mrkdwn": False, "blocks": blocks, "unfurl_links": False, "unfurl_media": False}


def _fits(message: dict[str, Any]) -> bool:
    sections = [block["text"]["text"] for block in message["blocks"] if block["type"] == "section"]
    return len(encode(message)) <= MAX_MESSAGE and all(_length(text) <= MAX_SECTION for text in sections)


def _text(lines: Sequence[Line], heading: str = "") -> Block:
    """Renders lines with links, or as plain text where Slack would take a user's text for formatting."""
    plain = any(_LOOKS_MARKED_UP.search(line.label + line.rest) for line in lines)
    rows = [heading if plain else f"*{heading}*"] if heading else []
    for line in lines:
        label = _escaped(line.label)
        linked = f"<{_escaped(line.url)}|{label}>" if line.url and not plain else label
        rows.append(("• " if heading and len(lines) > 1 and not line.code else "") + linked + _escaped(line.rest))
    text = "\n".join(rows)
    return _plain(text) if plain else {"type": "mrkdwn", "text": text, "verbatim": True}


def _plain(escaped: str) -> Block:
    return {"type": "plain_text", "text": escaped, "emoji": False}


def _header(title: str) -> str:
    while _length(_escaped(title)) > MAX_HEADER:
        title = title[:-2] + "…"
    return _escaped(title)


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _length(text: str) -> int:
    """Measures a text with an emoji as two characters, in case Slack counts as JavaScript does."""
    return len(text.encode("utf-16-le")) // 2
