"""Makes one attempt at a delivery, which ends in time whatever the channel does."""

from collections import defaultdict
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future, wait
from threading import Thread
from typing import cast

from ..records.alerts.consumers import Consumers
from ..records.alerts.notification import Notification
from ..records.judgement import Judgement
from ..records.wording import cause
from .channel import Catalog, Channel, Recorder, Route, Threaded
from .errors import DeliveryError, RetryLater
from .secrets import without_urls

MAX_ABANDONED = 16
"""The most calls to one channel that may still hang after their timeout. Python can't stop their threads."""

_abandoned: dict[str, list[Thread]] = defaultdict(list)


def send(route: Route, notification: Notification, thread: str | None = None) -> str | None:
    """Sends one message, and gives its incident's thread if the channel keeps threads.

    It returns within `route.timeout`, and raises nothing but `RetryLater` or `Refused`.
    """
    if isinstance(channel := route.channel, Threaded):
        return cast(str | None, _attempt(route, lambda: channel.send_in_thread(notification, thread), route.timeout))
    _attempt(route, lambda: cast(Channel, channel).send(notification), route.timeout)
    return None


def record(route: Route, judgements: Sequence[Judgement]) -> None:
    """Hands judgements to a recorder, with the same promises as `send`."""
    _attempt(route, lambda: cast(Recorder, route.channel).record(judgements), route.timeout)


def ask_catalog(route: Route, assets: Sequence[str], seconds: float) -> Consumers:
    """Asks a catalog what lies downstream of some assets, with the same promises as `send`."""
    return cast(Consumers, _attempt(route, lambda: cast(Catalog, route.channel).consumers(assets), seconds))


def _attempt(route: Route, call: Callable[[], object], seconds: float) -> object:
    """Calls a channel in a thread, since a client's timeout bounds each read, but not their sum or a name lookup."""
    hanging = _abandoned[route.id] = [thread for thread in _abandoned[route.id] if thread.is_alive()]
    if len(hanging) >= MAX_ABANDONED:
        raise RetryLater(f"{len(hanging)} earlier calls still hang; if they never return, reload the code location")
    outcome: Future[object] = Future()

    def run() -> None:
        try:
            if isinstance(result := call(), Coroutine):
                import asyncio

                result = asyncio.run(asyncio.wait_for(result, seconds + 1))
            outcome.set_result(result)
        except BaseException as error:
            outcome.set_exception(error)

    thread = Thread(target=run, name="sentinel-delivery", daemon=True)
    thread.start()
    if not wait([outcome], seconds).done:
        hanging.append(thread)
        raise RetryLater(f"no answer within {seconds:.3g} s")
    if error := outcome.exception():
        raise error if isinstance(error, DeliveryError) else RetryLater(without_urls(cause(error)))
    return outcome.result()
