"""Sends versioned JSON for a program to read."""

from collections.abc import Mapping
from math import isfinite
from typing import Any

from pydantic import Field

from ..records.alerts.notification import Anomaly, Notification
from .channel import ChannelOptions
from .http import SecretUrl, post
from .secrets import Setting
from .wording import summary

VERSION = 1
"""The payload's version. Within one, fields may be added, but never changed or removed."""

MAX_ITEMS = 1000
_LISTS = ("partitions", "findings", "symptoms", "at_risk", "unaffected")
_FINDING_FIELDS = {
    "check",
    "rule",
    "status",
    "severity",
    "column",
    "segment",
    "metric",
    "value",
    "expected",
    "low",
    "high",
    "where",
    "predicate",
    "query",
}


class Webhook(ChannelOptions):
    """Posts each notification as JSON. docs/channels.md lists the fields."""

    url: SecretUrl
    headers: Mapping[str, Setting] = Field(default={}, repr=False)

    def send(self, notification: Notification) -> None:
        headers = {"Idempotency-Key": notification.id, **self.headers}
        post(self.url, payload(notification), headers=headers, timeout=self.timeout)


def payload(notification: Notification) -> dict[str, Any]:
    n, most = notification, MAX_ITEMS
    return {
        "version": VERSION,
        "id": n.id,
        "event": n.event,
        "incident": n.incident,
        "asset": n.asset,
        "severity": n.severity.value,
        "summary": summary(n),
        "at": n.at.isoformat(),
        "opened_at": n.opened_at and n.opened_at.isoformat(),
        "ending": n.ending,
        "owners": n.owners,
        "url": n.url,
        "run_id": n.run_id,
        "partitions": n.partitions[:most],
        "findings": [anomaly_json(anomaly) for anomaly in n.findings[:most]],
        "symptoms": [anomaly_json(anomaly) for anomaly in n.symptoms[:most]],
        "causes": n.causes,
        "at_risk": [entry.asset for entry in n.at_risk[:most]],
        "impact": [entry.model_dump() for entry in n.at_risk[:most]],
        "unaffected": n.unaffected[:most],
        "consumers": [consumer.model_dump() for consumer in n.consumers],
        "notes": n.notes,
        "commands": n.commands,
        "left_out": {name: getattr(n, f"{name}_left_out") + len(getattr(n, name)[most:]) for name in _LISTS},
    }


def anomaly_json(anomaly: Anomaly) -> dict[str, Any]:
    # JSON has no NaN or infinity, and an open-ended range is one.
    fields = anomaly.finding.model_dump(include=_FINDING_FIELDS) | {"message": anomaly.finding.message}
    finding = {name: None if isinstance(v, float) and not isfinite(v) else v for name, v in fields.items()}
    return {"asset": anomaly.asset, "partition": anomaly.partition, **finding, "url": anomaly.url}
