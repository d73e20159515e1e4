"""Turns a message that is due into a notification, with the causes and the impact that the instance can tell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from threading import Lock
from typing import Any

import dagster as dg

from ....channels.errors import Refused
from ....incidents.message import digest_of, notification_of
from ....incidents.notify_policy import Message
from ....records.alerts.incident import Incident
from ....records.alerts.notification import Notification
from ....records.wording import cause
from ...definitions.project import Project
from ..lineage import Lineage
from .causes import causes_of
from .consumers import MAX_ALERT_WAIT, Catalogs
from .impact import impact_of
from .locations import Deployment, deployment_at, link_to

_ELSEWHERE = "Assets in other code locations are not listed"


@dataclass
class Composer:
    """Composes the notifications of one tick. All channels share it, so an incident's details are looked up once."""

    instance: dg.DagsterInstance
    project: Project
    lineage: Lineage
    now: datetime
    alone: Callable[[], bool]
    """A function that says whether this is the only code location with our sensor."""

    def __post_init__(self) -> None:
        self._details: dict[str, dict[str, Any]] = {}
        self._catalogs = Catalogs(self.project, MAX_ALERT_WAIT)
        self._lock = Lock()
        self._link = partial(link_to, self.project)

    def compose(self, messages: Sequence[Message]) -> Notification:
        """Gives the notification for one message, or a digest for several."""
        if len(messages) > 1:
            return digest_of(messages, self._entry, self.now)
        (message,) = messages
        notification = self._plain(message)
        if message.event == "resolved":
            return notification
        with self._lock:
            if message.incident.id not in self._details:
                self._details[message.incident.id] = self._look_into(message.incident)
        details = self._details[message.incident.id]
        return notification.model_copy(update={**details, "notes": (*notification.notes, *details["notes"])})

    def _plain(self, message: Message) -> Notification:
        return notification_of(message, self.lineage.graph, self._link, self.now)

    def _entry(self, message: Message) -> Notification:
        below = 0 if message.event == "resolved" else len(self.lineage.graph.downstream(message.incident.asset))
        return self._plain(message).model_copy(update={"at_risk_left_out": below})

    def _look_into(self, incident: Incident) -> dict[str, Any]:
        instance, project, lineage = self.instance, self.project, self.lineage
        deployment, gap = self._deployment
        notes = [gap] if gap else []

        def attempt(what: str, find: Callable[[], dict[str, Any]]) -> dict[str, Any]:
            try:
                return find()
            except Exception as error:  # The alert matters more than its details.
                notes.append(f"{what} could not be worked out. {cause(error)}.")
                return {}

        impact = attempt(
            "The assets at risk",
            lambda: impact_of(
                incident, instance=instance, project=project, lineage=lineage, deployment=deployment, link=self._link
            ),
        )
        causes = attempt("The cause", lambda: {"causes": tuple(causes_of(incident, instance, project, lineage.graph))})
        below = self._catalogs.below([incident.asset, *(entry.asset for entry in impact.get("at_risk", ()))])
        return {**impact, **causes, "consumers": below.found, "notes": [*notes, *below.gaps]}

    @cached_property
    def _deployment(self) -> tuple[Deployment | None, str | None]:
        """The assets of all code locations, or else a sentence that says why they are missing."""
        url = self.project.settings.webserver_url
        if not url:
            return None, None if self.alone() else f"{_ELSEWHERE}: give monitor() the webserver_url."
        try:
            return deployment_at(url), None
        except Refused as error:
            return None, f"{_ELSEWHERE}: {error}."
        except Exception as error:  # Its text may hold the URL, and so a password.
            return None, f"{_ELSEWHERE}: the webserver could not be asked ({type(error).__name__})."
