"""Defines what a channel is, and the options that say which messages are meant for it."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Any, ClassVar, Protocol, runtime_checkable

from pydantic import Field

from ..records.alerts.consumers import Consumers
from ..records.alerts.notification import Notification
from ..records.finding import Severity
from ..records.judgement import Judgement
from ..records.settings.options import Options
from ..records.settings.policy import Names
from .secrets import variable_of

Timeout = Annotated[float, Field(gt=0, le=30)]
"""A time in seconds, which may be at most half of what a sensor's tick is allowed."""


@runtime_checkable
class Channel(Protocol):
    """Anything with a `send` method. It may also have any of the fields of `ChannelOptions`."""

    def send(self, notification: Notification) -> None:
        """Deliver one message, or raise: it is then sent again later, with the same `id`."""


@runtime_checkable
class Threaded(Protocol):
    """A channel that keeps the messages about one incident together."""

    def send_in_thread(self, notification: Notification, thread: str | None) -> str | None:
        """Deliver one message, or raise. What it gives is stored, and is the `thread` of the incident's next one."""


@runtime_checkable
class Recorder(Protocol):
    """A channel that keeps a record. It gets judgements, passes included, whatever the incidents and silences."""

    def record(self, judgements: Sequence[Judgement]) -> None:
        """Store them, or raise. One may come twice. With none, only prove that the store can be reached."""


@runtime_checkable
class Catalog(Protocol):
    """A channel that also knows lineage beyond Dagster."""

    def consumers(self, assets: Sequence[str]) -> Consumers:
        """Find the dashboards and models downstream of these assets, which come nearest first, or raise."""


Destination = Channel | Recorder


class ChannelOptions(Options):
    """The options that every channel has."""

    DIGESTS: ClassVar[bool] = False
    """Whether people read this channel, so that a flood reaches it as a digest."""
    PAUSE: ClassVar[float] = 0
    """The seconds between two messages that the service asks for."""

    name: str | None = None
    min_severity: Severity | None = None
    selection: Any = None
    owners: Names = ()
    timeout: Timeout = 10
    summaries: bool | None = None
    """Whether it gets summaries. By default those that people read do or, if there is none, all but PagerDuty."""
    on_branches: bool = False
    """Whether it is also used in a branch deployment of Dagster+, which inherits production's secrets."""

    def _address(self) -> Iterable[str]:
        """Gives the settings that tell this channel from another of its kind. Only a short hash of them is kept."""
        return [getattr(self, "url", "")]


@dataclass(frozen=True, kw_only=True)
class Route:
    """A channel, ours or a user's own, with its options filled in."""

    channel: Destination
    id: str
    """A name such as "Slack-3fa2c1". It survives restarts, reordering and a changed filter, and holds no secret."""
    min_severity: Severity | None = None
    """The least severity that it hears of. None means the project's or, for a recorder, any."""
    selection: Any = None
    """The assets that it hears of, as a Dagster selection, or None for every asset."""
    owners: Sequence[str] = ()
    timeout: float = 10
    summaries: bool | None = True
    on_branches: bool = False
    digests: bool = True
    pause: float = 0
    assets: set[str] | None = None
    """The assets that `selection` and `owners` pick in a project, or None for every asset."""

    @property
    def records(self) -> bool:
        return isinstance(self.channel, Recorder)

    def wants(self, asset: str) -> bool:
        return self.assets is None or asset in self.assets


def routes(channels: Iterable[Destination]) -> list[Route]:
    """Gives a route for each channel. It raises where something is no channel, so call it when definitions load."""
    found = []
    seen: Counter[str] = Counter()
    for channel in channels:
        options = _options_of(channel)
        name = options.name or _default_name(channel, options)
        seen[name] += 1
        given = {field: getattr(options, field) for field in ChannelOptions.model_fields if field != "name"}
        unique = name if seen[name] == 1 else f"{name}-{seen[name]}"
        found.append(Route(channel=channel, id=unique, digests=options.DIGESTS, pause=options.PAUSE, **given))
    return found


def is_branch_deployment() -> bool:
    """Says whether this process runs in a branch deployment of Dagster+, such as that of a pull request."""
    return os.environ.get("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "").lower() in ("1", "true")


def _options_of(channel: object) -> ChannelOptions:
    if isinstance(channel, type):
        raise TypeError(f"The channel {channel.__name__} is a class: pass an instance of it.")
    if not isinstance(channel, Channel | Recorder):
        raise TypeError(f"A channel needs a send(notification) method, and a {type(channel).__name__} has none.")
    if isinstance(channel, ChannelOptions):
        return channel
    given = {name: getattr(channel, name, None) for name in ChannelOptions.model_fields}
    return ChannelOptions.model_validate({name: value for name, value in given.items() if value is not None})


def _default_name(channel: Destination, options: ChannelOptions) -> str:
    address = "\n".join(variable_of(part) or part for part in options._address())
    return type(channel).__name__ + (f"-{sha256(address.encode()).hexdigest()[:6]}" if address else "")
