"""Any other service, through Apprise."""

import re
from typing import Any, ClassVar

from ..records.alerts.notification import Notification
from .channel import ChannelOptions, require
from .errors import Refused, RetryLater
from .secrets import Secret, reveal
from .wording import MessageText, body_text, fit_to_limits

_MENTION = re.compile(r"<(?=[^\s=>\d])|(?<!\w)@(?=\w)|@(?=everyone|here)")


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
        room = service.body_maxlen

        def fits(words: MessageText) -> bool:
            return len(body_text(words)) + (0 if service.title_maxlen else len(words.title) + 2) <= room

        words = fit_to_limits(notification, lambda words: words, fits)
        with client.notify(
            title=_defused(words.title),
            body=_defused(body_text(words))[:room],
            body_format="text",
            notify_type=_kind(notification),
            timeout=self.timeout,
        ) as result:
            if not result:
                # Apprise doesn't tell an outage from a refusal.
                raise RetryLater(f"Apprise could not deliver to {service.service_name} ({result.status.name.lower()})")


def _defused(text: str) -> str:
    """Apprise's plugins for Slack and Discord make mentions of <!channel> and @everyone. These only look alike."""
    return _MENTION.sub(lambda mark: "‹" if mark[0] == "<" else "＠", text)


def _kind(notification: Notification) -> str:
    if notification.event in ("resolved", "test"):
        return "success"
    if notification.event == "summary":
        return "info"
    return "failure" if notification.severity.is_error else "warning"
