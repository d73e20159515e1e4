"""One attempt at a delivery, which ends in time whatever the channel does."""

from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, wait
from threading import Thread
from typing import cast

from ..records.alerts.consumers import Consumers
from ..records.alerts.notification import Notification
from ..records.judgement import Judgement
from ..records.wording import cause
from .channel import Catalog, Channel, Recorder, Route
from .errors import DeliveryError, RetryLater
from .secrets import without_urls


def send(route: Route, notification: Notification) -> None:
    """Returns within `route.timeout`, and raises nothing but `RetryLater` or `Refused`."""
    _attempt(lambda: cast(Channel, route.channel).send(notification), route.timeout)


def record(route: Route, judgements: Sequence[Judgement]) -> None:
    """As `send`, for a recorder."""
    _attempt(lambda: cast(Recorder, route.channel).record(judgements), route.timeout)


def ask_catalog(route: Route, assets: Sequence[str], seconds: float) -> Consumers:
    """As `send`, for a catalog."""
    answers = []
    _attempt(lambda: answers.append(cast(Catalog, route.channel).consumers(assets)), seconds)
    return answers[0]


def _attempt(deliver: Callable[[], object], seconds: float) -> None:
    # A client's timeout bounds each read, not their sum nor a name lookup. Only a thread can be left behind.
    outcome: Future[BaseException | None] = Future()

    def run() -> None:
        try:
            if isinstance(sending := deliver(), Coroutine):
                import asyncio

                asyncio.run(sending)
        except BaseException as error:
            outcome.set_result(error)
        else:
            outcome.set_result(None)

    Thread(target=run, name="sentinel-delivery", daemon=True).start()
    if not wait([outcome], seconds).done:
        raise RetryLater(f"no answer within {seconds:.3g} s")
    if error := outcome.result():
        raise error if isinstance(error, DeliveryError) else RetryLater(without_urls(cause(error)))
