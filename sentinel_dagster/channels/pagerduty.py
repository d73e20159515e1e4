"""Sends to PagerDuty's Events API v2: one alert for each incident, which is resolved when the incident ends."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, ClassVar, Literal

from ..records.alerts.notification import Notification
from ..records.finding import Severity
from .channel import ChannelOptions
from .http import SecretUrl, post
from .secrets import Secret, reveal
from .wording import message_text, one_line, summary

MAX_SUMMARY = 1024
MAX_KEY = 255

_SEVERITIES = {Severity.LOW: "info", Severity.MEDIUM: "warning", Severity.HIGH: "error", Severity.CRITICAL: "critical"}


class PagerDuty(ChannelOptions):
    """Pages from HIGH up, unless `min_severity` says otherwise. For an EU account, set `url`."""

    PAUSE: ClassVar[float] = 0.5

    routing_key: Secret
    summaries: Literal[False] = False
    url: SecretUrl = "https://events.pagerduty.com/v2/enqueue"
    min_severity: Severity | None = Severity.HIGH

    def send(self, notification: Notification) -> None:
        # PagerDuty reminds by itself, and a trigger would page again after a person resolved the alert there.
        if notification.event not in ("resolved", "reminder", "summary"):
            self._post("trigger", notification, _trigger(notification))
        if notification.event in ("resolved", "test"):
            self._post("resolve", notification, {})

    def _post(self, action: str, notification: Notification, fields: dict[str, Any]) -> None:
        key = reveal(self.routing_key)
        event = {"routing_key": key, "event_action": action, "dedup_key": _dedup_key(notification.incident), **fields}
        post(self.url, event, timeout=self.timeout, secrets=[key])

    def _address(self) -> Iterable[str]:
        return [self.routing_key]


def _dedup_key(incident: str) -> str:
    return incident if len(incident.encode()) <= MAX_KEY else sha256(incident.encode()).hexdigest()


def _trigger(notification: Notification) -> dict[str, Any]:
    words = message_text(notification)
    details = {section.heading: [line.label + line.rest for line in section.lines] for section in words.sections}
    return {
        "payload": {
            "summary": summary(notification).encode()[:MAX_SUMMARY].decode(errors="ignore"),
            "source": one_line(notification.asset, MAX_KEY) or "sentinel",
            "severity": "info" if notification.event == "test" else _SEVERITIES[notification.severity],
            "timestamp": notification.at.isoformat(),
            "custom_details": {**details, "About": words.footer},
        },
        "client": "Sentinel",
        "links": [{"href": words.url, "text": "Open in Dagster"}] if words.url else [],
    }
