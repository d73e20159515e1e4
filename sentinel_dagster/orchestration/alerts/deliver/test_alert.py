"""The test alert."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from uuid import uuid4

from ....channels.channel import Route, routes
from ....channels.delivery import record, send
from ....channels.errors import DeliveryError
from ....records.finding import Severity
from ....records.notification import Notification
from ...definitions.project import Project
from ..enrich.locations import home_page


def send_test_alert(project: Project) -> dict[str, str | None]:
    """Through every channel, whatever its filters. Gives each one's error, or None where it works."""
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

    def attempt(route: Route) -> tuple[str, str | None]:
        try:
            record(route, []) if route.records else send(route, notification)
        except DeliveryError as error:
            return route.id, str(error)
        return route.id, None

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(attempt, routes(project.settings.channels)))
