"""Sends to any other service, through the Apprise library."""

import re
from dataclasses import replace
from typing import Any, ClassVar

from ..records.alerts.notification import Notification
from ..records.heavy_imports import require
from .channel import ChannelOptions
from .errors import Refused, RetryLater
from .secrets import Secret, reveal
from .wording import Line, MessageText, Section, body_text, fit_to_limits, title

_MENTION = re.compile(r"<(?=[^\s=>\d])|(?<!\w)@(?=\w)|@(?=everyone|here)")
_LEFT_OUT = Line("", "Not shown, as a chat would take part of it for a mention. sentinel explain gives it.")


class Apprise(ChannelOptions):
    """Sends plain text to one Apprise URL. Use one channel for each, so that each is retried on its own."""

    DIGESTS: ClassVar[bool] = True

    url: Secret

    def model_post_init(self, _: Any) -> None:
        require("apprise", extra="apprise")

    def send(self, notification: Notification) -> None:
        import apprise

        client = apprise.Apprise()
        if not client.add(reveal(self.url)) or len(client) != 1:
            raise Refused("the URL is not one valid Apprise URL")
        service = client[0]
        room = service.body_maxlen - (0 if service.title_maxlen else len(title(notification)) + 2)
        body = fit_to_limits(notification, _body, lambda text: len(text) <= room)
        with client.notify(
            title=_defused(title(notification)),
            body=_cut(body, room),
            body_format="text",
            notify_type=notification.tone,
            timeout=self.timeout,
        ) as result:
            if not result:
                # Apprise doesn't tell an outage from a refusal.
                raise RetryLater(f"Apprise could not deliver to {service.service_name} ({result.status.name.lower()})")


def _body(words: MessageText) -> str:
    """Gives the plain text. A query that looks like a mention is left out, since changing it would break it."""

    def checked(line: Line) -> Line:
        return _LEFT_OUT if line.code and _MENTION.search(line.text) else line

    sections = [Section(section.heading, list(map(checked, section.lines))) for section in words.sections]
    return _defused(body_text(replace(words, sections=sections)))


def _cut(body: str, room: int) -> str:
    """Shortens a text at the end of a line, since half of a command would accept more than the whole."""
    return body if len(body) <= room else body[:room].rpartition("\n")[0] or body[: max(room, 1)]


def _defused(text: str) -> str:
    """Replaces < and @ with lookalikes where Apprise would make a mention of them, as of <!channel> and @everyone."""
    return _MENTION.sub(lambda mark: "‹" if mark[0] == "<" else "＠", text)
