"""What the alert sensor remembers between ticks. Each code location has one such state."""

import json
from datetime import datetime, timedelta
from typing import Any, ClassVar

from pydantic import ConfigDict, Field

from ...incidents.backoff import Retry
from ...incidents.cadence import MIN_DELAY
from ...incidents.notify_policy import LastSent
from ...incidents.repeats import SeenResults
from ...incidents.widespread import Group
from ...records.alerts.incident import Incident, Silence
from ...records.alerts.notification import Ending, Notification
from ...records.judgement import Judgement
from ...records.old_findings import migrate_findings
from ...records.stored import Record, Stored
from .feeds import Position

LOOKBACK = timedelta(days=1)
"""How far back a sensor reads when it is first switched on."""


class ChannelState(Record):
    """What one channel has been sent, and what still waits for it."""

    model_config = ConfigDict(frozen=False)

    last_sent: dict[str, LastSent] = {}
    """The last message about each incident, by the incident's id."""
    groups: dict[str, Group] = {}
    """The incidents that it hears of together, by their group's id."""
    threads: dict[str, str] = {}
    """The thread of each incident, by the incident's id, if the channel keeps threads."""
    retries: dict[str, Retry] = {}
    """When to try an incident's failed message again, by the incident's id."""
    pause: Retry | None = None
    """When to try again, where the whole channel is failing."""
    sent: list[datetime] = []
    """The times of its last few messages, which show a flood."""
    problem: str | None = None
    """Its last error, until something gets through."""
    summaries: list[Notification] = []
    """The summaries and notices that are still to be sent."""
    position: Position | None = None
    """How far a recorder has got in the outbox."""
    queue: list[Judgement] = []
    """The judgements for a recorder that aren't in the outbox: those of other tools' checks, and of late data."""
    recorded: dict[str, str] = {}
    """Hashes of the latest judgements that a recorder got, so that one that is published again is left out."""

    def failures(self, incident: str) -> int:
        """Counts the tries in a row at which an incident's message, or the whole channel, has failed."""
        return max((retry.failures for retry in (self.retries.get(incident), self.pause) if retry), default=0)


class LateTimer(Record):
    """When to look whether an asset is late, and when it arrived before. Those times are in seconds."""

    at: datetime | None = None
    """None while the asset has no cadence, so that only an arrival sets it."""
    patience: float = MIN_DELAY
    """The fewest seconds after an arrival at which the next can be late."""
    late_since: datetime | None = None
    arrivals: tuple[int, ...] = ()
    """The latest arrivals from automated runs, oldest first."""
    pauses: dict[float, float] = {}
    """The lengths of the past week's longest gaps, such as nights and the weekend, by their start."""


class SensorState(Stored):
    """The incidents of one code location, how far its events are read, and what each channel has been sent."""

    FORMAT: ClassVar[int] = 3
    model_config = ConfigDict(frozen=False)

    name: str
    former_names: tuple[str, ...] = ()
    since: datetime
    """The start of monitoring. Events from before it raise no alert."""
    landmarks: tuple[str, ...] = ()
    """A sample of the project's assets, by which the state is found without the code location's name."""
    saved_at: datetime | None = None
    positions: dict[str, Position] = {}
    """How far each feed of events is read, by the feed's name."""
    seen: SeenResults = Field(default_factory=SeenResults)
    incidents: dict[str, Incident] = {}
    ended: dict[str, tuple[float, str, Ending]] = {}
    """The time, origin and ending of the incidents that ended lately, for the summary."""
    summary_ids: list[str] = []
    """The ids of the latest summaries of single runs, so that none is sent twice."""
    notice_keys: list[str] = []
    """The keys of the latest notices, so that none is sent twice."""
    silences: dict[str, Silence] = {}
    late_timers: dict[str, LateTimer] = {}
    channels: dict[str, ChannelState] = {}
    shown: str = ""
    """A hash of what the asset sentinel/incidents shows."""

    @classmethod
    def migrate(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """Gives format 1 today's names, and unpacks the incidents that format 2 kept as pieces of text."""
        if version == 1:
            fields["late_timers"], fields["channels"] = fields.pop("watches", {}), fields.pop("accounts", {})
            for channel in fields["channels"].values():
                channel["last_sent"] = channel.pop("told", {})
        for name, pieces in fields.pop("packed", {}).items():
            first, *rest = (json.loads(pieces[number]) for number in sorted(pieces, key=int))
            failures = [failure for piece in rest for failure in piece["failures"]]
            fields.setdefault("incidents", {})[name] = {**first["incident"], "failures": failures}
            for field in ("last_sent", "retries"):
                for channel, value in first.get(field, {}).items():
                    fields.setdefault("channels", {}).setdefault(channel, {}).setdefault(field, {})[name] = value
        for failure in (each for incident in fields.get("incidents", {}).values() for each in incident["failures"]):
            failure |= {batch: migrate_findings(failure[batch]) for batch in ("latest", "peak") if batch in failure}
        for channel in fields.get("channels", {}).values():
            channel["queue"] = [migrate_findings(judgement) for judgement in channel.get("queue", ())]
        fields["summary_ids"] = [f"spark-{asset}-{run}" for asset, run in fields.pop("summarized_runs", {}).items()]
        return fields

    def worst_first(self) -> list[Incident]:
        """Lists the incidents in which something still fails, by severity and then by age."""
        failing = (each.as_it_stands for each in self.incidents.values() if not all(f.ending for f in each.failures))
        return sorted(failing, key=lambda incident: (-incident.severity.rank, incident.opened_at, incident.asset))

    def rewind(self, now: datetime) -> None:
        """Pulls every time that lies in the future back to now, so that a clock that was set back delays nothing."""
        self.since = min(self.since, now - LOOKBACK)
        for incident in self.incidents.values():
            incident.held_since = incident.held_since and min(incident.held_since, now)
        for channel in self.channels.values():
            channel.retries, channel.pause, channel.sent = {}, None, []
            channel.last_sent = {k: s.model_copy(update={"at": min(s.at, now)}) for k, s in channel.last_sent.items()}
        for asset, timer in self.late_timers.items():
            late_since = timer.late_since and min(timer.late_since, now)
            past = tuple(at for at in timer.arrivals if at <= now.timestamp())
            self.late_timers[asset] = timer.model_copy(update={"at": now, "late_since": late_since, "arrivals": past})
