"""Sends the test alert and the summary at once, from a job or a command and not from the sensor."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import uuid4

from ....channels.channel import Route
from ....channels.delivery import record, send
from ....channels.errors import DeliveryError, RetryLater
from ....records.alerts.notification import Notification
from ....records.finding import Severity
from ...definitions.project import Project
from ..enrich.locations import home_page
from ..routing import project_routes

NO_CHANNEL = (
    "There is no channel, so alerts go to the sensor's log only. See monitor(channels=…) and, for a branch deployment, "
    "the channels' on_branches."
)
_BETWEEN_TRIES = 2


def send_test_alert(project: Project) -> dict[str, str | None]:
    """Sends a test alert to every channel, whatever its filters. Gives each one's error, or None where it works."""
    name = f"test-{uuid4().hex[:12]}"
    notification = Notification(
        id=name,
        event="test",
        incident=name,
        asset="sentinel/test",
        severity=Severity.LOW,
        at=datetime.now(UTC),
        url=home_page(project.settings.webserver_url),
    )

    return send_now(project_routes(project), lambda route: notification)


def send_now(
    routes: Iterable[Route], word: Callable[[Route], Notification], *, tries: int = 1
) -> dict[str, str | None]:
    """Sends to all channels at once, and gives each one's error or None. A recorder is only asked to answer."""

    def attempt(route: Route, left: int = tries) -> tuple[str, str | None]:
        try:
            record(route, []) if route.records else send(route, word(route))
        except DeliveryError as error:
            if left > 1 and isinstance(error, RetryLater):
                time.sleep(min(error.retry_after or _BETWEEN_TRIES, 60))
                return attempt(route, left - 1)
            return route.id, str(error)
        return route.id, None

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(attempt, routes))
