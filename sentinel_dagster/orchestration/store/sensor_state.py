"""The sensor's memory.

Dagster copies a cursor into every tick, and drops it when a tick is cut short. So the memory is one value in the
instance's key-value table, one for each code location, and the cursor only says when it is worth loading.
"""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256

import dagster as dg
from pydantic import ConfigDict

from ...incidents.backoff import Retry
from ...incidents.cadence import MIN_DELAY
from ...incidents.notify_policy import LastSent
from ...records.incident import Incident, Silence
from ...records.judgement import Judgement
from ...records.stored import Record, Stored, UnreadableRecord
from ..definitions.project import Project
from ..internals import keep_value, kept_value
from .feeds import Position

LOOKBACK = timedelta(days=1)
"""How far back a sensor reads when it is first switched on."""
_PREFIX = "sentinel/alerts/"
_DIRECTORY = "sentinel/ledgers"


class ChannelState(Record):
    """Where one channel stands."""

    model_config = ConfigDict(frozen=False)

    told: dict[str, LastSent] = {}
    retries: dict[str, Retry] = {}
    """Both by incident."""
    pause: Retry | None = None
    """Of the whole channel."""
    sent: list[datetime] = []
    """When its last few messages went."""
    problem: str | None = None
    """Its last error, until something gets through."""
    position: Position | None = None
    """A recorder's, in the outbox."""
    queue: list[Judgement] = []
    """What a recorder is owed that isn't in the outbox: other tools' checks, and late data."""


class LateTimer(Record):
    """When to look whether an asset is late."""

    at: datetime
    patience: float = MIN_DELAY
    """The fewest seconds after an arrival at which the next can be late."""
    late_since: datetime | None = None


class SensorState(Stored):
    model_config = ConfigDict(frozen=False)

    name: str
    since: datetime
    """Nothing older is reported."""
    landmarks: tuple[str, ...] = ()
    """Some of its project's assets, by which a process that knows no location's name finds it."""
    saved_at: datetime | None = None
    positions: dict[str, Position] = {}
    incidents: dict[str, Incident] = {}
    silences: dict[str, Silence] = {}
    watches: dict[str, LateTimer] = {}
    accounts: dict[str, ChannelState] = {}
    shown: str = ""
    """A hash of what the UI last got."""


class Cursor(Stored):
    ledger: str
    glance: str
    """While the feeds still give this, there is nothing to do until `wake_at`."""
    wake_at: datetime
    status: str


class StateNames(Stored):
    """The key-value table can't be listed."""

    ledgers: tuple[str, ...] = ()


def own_assets(project: Project) -> set[str]:
    """Not those that it only mentions, which may be another code location's."""
    return {*project.definitions, *(asset for asset, checks in project.checks.items() if checks)}


def default_name(project: Project) -> str:
    """For a sensor that runs in no code location, as in a test."""
    return sha256("\n".join(sorted(own_assets(project))).encode()).hexdigest()[:12]


def new_state(name: str, now: datetime) -> SensorState:
    return SensorState(name=name, since=now - LOOKBACK)


def load(instance: dg.DagsterInstance, name: str) -> SensorState | None:
    """Raises `UnreadableRecord`."""
    text = kept_value(instance, _PREFIX + name)
    return None if text is None else SensorState.unpack(parsed(text))


def save(instance: dg.DagsterInstance, state: SensorState, project: Project, now: datetime) -> None:
    own = sorted(own_assets(project))
    state.landmarks = tuple(own[:: len(own) // 20 + 1])
    state.saved_at = now
    keep_value(instance, _PREFIX + state.name, json.dumps(state.pack()))
    # Two locations may write this at once. The one that loses adds itself again at its next save.
    if state.name not in (known := names(instance)):
        keep_value(instance, _DIRECTORY, json.dumps(StateNames(ledgers=(*known, state.name)).pack()))


def names(instance: dg.DagsterInstance) -> tuple[str, ...]:
    """Nothing is lost with the directory: each sensor adds itself again."""
    with suppress(UnreadableRecord):
        return StateNames.unpack(parsed(kept_value(instance, _DIRECTORY))).ledgers
    return ()


def parsed(text: str | None) -> object:
    """None for what is no JSON, which `unpack` then calls corrupt."""
    try:
        return json.loads(text or "")
    except ValueError:
        return None
