"""A notification is one message, before a channel words it. Assets are named as "a/b", and all text is plain."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, Self

from ..finding import Finding, Severity
from ..stored import Record
from .consumers import ExternalConsumer

Event = Literal["opened", "updated", "reminder", "resolved", "digest", "test", "summary"]
Ending = Literal["recovered", "accepted", "adopted", "removed"]


class Anomaly(Record):
    """A failed finding, and where it was found."""

    asset: str
    finding: Finding
    partition: str | None = None
    url: str | None = None
    """The address of its check in the Dagster UI."""


class AtRisk(Record):
    """An asset below the origin."""

    asset: str
    distance: int
    """The number of steps from the origin, which is 1 for a child."""
    owners: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    partitions_left_out: int = 0
    consumed: bool | None = None
    """Whether it has already read the bad data, where that is known."""
    columns: tuple[str, ...] = ()
    """Its columns that are made from the flagged ones, where column lineage tells."""
    observed: bool = False
    """Whether it is reached only through a dependency that was seen at run time, and that no definition declares."""
    location: str | None = None
    """Its code location, if that is not the origin's."""
    url: str | None = None


class Notification(Record):
    """One message, mostly about one incident. Each `…_left_out` counts what was cut from the list of that name."""

    id: str
    """The message's id, which is the same when it is delivered again."""
    event: Event
    incident: str
    """The incident's id. A digest, a summary and a test alert have an id of their own."""
    asset: str
    """The most upstream asset that fails, called the origin. A digest has that of its worst entry."""
    severity: Severity
    """The severity of what fails now or, once resolved, the worst that the incident reached."""
    at: datetime
    opened_at: datetime | None = None
    owners: tuple[str, ...] = ()
    url: str | None = None
    """The address of the origin's checks in the Dagster UI."""
    run_id: str | None = None
    first_title: str | None = None
    """The title of this channel's first message about the incident, if this is a later one."""

    partitions: tuple[str, ...] = ()
    """The origin's partitions that hold flagged data: once resolved, those that still do."""
    partitions_left_out: int = 0
    findings: tuple[Anomaly, ...] = ()
    """The origin's anomalies, worst first. Once resolved, they are those that it had, the last to end first."""
    findings_left_out: int = 0
    symptoms: tuple[Anomaly, ...] = ()
    """The anomalies below the origin that joined the incident."""
    symptoms_left_out: int = 0
    causes: tuple[str, ...] = ()
    """One sentence for each likely cause."""
    at_risk: tuple[AtRisk, ...] = ()
    """The assets downstream of the origin, nearest first."""
    at_risk_left_out: int = 0
    unaffected: tuple[str, ...] = ()
    """The assets below that use none of the flagged columns."""
    unaffected_left_out: int = 0
    consumers: tuple[ExternalConsumer, ...] = ()
    """The dashboards and models that a catalog knows below. A note says where there may be more."""
    notes: tuple[str, ...] = ()
    """Further sentences: why a list is incomplete, who accepted the batch, what got worse."""
    advice: str | None = None
    """What a person can do about it."""
    commands: tuple[str, ...] = ()
    """Shell commands, each of which accepts one finding as the new normal."""
    heading: str | None = None
    """The title of a summary, or of a message about many tables at once. Its text is in `notes`."""

    ending: Ending | None = None
    """How the incident ended, or None while it is open."""
    entries: tuple["Notification", ...] = ()
    """The messages that a digest, or one about many tables, stands for, worst first. People see one line of each."""
    entries_left_out: int = 0

    @property
    def tone(self) -> Literal["success", "info", "warning", "failure"]:
        """The kind of news, by which a channel picks a colour or an icon."""
        if self.event in ("resolved", "test", "summary"):
            return "info" if self.event == "summary" else "success"
        return "failure" if self.severity.is_error else "warning"

    @classmethod
    def for_summary(cls, name: str, asset: str, at: datetime, heading: str, notes: Iterable[str], **more: Any) -> Self:
        """Makes a message that reports something, and raises no alarm."""
        fields = {"asset": asset, "at": at, "heading": heading, "notes": tuple(notes), **more}
        return cls(id=name, event="summary", incident=name, severity=Severity.LOW, **fields)
