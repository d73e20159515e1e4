"""Sends to Slack: through an incoming webhook, or as a bot that keeps one thread for each incident."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from ..records.alerts.notification import Notification
from .channel import ChannelOptions
from .errors import Refused, RetryLater
from .http import SecretUrl, Url, post
from .secrets import Setting, redact, reveal
from .slack_blocks import full_message, short_message

_MEMBER_OR_GROUP = re.compile(r"[UWS][A-Z0-9]{2,}")
_PASSING = {"ratelimited", "rate_limited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
"""The errors after which the same call may succeed."""
_THREAD_CLOSED = {
    "message_not_found",
    "thread_not_found",
    "cannot_reply_to_message",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
    "cant_update_message",
    "edit_window_closed",
}
"""The errors which say that an incident's first message is gone, or can no longer be edited or replied to."""
_REMEDIES = {
    "not_in_channel": "invite the app to the channel",
    "channel_not_found": "check the channel's id, and invite the app if the channel is private",
    "missing_scope": "give the app the scope chat:write",
    **dict.fromkeys(("invalid_auth", "token_revoked", "token_expired", "account_inactive"), "it needs a new token"),
}
_NO_PREVIEWS = {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


class _ThreadClosed(Refused):
    """An incident's thread can't be used, so its message is posted afresh."""


class Slack(ChannelOptions):
    """Posts with a bot's `token` to a `channel`, in threads, or else to the `url` of an incoming webhook.

    `mentions` gives the id of each owner's Slack member or user group, as in `{"team:billing": "S012AB3CD"}`.
    """

    DIGESTS: ClassVar[bool] = True
    PAUSE: ClassVar[float] = 1

    url: Url | None = Field(default=None, repr=False)
    token: Setting | None = Field(default=None, repr=False)
    channel: Setting | None = None
    mentions: Mapping[str, str] = {}
    api_url: SecretUrl = "https://slack.com/api"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.url is None) == (self.token is None) or (self.token is None) != (self.channel is None):
            raise ValueError("Slack takes either a bot's token and a channel, or the url of an incoming webhook.")
        for owner, slack_id in self.mentions.items():
            if not _MEMBER_OR_GROUP.fullmatch(slack_id):
                raise ValueError(
                    f"The mention of {owner!r} must be the id of a member, such as U012AB3CD, or of a user group, "
                    "such as S012AB3CD. Slack doesn't mention by name."
                )
        return self

    def send(self, notification: Notification) -> None:
        self.send_in_thread(notification, None)

    def send_in_thread(self, notification: Notification, thread: str | None) -> str | None:
        """Posts a message, as a reply if its incident has a thread, and gives the thread for the next one."""
        message = full_message(notification, self._mentioned(notification))
        if self.url is not None:
            post(self.url, message | _NO_PREVIEWS, timeout=self.timeout)
            return None
        if thread:
            channel, ts = thread.split()
            try:
                reply = message
                if notification.event == "resolved":  # The edit comes first, since only it is harmless to repeat.
                    self._call("chat.update", {**message, "channel": channel, "ts": ts, "parse": "none"})
                    reply = short_message(notification)
                place = {"channel": channel, "thread_ts": ts, "reply_broadcast": notification.event == "updated"}
                return self._post(reply | place)
            except _ThreadClosed:
                pass
        return self._post(message | {"channel": reveal(self.channel)})

    def _post(self, message: dict[str, Any]) -> str:
        answer = self._call("chat.postMessage", message | _NO_PREVIEWS)
        # Slack may also put a reply to a deleted message into the channel, where it starts a new thread.
        return f"{answer['channel']} {answer.get('message', {}).get('thread_ts') or answer['ts']}"

    def _call(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Calls Slack's Web API, which reports most failures in the body of a reply with the status 200."""
        token, url = reveal(self.token), f"{reveal(self.api_url).rstrip('/')}/{method}"
        headers = {"Authorization": f"Bearer {token}"}
        reply = post(url, arguments, timeout=self.timeout, headers=headers, secrets=[token], read_reply=True)
        try:
            answer: dict[str, Any] = json.loads(reply)
            if answer["ok"]:
                return answer
            error = redact(answer["error"], [token])
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RetryLater(f"the answer to {method} is not that of Slack's Web API") from None
        reason = f"Slack answered {error}" + (f": {_REMEDIES[error]}" if error in _REMEDIES else "")
        raise (RetryLater if error in _PASSING else _ThreadClosed if error in _THREAD_CLOSED else Refused)(reason)

    def _mentioned(self, notification: Notification) -> list[str]:
        """Gives the ids of those who should act: the origin's owners or, where it has none, the nearest below it."""
        owners: list[str] = []
        for each in (notification, *notification.entries):
            if each.event in ("opened", "updated", "reminder") and notification.event != "summary":
                owners += each.owners or next((below.owners for below in each.at_risk if below.owners), ())
        ids = {owner.casefold(): slack_id for owner, slack_id in self.mentions.items()}
        return list(dict.fromkeys(ids[owner] for owner in map(str.casefold, owners) if owner in ids))

    def _address(self) -> Iterable[str]:
        # A new token must not lose the threads.
        return [address for address in (self.url, self.channel) if address is not None]
