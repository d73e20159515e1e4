"""The sensor's memory, one for each code location.

Incidents lie packed, as text, and a tick unpacks only those that it has work for. So its cost doesn't grow with the
number of assets that are failing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Annotated, ClassVar, NamedTuple
from zlib import crc32

from pydantic import AliasChoices, ConfigDict, Field

from ...incidents.backoff import Retry
from ...incidents.cadence import MIN_DELAY
from ...incidents.notify_policy import LastSent
from ...records.alerts.incident import Failure, Incident, Silence
from ...records.alerts.notification import Ending, Notification
from ...records.finding import Severity
from ...records.judgement import Judgement
from ...records.stored import Record, Stored
from .feeds import Position

LOOKBACK = timedelta(days=1)
"""How far back a sensor reads when it is first switched on."""
_FAILURES_PER_PART = 20


def _formerly(old: str, new: str) -> object:
    return Field(validation_alias=AliasChoices(new, old))


class ChannelState(Record):
    """Where one channel stands."""

    model_config = ConfigDict(frozen=False)

    last_sent: Annotated[dict[str, LastSent], _formerly("told", "last_sent")] = {}
    retries: dict[str, Retry] = {}
    """Both by incident, of those that are unpacked."""
    pause: Retry | None = None
    """Of the whole channel."""
    sent: list[datetime] = []
    """When its last few messages went."""
    problem: str | None = None
    """Its last error, until something gets through."""
    summaries: list[Notification] = []
    """Of Spark runs, still to be sent."""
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


class IndexEntry(NamedTuple):
    """What is known of an incident without unpacking it. Times are Unix timestamps."""

    asset: str
    severity: Severity

    opened_at: float
    announced: bool
    failing: int
    """The number of checks that still fail."""
    text: int
    """A checksum of what fails at the origin."""
    assets: tuple[str, ...]
    """Those whose results can change it."""
    wake_at: float | None
    """When it next needs a look. 0, which doesn't change from tick to tick, for as soon as possible."""


class _Part(Record):
    """A piece of a packed incident. A large one has many, so that a change to one failure rewrites little."""

    incident: Incident | None = None
    last_sent: dict[str, LastSent] = {}
    retries: dict[str, Retry] = {}
    """Both by channel."""
    failures: list[Failure] = []


class SensorState(Stored):
    FORMAT: ClassVar[int] = 2
    model_config = ConfigDict(frozen=False)

    name: str
    former_names: tuple[str, ...] = ()
    since: datetime
    """Nothing older is reported."""
    landmarks: tuple[str, ...] = ()
    """Some of its project's assets, by which it is found without the code location's name."""
    saved_at: datetime | None = None
    settings: str = ""
    """A hash of the checks, channels and silences under which the incidents were packed."""
    positions: dict[str, Position] = {}
    incidents: dict[str, Incident] = {}
    """The unpacked ones."""
    index: dict[str, IndexEntry] = {}
    packed: dict[str, dict[int, str]] = {}
    ended: dict[str, tuple[float, str, Ending]] = {}
    """When each of the latest incidents ended, its origin, and how."""
    summarized_runs: dict[str, str] = {}
    """By asset, the last run whose Spark summary was queued."""
    silences: dict[str, Silence] = {}
    late_timers: Annotated[dict[str, LateTimer], _formerly("watches", "late_timers")] = {}
    channels: Annotated[dict[str, ChannelState], _formerly("accounts", "channels")] = {}
    shown: str = ""
    """A hash of what the UI last got."""

    def unpack_incidents(self, ids: Iterable[str], report: Callable[[str], None]) -> list[Incident]:
        """Moves incidents from `packed` into `incidents`. One that can't be read is reported and dropped."""
        found = []
        for name in [name for name in ids if name in self.packed]:
            part, entry = self.peek(name), self.index.pop(name)
            del self.packed[name]
            if part.incident is None:
                report(f"The stored incident {name} of {entry.asset} is corrupt, and was dropped.")
                continue
            for key in part.last_sent.keys() & self.channels.keys():
                self.channels[key].last_sent[name] = part.last_sent[key]
            for key in part.retries.keys() & self.channels.keys():
                self.channels[key].retries[name] = part.retries[key]
            found.append(self.incidents.setdefault(name, part.incident))
        return found

    def peek(self, name: str) -> _Part:
        """Reads a packed incident and leaves it packed. If it is corrupt, the result holds no incident."""
        try:
            first, *rest = (_Part.model_validate_json(text) for _, text in sorted(self.packed[name].items()))
        except ValueError:
            return _Part()
        if first.incident:
            first.incident.failures = [failure for part in rest for failure in part.failures]
        return first

    def pack_incidents(self, wake_at: Callable[[Incident], float | None]) -> None:
        """Moves every incident into `packed`, with the time at which it next needs a look."""
        for name, incident in self.incidents.items():
            failures = incident.failures
            severities = [failure.latest.severity for failure in failures if not failure.ending]
            said = [(f.latest.partition, f.latest.findings[0].message) for f in incident.at_origin if not f.ending]
            self.index[name] = IndexEntry(
                asset=incident.asset,
                severity=max(set(severities), default=Severity.LOW),
                opened_at=incident.opened_at.timestamp(),
                announced=incident.announced,
                failing=len(severities),
                text=crc32(ascii(said).encode()),
                assets=tuple({f.asset: None for f in failures if f.flagged or not incident.resolved_at}),
                wake_at=wake_at(incident),
            )
            first = _Part(
                incident=incident.model_copy(update={"failures": []}),
                last_sent={key: c.last_sent.pop(name) for key, c in self.channels.items() if name in c.last_sent},
                retries={key: c.retries.pop(name) for key, c in self.channels.items() if name in c.retries},
            )
            starts = range(0, len(failures), _FAILURES_PER_PART)
            parts = [first, *(_Part(failures=failures[start : start + _FAILURES_PER_PART]) for start in starts)]
            self.packed[name] = dict(enumerate(part.as_json() for part in parts))
        self.incidents.clear()

    def worst_first(self) -> list[tuple[str, IndexEntry]]:
        """The packed incidents in which something fails."""
        failing = ((name, entry) for name, entry in self.index.items() if entry.failing)
        return sorted(failing, key=lambda each: (-each[1].severity.rank, each[1].opened_at, each[1].asset))

    def packed_by_asset(self) -> dict[str, list[str]]:
        """For each asset, the ids of the packed incidents that its results can change."""
        ids = defaultdict(list)
        for name, entry in self.index.items():
            for asset in entry.assets:
                ids[asset].append(name)
        return ids
