"""Sends Adaptive Cards to a Teams Workflows webhook."""

import json
from typing import Any, ClassVar

from ..records.alerts.notification import Notification
from .channel import ChannelOptions
from .http import SecretUrl, post
from .wording import Line, MessageText, fit_to_limits

MAX_BYTES = 20_000
"""The most bytes in a message. Microsoft's limit is 28 KB, but it counts more than is sent."""
_COLOURS = {"success": "good", "info": "default", "warning": "warning", "failure": "attention"}

Element = dict[str, Any]


class Teams(ChannelOptions):
    """Posts a card through a workflow whose trigger is "When a Teams webhook request is received"."""

    DIGESTS: ClassVar[bool] = True
    PAUSE: ClassVar[float] = 0.25

    url: SecretUrl

    def send(self, notification: Notification) -> None:
        colour = _COLOURS[notification.tone]
        message = fit_to_limits(
            notification, lambda words: _message(words, colour), lambda m: len(json.dumps(m)) <= MAX_BYTES
        )
        post(self.url, message, timeout=self.timeout)


def _message(words: MessageText, colour: str) -> dict[str, Any]:
    body = [_paragraph(_run(words.title, size="large", weight="bolder", color=colour)), _paragraph(_run(words.lead))]
    for section in words.sections:
        body.append(_paragraph(_run(section.heading, weight="bolder"), spacing="medium"))
        body += map(_line, section.lines)
    body.append(_paragraph(_run(words.footer, size="small", isSubtle=True), spacing="medium"))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": [paragraph for paragraph in body if paragraph["inlines"]],
        "actions": [{"type": "Action.OpenUrl", "title": "Open in Dagster", "url": words.url}] if words.url else [],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return {"type": "message", "attachments": [attachment]}


def _line(line: Line) -> Element:
    link = {"color": "accent", "selectAction": {"type": "Action.OpenUrl", "url": line.url}} if line.url else {}
    code = {"fontType": "monospace"} if line.code else {}
    return _paragraph(_run(line.label, **link), _run(line.rest, **code), spacing="small")


def _paragraph(*runs: Element, **style: Any) -> Element:
    # A TextBlock would read users' text as Markdown. A TextRun doesn't.
    return {"type": "RichTextBlock", "inlines": [run for run in runs if run["text"]], **style}


def _run(text: str, **style: Any) -> Element:
    return {"type": "TextRun", "text": text, **style}
