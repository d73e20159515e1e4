"""Renders a notification in Slack's Block Kit, where users' text never becomes markup or a mention."""

import html
import re
from collections.abc import Sequence
from typing import Any

from ..records.alerts.notification import Notification
from .http import encode
from .wording import Line, MessageText, fit_to_limits, summary

MAX_HEADER = 150
MAX_SECTION = 3000
MAX_MENTIONS = 50
MAX_MESSAGE = 12_000
"""The most bytes in a message. Slack documents no limit, but is reported to fail from about 13,000."""

# Slack has no escape for its marks of bold, italic, strike-through, code and emoji.
_LOOKS_MARKED_UP = re.compile(r"[*~`]|(?<![^\W_])_|:[\w+-]*[a-z][\w+-]*:")

Block = dict[str, Any]


def full_message(notification: Notification, mentioned: Sequence[str]) -> dict[str, Any]:
    """Renders as much of a notification as fits, and mentions the members and user groups that have these ids."""
    return fit_to_limits(notification, lambda words: _message(words, mentioned), _fits)


def short_message(notification: Notification) -> dict[str, Any]:
    """Renders a notification in one line."""
    line = _escaped(summary(notification))
    return {"text": line, "blocks": [{"type": "section", "text": _plain(line)}]}


def _message(words: MessageText, mentioned: Sequence[str]) -> dict[str, Any]:
    footer = [Line("Open in Dagster", url=words.url)] if words.url else []
    # Mentions have a block of their own, so that all other text can stay escaped.
    mentions = " ".join(f"<!subteam^{each}>" if each[0] == "S" else f"<@{each}>" for each in mentioned[:MAX_MENTIONS])
    blocks = [
        {"type": "header", "text": _plain(_header(words.title))},
        *([{"type": "section", "text": _plain(_escaped(words.lead))}] if words.lead else []),
        *([{"type": "section", "text": _marked_up(mentions)}] if mentions else []),
        *({"type": "section", "text": _text(section.lines, section.heading)} for section in words.sections),
        {"type": "context", "elements": [_text([line]) for line in (*footer, Line("", words.footer))]},
    ]
    return {"text": _escaped(f"{words.title}. {words.lead}"), "blocks": blocks}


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
    return _plain(text) if plain else _marked_up(text)


def _marked_up(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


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
