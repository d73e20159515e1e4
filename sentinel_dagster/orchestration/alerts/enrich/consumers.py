"""Asks the channels that are catalogs for the dashboards and models below some assets."""

from collections.abc import Sequence
from math import inf
from time import monotonic

from ....channels.channel import Catalog
from ....channels.delivery import ask_catalog
from ....channels.errors import DeliveryError
from ....records.alerts.consumers import Consumers
from ...definitions.project import Project
from ..routing import project_routes

MAX_ALERT_WAIT = 2
"""The seconds that the alerts of one tick wait for catalogs, all together."""


class Catalogs:
    """Asks every catalog. It waits for each no longer than its channel's timeout, and for `seconds` in all."""

    def __init__(self, project: Project, seconds: float = inf) -> None:
        self._routes = [route for route in project_routes(project) if isinstance(route.channel, Catalog)]
        self._seconds = seconds

    def below(self, assets: Sequence[str]) -> Consumers:
        """Finds what lies downstream of assets, which come nearest first. A failure is returned as a gap."""
        answers = []
        for route in self._routes:
            started, missing = monotonic(), f"The dashboards and models in {route.id} are not listed"
            if self._seconds <= 0:
                answers.append(Consumers(gaps=(f"{missing}: there was no time to ask.",)))
                continue
            try:
                answers.append(ask_catalog(route, assets, min(route.timeout, self._seconds)))
            except DeliveryError as error:
                answers.append(Consumers(gaps=(f"{missing}: {error}.",)))
            self._seconds -= monotonic() - started
        found = {consumer.id: consumer for answer in answers for consumer in answer.found}
        return Consumers(found=tuple(found.values()), gaps=tuple(gap for answer in answers for gap in answer.gaps))
