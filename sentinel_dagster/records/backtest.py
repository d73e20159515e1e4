"""Defines the outcome of a backtest."""

from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

from .alerts.notification import Event
from .batch import Batch
from .finding import Finding, Severity
from .wording import counted


def last_day(start: datetime, period: str | None) -> date:
    """Gives the last day of the period that begins at `start`."""
    days = {"week": 7, "month": monthrange(start.year, start.month)[1]}.get(period or "", 1)
    return start.date() + timedelta(days=days - 1)


class OpenFinding(NamedTuple):
    """A finding that fails at some step, and the earlier batch that it is from, unless it is the step's own."""

    finding: Finding
    since: datetime | None = None
    timeline: str = ""


@dataclass(frozen=True)
class Step:
    """One batch, judged again."""

    batch: Batch
    timeline: str = ""
    """The name that it shares with the batches that it was compared with, such as a static partition."""
    alert: Event | None = None
    """The kind of message that a channel would have got for this batch, if any."""
    is_worse: bool = False
    """Whether that message has a higher severity than its incident's last."""
    still_open: Sequence[OpenFinding] = ()
    """The earlier failures that the message repeats, since no batch has ended them: an empty one judges no column."""

    @property
    def failing(self) -> list[OpenFinding]:
        """The batch's own anomalies and the earlier ones that its alert repeats, worst first."""
        found = [*map(OpenFinding, self.batch.anomalies), *self.still_open]
        return sorted(found, key=lambda each: each.finding.severity or Severity.LOW, reverse=True)

    @property
    def worst(self) -> Severity | None:
        return next((each.finding.severity for each in self.failing), None)

    @property
    def outcome(self) -> str:
        update = "got worse" if self.is_worse else "new finding"
        return {"opened": "new incident", "updated": update, "reminder": "reminder"}.get(self.alert or "", "no alert")


@dataclass(frozen=True)
class Trial:
    """The whole history under one sensitivity, oldest first."""

    steps: Sequence[Step]

    @property
    def flagged(self) -> list[Step]:
        return [step for step in self.steps if step.batch.anomalies]

    @property
    def alerts(self) -> list[Step]:
        return [step for step in self.steps if step.alert]

    @property
    def incidents(self) -> int:
        return sum(step.alert == "opened" for step in self.steps)


@dataclass(frozen=True)
class Backtest:
    source: str
    """The name of the file or the asset that was replayed."""
    period: str | None
    """The length of one batch, such as "day", or None for stored history."""
    sensitivity: str
    """The policy's own sensitivity, whose alerts are listed."""
    min_severity: Severity
    trials: Mapping[str, Trial]
    """The outcome under each sensitivity."""
    first_day: date
    last_day: date
    """The last day that was judged, which for a week or a month is its end."""
    caveats: Sequence[str] = ()
    """What was skipped or assumed, in whole sentences."""

    @property
    def own(self) -> Trial:
        return self.trials[self.sensitivity]

    @property
    def headline(self) -> str:
        """Sums up the backtest, as in "7 alerts in 365 days"."""
        alerts, steps = len(self.own.alerts), len(self.own.steps)
        length = counted(steps, self.period) if self.period else counted(steps, "batch", "batches")
        return f"{counted(alerts, 'alert') if alerts else 'No alerts'} in {length}"
